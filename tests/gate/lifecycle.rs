//! Stopping, restarting and changing the config between runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn term_finishes_what_is_under_way_and_takes_nothing_new() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));
    let hold = shop.hold("php");
    let (mut purchase, mut page) = (gate.begin(buy_with("ann", "stall=php")), gate.begin(get("/echo.php?stall=php")));
    let mut idle = gate.begin(get("/echo.php"));
    idle.reply();
    shop.wait_for_requests(3);

    gate.signal(Signal::TERM);
    wait_until("the listener to close", || gate.endpoint().try_connect().is_err());
    idle.expect_close();
    hold.release();

    purchase.reply().assert_sold();
    page.reply().assert_ok();
    assert!(gate.wait_for_exit().success());
    gate.resume();
    assert_eq!(gate.counts("1001"), Counts::available(1).sold(1));
}

#[test]
fn term_waits_for_the_purchase_of_a_buyer_who_left() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    let hold = shop.hold("php");
    let click = gate.begin(buy_with("ann", "stall=php"));
    shop.wait_for_requests(1);
    click.hang_up();

    gate.signal(Signal::TERM);
    wait_until("the listener to close", || gate.endpoint().try_connect().is_err());
    hold.release();

    assert!(gate.wait_for_exit().success());
    gate.resume();
    assert_eq!(gate.counts("1001"), Counts::available(0).sold(1));
}

#[test]
fn stock_is_a_total_and_not_a_refill() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));
    Crowd { requests: 5, connections: 1 }.send(&gate, buy);

    gate.restart_with(Config::sale(&shop, 2));
    assert_eq!(gate.counts("1001"), Counts::available(0).sold(2));
    gate.restart_with(Config::sale(&shop, 1));
    assert_eq!(gate.counts("1001"), Counts::available(0).sold(2));
    gate.restart_with(Config::sale(&shop, 3));
    Crowd { requests: 5, connections: 1 }.send(&gate, buy);

    assert_eq!(shop.buyers(), ["0", "1", "2"]);
}

#[test]
fn an_item_deleted_from_the_config_stays_in_its_sale() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1).with("sale.stock.1002 = 1"));
    gate.send(buy("ann")).assert_sold();

    gate.restart_with(Config::sale(&shop, 1).with("sale.stock.1002 = 1").without("sale.stock.1001"));

    gate.send(buy("bob")).assert_refused(409, "sold_out");
}

#[test]
fn dropping_or_renaming_an_open_sale_takes_an_explicit_step() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));
    gate.send(buy("ann")).assert_sold();
    gate.stop();
    let dropped = Config::sale(&shop, 2).without("sale").without("route");

    for config in [&dropped, &Config::sale(&shop, 2).with("sale.name = 'renamed'")] {
        gate.configure(config);
        let complaint = gate.fail_to_start();
        assert!(complaint.contains("phones") && complaint.contains("retired_sales"), "{complaint}");
    }

    gate.configure(dropped.with("retired_sales = ['phones']"));
    gate.resume();
    gate.send(buy("ann")).assert_sold();
}

#[test]
fn a_sale_that_returns_to_the_config_takes_its_new_total() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 100).with("sale.opens = 2999-01-01T00:00:00Z"));
    gate.restart_with(Config::sale(&shop, 0).without("sale").without("route"));

    gate.restart_with(Config::sale(&shop, 1));

    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_total_written_into_the_config_replaces_a_loaded_one_and_a_wave_does_not() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    for item in ["1002", "1003", "1004"] {
        gate.cli(&["stock", "set", item, "100"]).succeeded();
    }

    let wave = "wave = [{ at = 2999-01-01T00:00:00Z, stock = { 1004 = 5 } }]";
    gate.restart_with(Config::sale(&shop, 1).with(&format!("sale = {{ stock = {{ 1002 = 10, 1003 = 0 }}, {wave} }}")));

    for (item, total) in [("1002", 10), ("1003", 0), ("1004", 100)] {
        gate.expect_counts(item, Counts::available(total));
    }
}

#[test]
fn deleting_an_item_that_has_a_wave_leaves_its_total() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 10).with("sale.wave = [{ at = 2999-01-01T00:00:00Z, stock = { 1001 = 5 } }]");
    let mut gate = Gate::start(&config);

    gate.restart_with(config.without("sale.stock"));

    gate.expect_counts("1001", Counts::available(10));
}

