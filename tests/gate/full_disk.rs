//! A gate whose files cannot grow stops selling, serves the rest of the shop, and goes on when there is room.

use crate::harness::*;

/// Runs the test on an embedded ledger and on one in Redis.
fn on_each_store(test: impl Fn(&Shop, Gate)) {
    let redis = Redis::start();
    for store in [String::new(), format!("redis = '{}'\nredis_timeout = '10s'", redis.url())] {
        let shop = Shop::start();
        let gate = Gate::start(Config::sale(&shop, 2).with(&store));
        gate.send(buy("ann")).assert_sold();
        test(&shop, gate);
    }
}

fn expect_no_sale_until_there_is_room(shop: &Shop, gate: &Gate) {
    gate.send(buy("bob")).assert_refused(503, "store_unavailable");
    gate.send(get("/index.php")).assert_ok();

    gate.process().limit_file_size(None);

    gate.expect_counts("1001", Counts::available(1).sold(1));
    wait_until("a sale", || gate.send(buy("cy")).outcome() == "200");
    assert_eq!(shop.buyers(), ["ann", "cy"]);
}

#[test]
fn a_disk_that_fills_costs_no_unit() {
    on_each_store(|shop, gate| {
        gate.process().limit_file_size(Some(0));
        expect_no_sale_until_there_is_room(shop, &gate);
    });
}

#[test]
fn a_gate_starts_on_a_full_disk() {
    on_each_store(|shop, mut gate| {
        gate.stop();
        gate.resume_on_full_disk();
        expect_no_sale_until_there_is_room(shop, &gate);
    });
}
