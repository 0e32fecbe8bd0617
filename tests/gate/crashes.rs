//! `kill -9` never leads to an oversell or a second send.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn a_purchase_under_way_is_in_doubt_after_a_crash() {
    for stall in ["stall=php", "stall_after=php"] {
        let shop = Shop::start();
        let mut gate = Gate::start(Config::sale(&shop, 1));
        let hold = shop.hold("php");
        let _click = gate.begin(buy_with("ann", stall));
        shop.wait_for_requests(1);

        gate.kill();
        gate.resume();
        hold.release();

        shop.wait_for_orders(1);
        gate.expect_counts("1001", Counts::available(0).in_doubt(1));
        gate.send(buy("bob")).assert_refused(409, "sold_out");
        assert_eq!(shop.requests().len(), 1);
    }
}

#[test]
fn a_crash_forgets_neither_a_sale_nor_its_buyer() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));
    gate.send(buy("ann")).assert_sold();

    gate.kill();
    gate.resume();

    gate.send(buy("ann")).assert_refused(409, "buyer_limit");
    gate.send(buy("bob")).assert_sold();
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn nginx_does_not_resend_a_get_when_its_gate_dies() {
    let shop = Shop::start();
    let gates = [(); 2].map(|()| Gate::start(Config::sale(&shop, 5)));
    let nginx = Nginx::before_all(&[&gates[0], &gates[1]], "");
    let hold = shop.hold("php");
    let mut click = nginx.begin(get("/buy.php?id=1001&stall=php").buyer("ann"));
    shop.wait_for_requests(1);

    gates.iter().find(|gate| gate.counts("1001").held == 1).unwrap().signal(Signal::KILL);

    assert_eq!(click.reply().status, 502);
    hold.release();
    shop.wait_for_orders(1);
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn crashes_at_seeded_points_of_a_sale_never_oversell() {
    const STOCK: u64 = 200;
    let shop = Shop::start();
    let config = Config::sale(&shop, STOCK).with(
        r#"limits.doubts_in_a_row = 1000
        limits.unresolved_per_ip = "off""#,
    );
    let mut gate = Gate::start(config);
    let mut random = fastrand::Rng::with_seed(9);
    // Every round has the same buyers, so each one tries again after every crash.
    let purchase = |round, buyer: usize| {
        buy_with(buyer, &format!("round={round}&shop={}", if buyer.is_multiple_of(5) { "refuse" } else { "sell" }))
    };

    for round in 0..10 {
        let fatal_request = round * 10 + random.usize(..40);
        Crowd { requests: 400, connections: 8 }.send(&gate, |buyer| {
            if buyer == fatal_request {
                gate.signal(Signal::KILL);
            }
            purchase(round, buyer)
        });
        gate.wait_for_exit();
        gate.resume();
        assert!(shop.orders().len() as u64 <= STOCK - gate.counts("1001").available, "round {round} forgot an order");
    }
    Crowd { requests: 1000, connections: 8 }.send(&gate, |buyer| purchase(10, buyer));

    wait_until("the last settlement", || gate.counts("1001").held == 0);
    let (counts, orders) = (gate.counts("1001"), shop.orders().len());
    assert_eq!((counts.available, counts.sold + counts.in_doubt), (0, STOCK));
    assert!((counts.sold..=STOCK).contains(&(orders as u64)), "{orders} orders for {counts:?}");
    assert!(counts.in_doubt > 0, "no crash caught a purchase under way");
    assert_eq!(shop.distinct_buyers(), orders);
    let mut sent = HashSet::new();
    assert!(shop.requests().into_iter().all(|request| sent.insert((request.buyer, request.query))), "sent twice");
}
