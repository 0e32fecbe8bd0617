//! Records read from the shop's database.

use rustix::process::Signal;

use super::*;

/// The route takes this refusal for a reply that proves nothing, so the unit is in doubt and has no order.
const NO_REFUSALS: &str = "route.refused = { json = 'code', equals = 999 }";

#[test]
fn a_cancelled_orders_unit_is_sold_again() {
    for order_id in ["", "route.order_id = { json = 'order' }"] {
        let (shop, gate) = start(1, order_id);
        gate.send(buy("ann")).assert_sold();
        wait_for_a_reading(&gate);
        gate.send(buy("bob")).assert_refused(409, "sold_out");

        shop.sql("UPDATE orders SET status = 'cancelled'");

        gate.expect_counts("1001", Counts::available(1));
        gate.send(buy("bob")).assert_sold();
        wait_for_a_reading(&gate);
        assert_eq!(shop.sql("SELECT buyer FROM orders WHERE status != 'cancelled'"), [["bob"]]);
        gate.expect_counts("1001", Counts::available(0).sold(1));
    }
}

#[test]
fn an_order_followed_by_a_500_is_settled_as_sold() {
    let (shop, gate) = start(2, "");
    assert_eq!(gate.send(buy_with("ann", "shop=fail")).status, 500);

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_slow_order_is_not_released_by_a_query_that_ran_before_it_was_written() {
    let (shop, gate) = start(1, "upstream = { timeout = '200ms', linger = '100ms' }");
    let hold = shop.hold("php");
    gate.send(buy_with("ann", "stall=php")).assert_refused(504, "outcome_unknown");
    gate.expect_counts("1001", Counts::available(0).in_doubt(1));

    wait_for_a_reading(&gate);

    gate.send(buy("bob")).assert_refused(409, "sold_out");
    hold.release();
    gate.expect_counts("1001", Counts::available(0).sold(1));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_doubt_with_no_order_is_released_in_the_end() {
    let (shop, gate) = start(2, &format!("{NO_REFUSALS}\nrecords.absent_after = '500ms'"));
    gate.send(buy("ann")).assert_sold();
    gate.send(buy_with("bob", "shop=refuse")).assert_ok();

    gate.expect_log("the shop has no such order");

    gate.send(buy("cy")).assert_sold();
    assert_eq!(shop.buyers(), ["ann", "cy"]);
}

#[test]
fn the_records_correct_a_quantity() {
    let (shop, gate) = start(10, "sale.max_per_buyer = 5");
    gate.send(buy_with("ann", "num=5")).assert_sold();
    // An order that is smaller when first read frees nothing until `absent_after`: it may be another sale's.
    wait_for_a_reading(&gate);
    for units in [2, 7] {
        shop.sql(&format!("UPDATE orders SET quantity = {units}"));
        gate.expect_counts("1001", Counts::available(10 - units).sold(units));
    }
}

#[test]
fn orders_that_never_passed_the_gate_count_unless_drafts_or_older_than_the_sale() {
    let (shop, gate) = start(3, "");
    shop.sql(
        "INSERT INTO orders (buyer, item, quantity, status, created) VALUES ('ann', 1001, 1, 'paid', DEFAULT),
         ('bob', 1001, 1, 'a new status', DEFAULT), ('cy', 1001, 1, 'draft', DEFAULT), ('di', 7, 1, 'paid', DEFAULT),
         ('ed', 1001, 1, 'paid', UNIX_TIMESTAMP() - 50)",
    );

    gate.expect_counts("1001", Counts::available(1).sold(2));

    assert!(expect_alarm(&gate, "records").contains("a new status"));
    gate.send(buy("ann")).assert_refused(409, "buyer_limit");
}

#[test]
fn a_query_of_the_wrong_table_releases_nothing() {
    let shop = shop();
    shop.sql("CREATE TABLE old_orders LIKE orders");
    let wrong = reading(&shop, &QUERY.replace("FROM orders", "FROM old_orders"));
    let gate = Gate::start(config(&shop, 2).with(&wrong).with("records.absent_after = '3s'"));
    let hold = shop.hold("php");
    let mut later_sale = gate.begin(buy_with("bob", "stall=php"));
    assert_eq!(gate.send(buy_with("ann", "shop=fail")).status, 500);
    wait_for_a_reading(&gate);
    hold.release();
    later_sale.reply().assert_sold();

    assert!(expect_alarm(&gate, "records").contains("Check the query"));

    gate.send(buy("cy")).assert_refused(409, "sold_out");
    assert_eq!(shop.orders().len(), 2);
}

#[test]
fn a_query_that_finds_no_order_at_all_releases_nothing() {
    let shop = shop();
    let wrong = reading(&shop, &format!("{QUERY} AND FALSE"));
    let gate = Gate::start(config(&shop, 1).with(&wrong).with("records.absent_after = '200ms'"));
    assert_eq!(gate.send(buy_with("ann", "shop=fail")).status, 500);

    // Together these last well beyond `absent_after`.
    (0..4).for_each(|_| wait_for_a_reading(&gate));

    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_winners_order_from_just_before_the_sale_is_not_taken_for_theirs_in_it() {
    let (shop, gate) = start(2, "");
    assert_eq!(gate.send(buy_with("bob", "shop=fail")).status, 500);
    gate.expect_counts("1001", Counts::available(1).sold(1));
    // Hidden until both are written, so that one reading meets both.
    shop.sql("ALTER TABLE orders ALTER status SET DEFAULT 'draft'");
    shop.sql("INSERT INTO orders (buyer, item, quantity, created) VALUES ('ann', 1001, 1, UNIX_TIMESTAMP() - 30)");
    gate.send(buy("ann")).assert_sold();

    shop.sql("UPDATE orders SET status = 'paid'");

    wait_for_a_reading(&gate);
    gate.expect_counts("1001", Counts::available(0).sold(2));
}

#[test]
fn a_query_that_fails_raises_an_alarm_and_cannot_write() {
    let (shop, gate) = start(2, "records.query = 'DELETE FROM orders'");
    gate.send(buy("ann")).assert_sold();

    assert!(expect_alarm(&gate, "records").contains("cannot be read"));
    gate.cli(&["check", "--records"]).failed();
    assert_eq!(shop.orders().len(), 1);
}

#[test]
fn the_database_is_told_to_end_a_slow_query_and_to_drop_no_rows() {
    let shop = shop();
    shop.sql("INSERT INTO orders (buyer, item, quantity) VALUES ('ann', 1001, 1)");
    let within_limits = format!("{QUERY} AND @@max_statement_time = 60 AND @@sql_select_limit = 2000001");
    let gate = Gate::stopped(config(&shop, 1).with(&reading(&shop, &within_limits)));

    assert!(gate.cli(&["check", "--records"]).succeeded().stdout.contains("1 order line"));
}

#[test]
fn check_shows_what_the_query_finds() {
    let shop = shop();
    let gate = Gate::stopped(config(&shop, 1));
    let check = || gate.cli(&["check", "--records"]);
    assert!(check().succeeded().stdout.contains("A wrong table gives no rows too"));

    shop.sql("INSERT INTO orders (buyer, item, quantity, created) VALUES ('ann', 1001, 2, 1000000000)");
    let shown = check().succeeded().stdout;
    assert!(["1 order line", "2001-09-09", "ann", "unpaid"].iter().all(|text| shown.contains(text)), "{shown}");

    gate.configure(config(&shop, 1).with("records.query = 'SELECT * FROM orders'"));
    assert!(check().failed().stderr.contains("`order_id`"));
}

#[test]
fn moving_the_opening_hides_no_earlier_order() {
    let (shop, mut gate) = start(1, "");
    gate.send(buy("ann")).assert_sold();
    wait_for_a_reading(&gate);
    gate.restart_with(config(&shop, 1).with("sale.opens = 2999-01-01T00:00:00Z"));

    shop.sql("UPDATE orders SET status = 'cancelled'");

    gate.expect_counts("1001", Counts::available(1));
}

#[test]
fn putting_an_item_back_hides_no_earlier_order() {
    let shop = shop();
    // Without the minute that the gate allows for the shop's clock.
    let query = QUERY.replace("${since}", "${since} + 60");
    let gate = Gate::start(config(&shop, 0).without("sale.stock").with(&reading(&shop, &query)));
    gate.cli(&["stock", "set", "1001", "1"]).succeeded();
    gate.send(buy("ann")).assert_sold();
    wait_for_a_reading(&gate);
    gate.cli(&["stock", "remove", "1001"]).succeeded();
    wait_until("a later second", || shop.sql("SELECT created < UNIX_TIMESTAMP() FROM orders") == [["1"]]);
    gate.cli(&["stock", "set", "1001", "1"]).succeeded();

    shop.sql("UPDATE orders SET status = 'cancelled'");

    gate.expect_counts("1001", Counts::available(1));
}

#[test]
fn a_later_query_stands_in_only_for_one_whose_table_is_missing() {
    let shop = shop();
    shop.sql("INSERT INTO orders (buyer, item, quantity) VALUES ('ann', 1001, 1)");
    let check = |first: &str| {
        let config = config(&shop, 1).with(&format!("records.query = ['{first}', '''{QUERY}''']"));
        Gate::stopped(config).cli(&["check", "--records"])
    };

    assert!(check("SELECT * FROM newer_orders").succeeded().stdout.contains("1 order line"));
    assert!(check("SELECT mistyped FROM orders").failed().stderr.contains("mistyped"));
}

#[test]
fn a_database_with_a_private_authority_is_read_over_tls() {
    let [ours, strangers] = [(); 2].map(|()| Certificates::issue_for("DNS:localhost"));
    let port = Port::claim();
    let _database = MariaDb::start(&ours.for_mariadb(&port));
    let query = "SELECT 7 AS order_id, 1001 AS item, 1 AS quantity, 'paid' AS status, 0 AS created";
    let url = format!("mysql://gate@localhost:{}?require_ssl=true", port.number());
    let gate = Gate::stopped(config(&shop(), 1).with(&format!("[records]\ndatabase = '{url}'\nquery = \"{query}\"")));
    let check =
        |trusted: &Certificates| run(gate.command(&["check", "--records"]).env("SSL_CERT_FILE", trusted.authority()));

    assert!(check(&ours).succeeded().stdout.contains("1 order line"));
    assert!(check(&strangers).failed().stderr.contains("invalid peer certificate"));
}

#[test]
fn a_database_url_that_cannot_be_read_gets_advice_and_is_not_repeated() {
    let shop = shop();
    for url in ["mysql://gate:12?secret@127.0.0.1/shop", "mysql://gate:secret@127.0.0.1/shop?ssl-mode=REQUIRED"] {
        let gate = Gate::stopped(config(&shop, 1).with(&format!("records.database = '{url}'")));
        let complaint = gate.cli(&["check", "--records"]).failed().text();
        let has_advice = complaint.contains("%3F") && complaint.contains("?require_ssl=true");
        assert!(has_advice && !complaint.contains("secret"), "{complaint}");
    }
}

/// A frozen gate, whose lost peer alone knew of two sales.
fn lose_a_gate(shop: &Shop, redis: &Redis, query: &str) -> Gate {
    let shared = format!("redis = '{}'\nredis_timeout = '10s'\nrecords.absent_after = '500ms'", redis.url());
    let config = config(shop, 3).with(&reading(shop, query)).with(&shared);
    let [mut survivor, mut lost] = [(); 2].map(|()| Gate::start(&config));
    let is_ready = |gate: &Gate| {
        let ledger = &gate.status()["ledger"];
        ledger["state"] == "selling" && ledger["gates"].as_array().unwrap().len() == 2
    };
    wait_until("both gates to join", || is_ready(&survivor) && is_ready(&lost));
    survivor.stop();
    lost.send(buy("ann")).assert_sold();
    lost.send(buy("bob")).assert_sold();
    lost.kill();
    redis.run("FLUSHALL");
    survivor.resume();
    survivor
}

#[test]
fn the_records_vouch_for_a_lost_gate() {
    let (shop, redis) = (shop(), Redis::start());
    let gate = lose_a_gate(&shop, &redis, QUERY);

    gate.expect_log("vouch for a gate that is gone");
    wait_until("the thaw", || gate.status()["ledger"]["state"] == "selling");

    Crowd { requests: 10, connections: 2 }.send(&gate, buy).assert_only(&["200", "sold_out"]);
    assert_eq!(shop.orders().len(), 3);
}

#[test]
fn records_with_no_orders_vouch_for_nobody() {
    let (shop, redis) = (shop(), Redis::start());
    let gate = lose_a_gate(&shop, &redis, &format!("{QUERY} AND FALSE"));
    wait_until("the freeze", || gate.status()["ledger"]["state"] == "frozen");

    // Together these last well beyond `absent_after`.
    (0..8).for_each(|_| wait_for_a_reading(&gate));

    gate.send(buy("cy")).assert_refused(503, "store_unavailable");
    assert_eq!(shop.orders().len(), 2);
}

#[test]
fn a_variation_that_nothing_guards_is_reported() {
    let shop = shop();
    let query = "SELECT id AS order_id, buyer, item, 1001 AS parent, quantity, status, created FROM orders";
    let gate = Gate::start(Config::sale(&shop, 1).with(&reading(&shop, query)));

    gate.send(get("/buy.php?id=13").buyer("ann")).assert_sold();

    assert!(expect_alarm(&gate, "records").contains("families"));
    assert!(gate.cli(&["check", "--records"]).stderr.contains("families"));
}

#[test]
fn a_gate_that_sleeps_past_a_reservations_deadline_does_not_send_it() {
    let (shop, redis) = (shop(), Redis::start());
    let link = Relay::to(&redis.port);
    let hasty = "redis_timeout = '60s'\nrecords.absent_after = '200ms'\nupstream = { timeout = '1s', linger = '1ms' }";
    let start = |port| Gate::start(config(&shop, 2).with(hasty).with(&format!("redis = 'redis://{port}'")));
    let (sleeper, other) = (start(&link.port), start(&redis.port));
    other.send(buy("ann"));
    link.stall_request_with("forwarded");
    let mut click = sleeper.begin(buy("bob"));
    wait_until("the reserve", || !link.is_trap_set());

    sleeper.signal(Signal::STOP);
    link.pass_stalled();
    other.expect_log("the shop has no such order");
    other.send(buy("cy"));
    sleeper.signal(Signal::CONT);

    click.reply().assert_refused(503, "store_unavailable");
    shop.wait_for_orders(2);
    assert_eq!(shop.buyers(), ["ann", "cy"]);
}
