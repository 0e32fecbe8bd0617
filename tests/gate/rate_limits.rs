//! Rates for a buyer, an address and a route.

use crate::harness::*;

fn refused_purchase(buyer: &str) -> Request {
    buy_with(buyer, "shop=refuse")
}

#[test]
fn a_buyer_has_a_burst_for_each_item() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("limits.per_buyer = '1/60m burst 2'\nsale.stock.1002 = 1"));
    gate.send(refused_purchase("ann")).assert_ok();
    gate.send(refused_purchase("ANN")).assert_ok();

    let limited = gate.send(buy("ann"));

    let wait: u32 = limited.assert_refused(429, "rate_limited").header("Retry-After").unwrap().parse().unwrap();
    assert!((3000..=3600).contains(&wait), "Retry-After: {wait}");
    gate.send(buy("bob")).assert_sold();
    gate.send(post("/buy.php?id=1002").buyer("ann")).assert_sold();
    gate.send(get("/echo.php").buyer("ann")).assert_ok();
}

#[test]
fn an_address_is_limited_across_buyers_and_an_ipv6_client_is_its_64() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 9).with("limits.per_ip = '1/60m'\nfilter.allow_ips = '192.0.2.9'"));
    let steps = [
        ("192.0.2.1", "200"),
        ("::ffff:192.0.2.1", "rate_limited"),
        ("192.0.2.2", "200"),
        ("2001:db8::1", "200"),
        ("2001:db8::ffff:2", "rate_limited"),
        ("2001:db8:0:1::1", "200"),
        ("192.0.2.9", "200"),
        ("192.0.2.9", "200"),
    ];

    for (buyer, (address, outcome)) in steps.into_iter().enumerate() {
        assert_eq!(gate.send(buy(buyer).via(address)).outcome(), outcome, "{address}");
    }
}

#[test]
fn a_route_is_limited_across_everyone() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 50).with("route.limit = '3/60m'"));

    let tally = Crowd { requests: 40, connections: 8 }.send(&gate, |buyer| buy(buyer).via(address_of(buyer)));

    assert_eq!((tally.count("200"), tally.count("rate_limited")), (3, 37));
    gate.send(post("/buy.php?id=77")).assert_sold();
}

#[test]
fn a_limit_refills() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits.per_buyer = '5/s burst 1'"));
    gate.send(refused_purchase("ann")).assert_ok();

    wait_until("another turn", || gate.send(buy("ann")).outcome() != "rate_limited");

    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_full_table_still_admits_newcomers_and_remembers_the_most_limited() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("limits = { per_ip = '1/60m burst 3', max_keys = 64 }"));
    let anonymous = |number| post("/buy.php?id=1001").via(address_of(number));
    Crowd { requests: 3, connections: 1 }.send(&gate, |_| anonymous(0));

    Crowd { requests: 2000, connections: 4 }.send(&gate, |number| anonymous(number + 1)).assert_only(&["no_buyer"]);

    gate.send(anonymous(0)).assert_refused(429, "rate_limited");
}

#[test]
fn nginx_answers_a_flood_from_one_address_in_the_gates_words() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));
    // A loaded machine cannot always outrun the shipped rate.
    let nginx = Nginx::before_edited(&[&gate], "", |text| text.replace("rate=500r/s", "rate=1r/m"));

    Crowd { requests: 1010, connections: 4 }.send(&nginx, buy).assert_only(&["sold_out", "rate_limited"]);

    assert_eq!(nginx.send(buy("ann")).assert_refused(429, "rate_limited").json()["code"], "rate_limited");
    nginx.send(buy("ann").via("192.0.2.1")).assert_refused(409, "sold_out");
}
