//! The cart that the gate read is the cart that the shop orders.

use rustix::process::Signal;

use super::*;

fn wait_for_arrival(shop: &Shop, query: &str) {
    wait_until(query, || shop.requests().iter().any(|arrival| arrival.query.contains(query)));
}

fn two_gates(shop: &Shop, redis: &Redis) -> [Gate; 2] {
    let config = cart_sale(shop, 1).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    let gates = [(); 2].map(|()| Gate::start(&config));
    wait_until("the ledger", || gates.iter().all(|gate| gate.status()["ledger"]["state"] == "selling"));
    gates
}

/// Gives a request that was not held back the time to overtake.
fn let_others_pass(gate: &Gate) {
    for _ in 0..10 {
        Visitor::guest(gate).add(7).assert_ok();
    }
}

fn change_during_checkout(shop: &Shop, gate: &Gate, other: &Gate, change: &str) {
    let (guest, hold) = (holder(gate), shop.hold("php"));
    let mut checkout = guest.begin(post("/checkout.php?stall=php"));
    wait_for_arrival(shop, "stall=php");

    let mut edit = guest.at(other).begin(post(change));
    let_others_pass(other);

    assert!(!edit.is_answered());
    hold.release();
    checkout.reply().assert_sold();
    edit.reply().assert_ok();
    assert_eq!(shop.units_ordered("1001"), 1);
}

fn checkout_during_edit(shop: &Shop, gate: &Gate, other: &Gate) {
    let (guest, hold) = (holder(gate), shop.hold("php"));
    let edit = guest.at(other).begin(post("/edit.php?row=row1001&num=50&stall=php"));
    wait_for_arrival(shop, "stall=php");
    // PHP goes on with a request whose visitor has left.
    edit.hang_up();

    let mut checkout = guest.begin(post("/checkout.php"));
    let_others_pass(gate);

    assert!(!checkout.is_answered());
    hold.release();
    checkout.reply().assert_refused(409, "buyer_limit");
    assert!(shop.orders().is_empty());
}

#[test]
fn any_page_waits_for_its_visitors_checkout() {
    for change in ["/edit.php?row=row1001&num=50", "/wishlist.php?wish=1001"] {
        let (shop, gate) = start(1, "");
        change_during_checkout(&shop, &gate, &gate, change);
    }
}

#[test]
fn an_edit_waits_for_a_checkout_at_another_gate() {
    let (shop, redis) = (cart_shop(), Redis::start());
    let [gate, other] = two_gates(&shop, &redis);
    change_during_checkout(&shop, &gate, &other, "/edit.php?row=row1001&num=50");
}

#[test]
fn a_checkout_waits_for_an_earlier_edit() {
    let (shop, gate) = start(1, "");
    checkout_during_edit(&shop, &gate, &gate);
}

#[test]
fn a_checkout_waits_for_an_earlier_edit_at_another_gate() {
    let (shop, redis) = (cart_shop(), Redis::start());
    let [gate, other] = two_gates(&shop, &redis);
    checkout_during_edit(&shop, &gate, &other);
}

/// The visitor has all that they want of the page, and PHP has yet to save the cart.
fn checkout_before_the_cart_is_saved(leave: impl FnOnce(&Visitor, &str)) {
    let (shop, gate) = start(1, "");
    let (mut guest, hold) = (Visitor::guest(&gate), shop.hold("php"));
    guest.add_from_wishlist(1001);
    leave(&guest, "/edit.php?row=row1001&num=50&stall_after=php");

    let mut checkout = guest.begin(post("/checkout.php"));
    let_others_pass(&gate);

    assert!(!checkout.is_answered());
    hold.release();
    checkout.reply().assert_refused(409, "sold_out");
    assert!(shop.orders().is_empty());
}

#[test]
fn a_checkout_waits_for_a_page_that_its_visitor_left_halfway() {
    checkout_before_the_cart_is_saved(|guest, edit| {
        let mut edit = guest.begin(post(edit));
        wait_until("the page to begin", || edit.is_answered());
        edit.hang_up();
    });
}

#[test]
fn a_checkout_waits_for_a_script_that_works_on_after_its_whole_page() {
    checkout_before_the_cart_is_saved(|guest, edit| {
        guest.clone().send(post(format!("{edit}&header[]=Content-Length:20000"))).assert_ok();
    });
}

