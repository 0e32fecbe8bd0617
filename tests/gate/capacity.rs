//! Callbacks, winners and browsing each have PHP workers that the others cannot take.

use crate::harness::*;

/// One slot is kept for callbacks, two for winners and two for browsing. Three are for anyone.
const EIGHT_SLOTS: &str = r#"
    upstream = { max_in_flight = 8, max_queue = 1 }
    route = [{ action = "callback", path = "/notify.php" }]"#;

fn stall(gate: &Gate, count: usize, request: impl Fn(usize) -> Request) -> Vec<Connection> {
    (0..count).map(|number| gate.begin(request(number))).collect()
}

#[test]
fn browsing_cannot_starve_winners_or_callbacks() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(EIGHT_SLOTS));
    let hold = shop.hold("php");
    let mut browsers = stall(&gate, 7, |_| get("/echo.php?stall=php").header("Accept", "text/html"));

    let busy_page = first_reply(&mut browsers);
    assert!(busy_page.assert_refused(503, "overloaded").header("Retry-After").is_some());
    assert!(busy_page.header("Content-Type").unwrap().starts_with("text/html"));
    shop.wait_for_requests(5);
    gate.send(buy("ann")).assert_sold();
    gate.send(post("/notify.php")).assert_ok();
    assert_eq!(shop.requests().len(), 7);

    hold.release();
    assert!(browsers.iter_mut().all(|browser| browser.reply().status == 200));
}

#[test]
fn winners_cannot_starve_browsing_or_callbacks_and_wait_unreserved() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 20).with(EIGHT_SLOTS));
    let hold = shop.hold("php");
    let mut winners = stall(&gate, 12, |buyer| buy_with(buyer, "stall=php"));
    shop.wait_for_requests(5);

    gate.send(get("/echo.php")).assert_ok();
    gate.send(post("/notify.php")).assert_ok();
    assert_eq!(gate.counts("1001"), Counts::available(15).held(5));

    hold.release();
    assert!(winners.iter_mut().all(|winner| winner.reply().status == 200));
    assert_eq!(shop.orders().len(), 12);
}

#[test]
fn callbacks_cannot_starve_winners_or_browsing() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(EIGHT_SLOTS));
    let _hold = shop.hold("php");
    let _callbacks = stall(&gate, 8, |_| post("/notify.php?stall=php"));
    shop.wait_for_requests(4);

    gate.send(buy("ann")).assert_sold();
    gate.send(get("/echo.php")).assert_ok();

    assert_eq!(shop.requests().len(), 6);
}

#[test]
fn a_wait_for_a_slot_ends_in_the_busy_page() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(r#"upstream = { max_in_flight = 1, queue_wait = "200ms" }"#));
    let _hold = shop.hold("php");
    let _browser = gate.begin(get("/echo.php?stall=php"));
    shop.wait_for_requests(1);

    gate.send(get("/echo.php")).assert_refused(503, "overloaded");
}

#[test]
fn a_slot_stays_taken_while_php_still_works_for_a_visitor_who_left() {
    let shop = Shop::start();
    let one_slot = r#"upstream = { max_in_flight = 1, timeout = "300ms", queue_wait = "500ms" }"#;
    let gate = Gate::start(Config::sale(&shop, 1).with(one_slot));
    let hold = shop.hold("php");
    let browser = gate.begin(get("/echo.php?stall=php"));
    shop.wait_for_requests(1);

    browser.hang_up();
    gate.send(get("/echo.php")).assert_refused(503, "overloaded");
    hold.release();

    wait_until("the slot to come back", || gate.send(get("/echo.php")).status == 200);
}

#[test]
fn a_stalled_upload_takes_no_slot() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("upstream.max_in_flight = 1"));

    let _stalled = gate.begin(buy("ann").form("note=").header("Content-Length", 100));

    gate.send(buy("bob")).assert_sold();
}

#[test]
fn connections_beyond_the_cap_wait_their_turn() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits = { max_connections = 1, client_timeout = '10m' }"));
    let hold = shop.hold("php");
    let mut first = gate.begin(get("/echo.php?stall=php"));
    shop.wait_for_requests(1);

    let mut second = gate.begin(post("/buy.php?id=1001"));
    hold.release();
    first.reply().assert_ok();

    assert!(!second.is_answered());
    drop(first);
    second.reply().assert_refused(401, "no_buyer");
}
