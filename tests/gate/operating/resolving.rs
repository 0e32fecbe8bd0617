//! `doubts`, `resolve` and `cancel`.

use super::*;

#[test]
fn a_doubt_is_listed_and_resolved_either_way() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));
    gate.send(buy_with("ann", "shop=fail"));
    gate.send(buy_with("bob", "shop=fail"));
    let (ann, bob) = (gate.doubt_of("ann"), gate.doubt_of("bob"));
    assert_says(&gate.operate("doubts --sale phones"), "phones 1001 bob in_doubt 1");
    assert_eq!(gate.alarms(), ["in_doubt"]);
    shop.sql("DELETE FROM orders WHERE buyer = 'bob'");

    gate.operate(&format!("resolve {ann} --as sold"));
    gate.operate(&format!("resolve {bob} {bob} --as released"));

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_says(&gate.operate("doubts"), "No units are in doubt");
    assert_says(&gate.refuses(&format!("resolve {ann} --as released")), "is sold, not in doubt");
    assert_says(&gate.refuses("resolve r123 --as sold"), "no such reservation");
    gate.send(buy("bob")).assert_sold();
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn a_late_order_for_a_unit_that_was_released_and_sold_again_shows_as_over() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("upstream.timeout = '300ms'"));
    let hold = shop.hold("php");
    gate.send(buy_with("ann", "stall=php")).assert_refused(504, "outcome_unknown");

    gate.operate(&format!("resolve {} --as released", gate.doubt_of("ann")));
    gate.send(buy("bob"));
    hold.release();

    gate.expect_counts("1001", Counts::available(0).sold(2));
    assert_eq!((shop.orders().len(), gate.alarms()), (2, vec!["over".to_owned()]));
}

#[test]
fn a_cancelled_order_returns_its_units_once() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(ORDER_IDS));
    let order = gate.send(buy("ann")).assert_sold().json()["order"].clone();
    gate.expect_counts("1001", Counts::available(0).sold(1));

    assert_says(&gate.operate(&format!("cancel --order {order}")), "ann cancelled 1");
    gate.send(buy("bob")).assert_sold();
    gate.operate(&format!("cancel --order {order}"));

    gate.expect_counts("1001", Counts::available(0).sold(1));
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_says(&gate.refuses("cancel --order 99"), "no such sale");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn cancelling_by_buyer_never_guesses_between_purchases() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(SECOND_SALE));
    gate.send(buy("ann")).assert_sold();
    gate.send(buy_item("ann", "2001")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));
    gate.expect_counts("2001", Counts::available(4).sold(1));

    assert_says(&gate.refuses("cancel --buyer ann"), "several reservations");
    gate.operate("cancel --buyer ANN --item 2001");

    assert_eq!([gate.counts("1001").sold, gate.counts("2001").sold], [1, 0]);
}