#[test]
fn a_checkout_does_not_wait_for_an_event_stream() {
    let (shop, gate) = start(1, "");
    let (mut guest, _hold) = (holder(&gate), shop.hold("php"));
    let mut events = guest.begin(get("/events.php?stall_after=php"));
    wait_until("the stream to begin", || events.is_answered());

    guest.check_out().assert_sold();

    assert_eq!(shop.units_ordered("1001"), 1);
}

const STALLING_LISTING: &str = "cart.path = '/cart.php?stall_listing=php'";

#[test]
fn a_visitor_who_removes_an_item_and_moves_on_gives_it_back() {
    let (shop, gate) = start(1, STALLING_LISTING);
    let (guest, hold) = (holder(&gate), shop.hold("php"));
    let edit = guest.begin(post("/edit.php?row=row1001&num=0"));
    wait_for_arrival(&shop, "stall_listing");

    edit.hang_up();
    let_others_pass(&gate);
    hold.release();

    gate.expect_counts("1001", Counts::available(1));
}

#[test]
fn an_old_listing_frees_no_newer_hold() {
    let (shop, gate) = start(1, STALLING_LISTING);
    let (guest, hold) = (holder(&gate), shop.hold("php"));
    let mut edit = guest.begin(post("/edit.php?row=row1001&num=0"));
    wait_for_arrival(&shop, "stall_listing");

    let mut add = guest.begin(post("/add.php?id=1001&again"));
    let_others_pass(&gate);
    hold.release();

    edit.reply().assert_ok();
    add.reply().assert_ok();
    gate.expect_counts("1001", Counts::available(0).held(1));
}

#[test]
fn an_edit_beside_another_gets_a_listing_of_its_own() {
    let (shop, gate) = start(1, STALLING_LISTING);
    let (guest, hold) = (holder(&gate), shop.hold("php"));
    let _first = guest.begin(post("/edit.php?row=row7&num=0"));
    wait_for_arrival(&shop, "stall_listing");

    let _second = guest.begin(post("/edit.php?row=row1001&num=0"));
    wait_for_arrival(&shop, "row=row1001");
    let_others_pass(&gate);
    hold.release();

    gate.expect_counts("1001", Counts::available(1));
}

#[test]
fn a_removal_does_not_wait_for_an_add_of_another_item() {
    let (shop, gate) = start(1, "sale.stock.1002 = 1");
    let (mut guest, hold) = (holder(&gate), shop.hold("php"));
    let mut add = guest.begin(post("/add.php?id=1002&stall=php"));
    wait_for_arrival(&shop, "stall=php");

    guest.set_quantity(1001, 0).assert_ok();

    assert_eq!(gate.counts("1001"), Counts::available(1));
    hold.release();
    add.reply().assert_ok();
    gate.expect_counts("1002", Counts::available(0).held(1));
}

#[test]
fn a_gate_that_stops_gives_its_leases_back() {
    let (shop, redis) = (cart_shop(), Redis::start());
    let [mut gate, other] = two_gates(&shop, &redis);
    let (guest, hold) = (holder(&gate), shop.hold("php"));
    let mut edit = guest.begin(post("/add.php?id=1001&stall=php"));
    wait_for_arrival(&shop, "stall=php");
    gate.signal(Signal::TERM);
    gate.expect_log("draining");

    hold.release();
    edit.reply().assert_ok();
    drop(edit);
    gate.wait_for_exit();

    let mut guest = guest.at(&other);
    guest.set_quantity(1001, 1).assert_ok();
    guest.check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_hold_made_at_one_gate_checks_out_once_at_any() {
    let (shop, redis) = (cart_shop(), Redis::start());
    let gates = two_gates(&shop, &redis);
    let guest = holder(&gates[0]);

    let clicks = [1, 0, 1, 0].map(|index| guest.at(&gates[index]).begin(post("/checkout.php")));

    assert_eq!(clicks.map(|mut click| click.reply().outcome()), ["200"; 4]);
    assert_eq!(shop.units_ordered("1001"), 1);
    gates[1].expect_counts("1001", Counts::available(0).sold(1));
}