#[test]
fn an_item_in_use_cannot_move_to_another_sale_or_a_family() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.cli(&["stock", "set", "1002", "5"]).succeeded();
    let moved = |change: &str| Config::sale(&shop, 1).without("sale.stock").with(change);
    let family = moved("sale = { stock = { 12 = 1 }, families = { 12 = [1001] } }");

    for config in [
        &family,
        &moved("[[sale]]\nname = 'next'\nstock = { 1001 = 1 }"),
        &moved("[[sale]]\nname = 'next'\nstock = { 1002 = 1 }"),
    ] {
        gate.configure(config);
        assert!(gate.cli(&["reload"]).failed().stderr.contains("stock remove --sale phones"));
        gate.send(buy("bob")).assert_refused(409, "sold_out");
    }
    gate.stop();
    assert!(gate.fail_to_start().contains("stock remove --sale phones 1002"));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_start_on_redis_neither_sells_a_moved_item_again_nor_undoes_another_gates_move() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let with_item_in = |first: &str, second: &str| {
        let sales = format!("sale.stock = {{ {first} }}\nredis = '{}'\nredis_timeout = '10s'", redis.url());
        let second = format!("[[sale]]\nname = 'next'\nstock = {{ {second} }}");
        Config::sale(&shop, 0).without("sale.stock").with(&sales).with(&second)
    };
    let (before, after) = (with_item_in("1001 = 1", ""), with_item_in("", "1001 = 1"));
    let [mut current, mut stale] = [(); 2].map(|()| Gate::start(&before));
    stale.stop();
    current.restart_with(&after);
    wait_until("the ledger", || current.status()["ledger"]["state"] == "selling");

    assert!(stale.fail_to_start().contains("stock remove --sale next 1001"));
    current.send(buy("ann")).assert_sold();
    current.stop();
    current.configure(&before);

    assert!(current.fail_to_start().contains("stock remove --sale next 1001"));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn an_item_leaves_nothing_to_sell_in_a_sale_that_it_has_moved_from() {
    for schedule in ["", "closes = 2001-01-01T00:00:00Z\nafter_close = 'ordinary'"] {
        let shop = Shop::start();
        let old = |stock: &str| format!("[[sale]]\nname = 'old'\n{schedule}\nstock = {{ {stock} }}");
        let without_item = Config::sale(&shop, 1).without("sale.stock");
        let mut gate = Gate::start(without_item.clone().with(&old("1001 = 1")));
        gate.restart_with(Config::sale(&shop, 1).with(&old("")));
        gate.send(buy("ann")).assert_sold();

        gate.restart_with(without_item.with(&old("")));

        gate.send(buy("bob")).assert_refused(409, "sold_out");
        assert_eq!(shop.buyers(), ["ann"]);
    }
}

#[test]
fn variations_that_had_stock_of_their_own_draw_on_their_new_family() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));

    gate.restart_with(Config::sale(&shop, 0).without("sale.stock").with("sale.families = { 12 = [1001, 1002] }"));

    assert!(gate.cli(&["stock", "set", "1002", "5"]).failed().stderr.contains("draws on the stock of item 12"));
    gate.cli(&["stock", "set", "12", "1"]).succeeded();
    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_closed_sale_can_simply_be_dropped() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 0).with("sale.closes = 2001-01-01T00:00:00Z"));

    gate.restart_with(Config::sale(&shop, 0).without("sale").without("route"));

    gate.send(buy("ann")).assert_sold();
}

#[test]
fn two_gates_cannot_share_a_state_folder() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let second = Gate::stopped(Config::sale(&shop, 1));
    std::os::unix::fs::symlink(gate.path("state"), second.path("state")).unwrap();

    assert!(second.fail_to_start().contains("state"));

    gate.send(buy("ann")).assert_sold();
}

#[test]
fn a_damaged_ledger_is_never_taken_for_a_new_one() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.stop();

    gate.write("state/ledger.db", "not a ledger ".repeat(1000));

    assert!(gate.fail_to_start().contains("ledger"));
}

#[test]
fn a_unix_socket_has_its_mode_and_is_reused_after_a_crash() {
    let shop = Shop::start();
    let mode = |gate: &Gate| fs::metadata(gate.path("http.sock")).unwrap().permissions().mode() & 0o777;
    let mut gate = Gate::start_on_unix_socket(Config::sale(&shop, 1));
    assert_eq!(mode(&gate), 0o660);

    gate.kill();
    gate.configure(Config::sale(&shop, 1).with("socket_mode = '0600'\nthreads = 1"));
    gate.resume();

    assert_eq!(mode(&gate), 0o600);
    gate.send(buy("ann")).assert_sold();
}

#[test]
fn a_start_says_when_the_config_has_warnings() {
    let shop = Shop::start();
    Gate::start(Config::sale(&shop, 1).without("route.refused")).expect_log("the config has warnings");
}
