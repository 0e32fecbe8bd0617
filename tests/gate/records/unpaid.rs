//! Orders that stay unpaid, in a shop that never cancels them by itself.

use std::fs;

use super::*;
use crate::carts::{ORDERS_QUERY, cart_sale, cart_shop};

const PAY_WITHIN: &str = "records = { pay_within = '2s', cancel.path = '/cancel.php?cancel=${order_id}' }";

#[test]
fn an_unpaid_order_is_cancelled_and_a_late_payment_still_counts() {
    let (shop, gate) = start(2, PAY_WITHIN);
    shop.sql("ALTER TABLE orders ALTER status SET DEFAULT 'paid'");
    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_sold();
    shop.sql("UPDATE orders SET status = 'pending' WHERE buyer = 'bob'");

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_eq!(shop.sql("SELECT status FROM orders ORDER BY id"), [["paid"], ["cancelled"]]);

    gate.send(buy("cy")).assert_sold();
    shop.sql("UPDATE orders SET status = 'paid'");
    expect_alarm(&gate, "over");
    gate.expect_counts("1001", Counts::available(0).sold(3));
}

#[test]
fn the_unit_stays_sold_until_the_records_show_the_cancellation() {
    let (shop, gate) = start(1, PAY_WITHIN);
    fs::write(shop.path("cancel-is-broken"), "").unwrap();
    gate.send(buy("ann")).assert_sold();

    gate.expect_log("asked the shop to cancel");
    wait_for_a_reading(&gate);

    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.requests().iter().filter(|arrival| arrival.query == "cancel=1").count(), 1);
}

#[test]
fn an_order_is_not_cancelled_while_its_buyer_tries_again_to_pay() {
    let shop = cart_shop();
    let config = cart_sale(&shop, 1).with(&reading(&shop, ORDERS_QUERY)).with("records.absent_after = '1s'");
    let gate = Gate::start(&config);
    let mut member = Visitor::member(&gate, 7);
    member.add(1001).assert_ok();
    member.send(post("/checkout.php?shop=decline"));
    wait_until("the order to be known", || !gate.api(get("/api/doubts")).json()["reservations"][0]["order"].is_null());
    let (hold, so_far) = (shop.hold("php"), shop.requests().len());
    let mut retry = member.begin(post("/checkout.php?stall=php"));
    shop.wait_for_requests(so_far + 2);

    gate.configure(config.with(PAY_WITHIN).with("records.pay_within = '1ms'"));
    gate.cli(&["reload"]).succeeded();
    wait_for_a_reading(&gate);

    assert_eq!(shop.sql("SELECT status FROM orders"), [["pending"]]);
    assert!(!gate.log().contains("asked the shop to cancel"));
    hold.release();
    retry.reply().assert_sold();
}

#[test]
fn a_round_of_cancellations_that_runs_out_of_time_is_followed_at_once() {
    let (shop, mut gate) = start(2, "");
    for buyer in ["ann", "bob"] {
        gate.send(buy(buyer)).assert_sold();
    }
    let slowly = "records = { every = '1h', pay_within = '1ms', cancel.path = '/cancel.php?cancel=${order_id}&slow' }";

    gate.restart_with(config(&shop, 2).with(slowly));

    wait_until("both cancellations", || shop.sql("SELECT status FROM orders") == [["cancelled"]; 2]);
}
