//! Whole sales through the shipped Nginx config, with the default limits.

use crate::harness::*;

#[test]
fn fifty_thousand_buyers_get_exactly_the_hundred_units() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale_with_limits(&shop, 100));
    let nginx = Nginx::before(&gate);
    let clicks_of = |buyer| if buyer % 7 == 0 { 3 } else { 1 };
    let clicks: Vec<usize> = (1..=50_000).flat_map(|buyer| std::iter::repeat_n(buyer, clicks_of(buyer))).collect();

    let tally = Crowd { requests: clicks.len(), connections: 200 }.send(&nginx, |click| {
        let buyer = clicks[click];
        buy_with(buyer, if buyer.is_multiple_of(5) { "shop=refuse" } else { "shop=sell" }).via(address_of(buyer))
    });

    let reached_php = shop.requests().len();
    println!("{} requests, {reached_php} reached PHP: {tally:?}", clicks.len());
    assert_eq!((shop.orders().len(), shop.distinct_buyers()), (100, 100));
    assert!(reached_php <= 150, "{reached_php} requests reached PHP");
    tally.assert_only(&["200", "sold_out", "all_held", "buyer_limit"]);
    gate.expect_counts("1001", Counts::available(0).sold(100));
}

#[test]
fn one_buyer_under_apachebench_gets_one_order() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale_with_limits(&shop, 100));
    let nginx = Nginx::before(&gate);
    let url = format!("{}/buy.php?id=1001", nginx.endpoint().url("http"));

    let report = run(program("ab").args(["-r", "-n", "6000", "-c", "5000", "-C", "uid=7", &url]));

    assert!(report.succeeded().stdout.contains("Complete requests:      6000"));
    assert_eq!(shop.buyers(), ["7"]);
    assert_eq!(shop.requests().len(), 1);
    gate.expect_counts("1001", Counts::available(99).sold(1));
}

#[test]
fn a_crowd_that_clicks_once_buys_everything_though_the_shop_refuses_half() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 20));

    let tally = Crowd { requests: 200, connections: 200 }
        .send(&gate, |buyer| buy_with(buyer, if buyer % 2 == 0 { "shop=refuse" } else { "shop=sell" }));

    tally.assert_only(&["200", "sold_out", "all_held"]);
    assert_eq!((shop.orders().len(), shop.distinct_buyers()), (20, 20));
}

#[test]
fn baskets_that_overlap_never_oversell_or_split() {
    let shop = Shop::start();
    let gate = Gate::start(
        Config::sale(&shop, 30)
            .with(
                r#"sale.stock.1002 = 10
        route.item = "param:cart[*][id]""#,
            )
            .without("route.quantity"),
    );
    let baskets = ["cart[0][id]=1001&cart[1][id]=1002", "cart[0][id]=1002&cart[1][id]=1001", "cart[0][id]=1001"];

    let tally = Crowd { requests: 600, connections: 60 }
        .send(&gate, |buyer| post("/buy.php").form(baskets[buyer % 3]).buyer(buyer));

    tally.assert_only(&["200", "sold_out", "all_held"]);
    let pairs = shop.units_ordered("1002");
    assert_eq!((shop.units_ordered("1001"), shop.distinct_buyers()), (30, 30));
    assert!(pairs <= 10, "{pairs} of 10 units sold");
    gate.expect_counts("1002", Counts::available(10 - pairs as u64).sold(pairs as u64));
}
