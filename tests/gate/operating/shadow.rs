//! Shadow mode: decide and count, but forward everything.

use super::*;

#[test]
fn everything_is_forwarded_once_and_the_refusals_are_only_counted() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("shadow = true\nfilter.deny_ips = '192.0.2.9'"));
    gate.send(buy("ann")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));

    for request in [buy("bob"), buy("cat").via("192.0.2.9"), post("/buy.php").buyer("dan").form("id=01001")] {
        gate.send(request).assert_sold();
    }

    assert_eq!(shop.buyers(), ["ann", "bob", "cat", "dan"]);
    assert_says(&gate.operate("status"), "Would refuse: 1 bad_request, 1 blocked_ip, 1 sold_out");
    assert_eq!(gate.alarms(), ["shadow"]);
    gate.expect_counts("1001", Counts::available(0).sold(1));
    gate.expect_log("would refuse");
}

#[test]
fn a_whole_crowd_gets_through_until_a_reload_ends_it() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("shadow = true"));

    let tally = Crowd { requests: 100, connections: 20 }.send(&gate, |buyer| buy(buyer).via(address_of(buyer)));
    gate.configure(Config::sale(&shop, 5));
    gate.operate("reload");

    tally.assert_only(&["200"]);
    gate.expect_counts("1001", Counts::available(0).sold(5));
    gate.send(buy("ann")).assert_refused(409, "sold_out");
    assert_eq!((shop.orders().len(), shop.distinct_buyers()), (100, 100));
}

#[test]
fn a_purchase_without_a_whole_reply_is_not_sent_again() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("shadow = true"));

    gate.send(buy_with("ann", "shop=die")).assert_refused(504, "outcome_unknown");

    assert_eq!(shop.buyers(), ["ann"]);
}
