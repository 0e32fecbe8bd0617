//! Purchases whose outcome is late, lost or unclear.

use crate::harness::*;

#[test]
fn an_order_followed_by_a_500_is_relayed_and_stays_in_doubt() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));

    assert_eq!(gate.send(buy_with("ann", "shop=fail")).outcome(), "500");

    gate.expect_counts("1001", Counts::available(1).in_doubt(1));
    gate.send(buy("ann")).assert_refused(409, "buyer_limit");
    gate.send(buy("bob")).assert_sold();
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn a_reply_that_matches_nothing_is_relayed_and_stays_in_doubt() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    assert_eq!(gate.send(buy_with("ann", "shop=mumble")).assert_ok().text(), "Thank you");

    gate.expect_counts("1001", Counts::available(0).in_doubt(1));
}

#[test]
fn a_worker_that_dies_after_the_order_is_not_tried_again() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));

    gate.send(buy_with("ann", "shop=die").method("GET")).assert_refused(504, "outcome_unknown");

    gate.expect_counts("1001", Counts::available(1).in_doubt(1));
    assert_eq!((shop.requests().len(), shop.orders().len()), (1, 1));
}

#[test]
fn a_buyer_who_hangs_up_still_has_the_purchase_settled() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));
    let hold = shop.hold("php");
    let clicks = [gate.begin(buy_with("ann", "stall=php")), gate.begin(buy_with("bob", "stall=php&shop=refuse"))];
    shop.wait_for_requests(2);

    clicks.into_iter().for_each(Connection::hang_up);
    gate.expect_counts("1001", Counts::available(0).held(2));
    hold.release();

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_late_reply_still_settles_the_unit() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2).with(r#"upstream.timeout = "200ms""#));
    let hold = shop.hold("php");

    gate.send(buy_with("ann", "stall_after=php")).assert_refused(504, "outcome_unknown");
    gate.send(buy_with("bob", "stall=php&shop=refuse")).assert_refused(504, "outcome_unknown");
    assert_eq!(gate.counts("1001").available, 0);
    hold.release();

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_eq!(shop.requests().len(), 2);
}

#[test]
fn a_shop_that_stalls_beyond_linger_leaves_the_unit_in_doubt() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(r#"upstream = { timeout = "200ms", linger = "200ms" }"#));
    let hold = shop.hold("php");

    gate.send(buy_with("ann", "stall=php")).assert_refused(504, "outcome_unknown");
    gate.expect_counts("1001", Counts::available(0).in_doubt(1));
    hold.release();

    shop.wait_for_orders(1);
    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn doubts_in_a_row_pause_purchases_and_nothing_else() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 10).with(r#"limits = { doubts_in_a_row = 3, doubt_pause = "1h" }"#));

    for (buyer, behaviour) in ["fail", "fail", "sell", "fail", "fail", "fail"].into_iter().enumerate() {
        let reply = gate.send(buy_with(buyer, &format!("shop={behaviour}")));
        assert_eq!(reply.header("Stockgate-Refusal"), None, "a sale ends the row");
    }

    gate.expect_counts("1001", Counts::available(4).sold(1).in_doubt(5));
    assert!(gate.send(buy("ann")).assert_refused(503, "paused").header("Retry-After").is_some());
    assert_eq!(gate.sale_state("phones"), "paused");
    gate.send(get("/echo.php")).assert_ok();
    gate.expect_log("paus");
}

#[test]
fn selling_resumes_after_the_pause() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2).with(r#"limits = { doubts_in_a_row = 1, doubt_pause = "300ms" }"#));

    gate.send(buy_with("ann", "shop=fail"));

    wait_until("the pause to end", || gate.send(buy("bob")).outcome() != "paused");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn one_address_cannot_drain_a_sale_into_doubt() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 10).with("limits.unresolved_per_ip = 2");
    let mut gate = Gate::start(&config);
    for buyer in ["ann", "bob"] {
        gate.send(buy_with(buyer, "shop=mumble").via("192.0.2.1")).assert_ok();
    }
    gate.expect_counts("1001", Counts::available(8).in_doubt(2));

    gate.send(buy("cat").via("192.0.2.1")).assert_refused(429, "rate_limited");
    gate.send(buy("cat").via("192.0.2.2")).assert_sold();
    gate.restart_with(&config);
    gate.send(buy("dan").via("192.0.2.1")).assert_refused(429, "rate_limited");
}
