//! A route with servers of its own.

use super::*;

#[test]
fn only_the_sale_runs_on_its_pool_and_a_stalled_pool_leaves_the_shop_alone() {
    let (shop, pool) = (Shop::start(), Shop::start());
    let gate = Gate::start(
        Config::sale(&shop, 2).with(&format!("route = {{ servers = '{}', max_in_flight = 1 }}", pool.url())),
    );
    let hold = pool.hold("php");
    let mut first = gate.begin(buy_with("ann", "stall=php"));
    pool.wait_for_requests(1);
    let mut second = gate.begin(buy("bob"));
    wait_until("bob to wait for the pool", || gate.status()["servers"][1]["waiting"] == 1);

    gate.send(buy_item("cat", "7")).assert_sold();
    hold.release();

    first.reply().assert_sold();
    second.reply().assert_sold();
    assert_eq!(pool.buyers(), ["ann", "bob"]);
    assert_eq!(shop.buyers(), ["cat"]);
}

#[test]
fn a_pool_that_is_down_costs_no_stock_and_raises_the_alarm() {
    let (shop, mut pool) = (Shop::start(), Shop::start());
    let gate = Gate::start(Config::sale(&shop, 1).with(&format!("route.servers = '{}'", pool.url())));
    pool.stop();

    wait_until("the alarm", || {
        gate.send(buy("ann")).assert_refused(502, "shop_unreachable");
        gate.alarms() == ["server_down"]
    });

    gate.expect_counts("1001", Counts::available(1));
    assert!(shop.requests().is_empty());
}

#[test]
fn callbacks_can_have_a_pool_too() {
    let (shop, pool) = (Shop::start(), Shop::start());
    let route = format!("[[route]]\naction = 'callback'\npath = '/notify.php'\nservers = '{}'", pool.url());
    let gate = Gate::start(Config::sale(&shop, 1).with(&route));

    gate.send(post("/notify.php")).assert_ok();

    assert_eq!((shop.requests().len(), pool.requests().len()), (0, 1));
}
