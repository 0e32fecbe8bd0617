//! The line of runners-up behind the units that are held.

use crate::harness::*;

/// Sends one buyer more than the line has places, and returns the connections of those who got in.
fn fill_line(gate: &Gate, places: usize) -> Vec<Connection> {
    let mut line = (0..=places).map(|buyer| gate.begin(buy(buyer))).collect();
    assert!(first_reply(&mut line).assert_refused(409, "all_held").header("Retry-After").is_some());
    line
}

#[test]
fn a_runner_up_gets_the_unit_that_the_shop_refused() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("sale.runners_up = 2"));
    let hold = shop.hold("php");
    let _leader = gate.begin(buy_with("ann", "stall=php&shop=refuse"));
    shop.wait_for_requests(1);
    let line = fill_line(&gate, 2);

    hold.release();

    let mut outcomes: Vec<_> = line.into_iter().map(|mut waiting| waiting.reply().outcome()).collect();
    outcomes.sort();
    assert_eq!(outcomes, ["200", "sold_out"]);
    assert_eq!((shop.requests().len(), shop.orders().len()), (2, 1));
}

#[test]
fn the_line_is_first_come_with_one_place_for_each_buyer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let hold = shop.hold("php");
    let _leader = gate.begin(buy_with("ann", "stall=php&shop=refuse"));
    shop.wait_for_requests(1);
    let join = |buyer, query| {
        let mut clicks = vec![gate.begin(buy_with(buyer, query)), gate.begin(buy_with(buyer, query))];
        first_reply(&mut clicks).assert_refused(409, "buyer_limit");
        clicks.remove(0)
    };
    let mut line = [join("bob", "shop=refuse"), join("cat", "shop=sell"), join("dan", "shop=sell")];

    hold.release();

    line[2].reply().assert_refused(409, "sold_out");
    assert_eq!(shop.requests().iter().map(|request| &request.buyer).collect::<Vec<_>>(), ["ann", "bob", "cat"]);
}

#[test]
fn one_who_hangs_up_in_the_line_is_dropped_unreserved() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("sale.runners_up = 1"));
    let hold = shop.hold("php");
    let mut leader = gate.begin(buy_with("ann", "stall=php&shop=refuse"));
    shop.wait_for_requests(1);

    fill_line(&gate, 1).remove(0).hang_up();
    hold.release();

    leader.reply().assert_ok();
    gate.send(buy("bob")).assert_sold();
    assert_eq!(shop.buyers(), ["bob"]);
}

#[test]
fn a_wait_in_the_line_ends() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(r#"limits.line_wait = "300ms""#));
    let _hold = shop.hold("php");
    let _leader = gate.begin(buy_with("ann", "stall=php"));
    shop.wait_for_requests(1);

    gate.send(buy("bob")).assert_refused(409, "all_held");

    assert_eq!(gate.sale_state("phones"), "all_held");
}

#[test]
fn max_line_caps_the_runners_up() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits.max_line = 2"));
    let hold = shop.hold("php");
    let _leader = gate.begin(buy_with("ann", "stall=php"));
    shop.wait_for_requests(1);

    let mut line = (0..3).map(|buyer| gate.begin(buy(buyer))).collect();
    assert!(first_reply(&mut line).header("Retry-After").is_some());
    hold.release();

    for mut waiting in line {
        waiting.reply().assert_refused(409, "sold_out");
    }
}
