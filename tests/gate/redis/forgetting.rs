//! Redis comes back empty, or older than it was.

use std::fs;

use serde_json::json;

use super::fleet::*;
use crate::harness::*;

#[track_caller]
fn expect_frozen(gate: &Gate, missing: &str) {
    wait_until("a freeze", || gate.status()["ledger"]["waiting_for"] == json!([missing]));
    gate.send(buy(new_buyer())).assert_refused(503, "store_unavailable");
    gate.send(get("/index.php")).assert_ok();
}

#[test]
fn a_wipe_brings_no_stock_back() {
    let redis = Redis::start();
    let fleet = Fleet::of_three(&redis);
    fleet.gates[0].send(buy("ann")).assert_sold();

    fleet.in_mid_sale(|| redis.run("FLUSHALL"));

    fleet.expect_recovery();
    assert_eq!(fields(&redis, "c:")["bphones/1001\tann"], "1");
}

#[test]
fn a_restart_from_an_old_snapshot_brings_no_stock_back() {
    let mut redis = Redis::start();
    let fleet = Fleet::of_three(&redis);
    redis.run("SAVE");

    fleet.in_mid_sale(|| redis.kill());
    redis.resume();

    fleet.expect_recovery();
}

#[test]
fn the_gate_that_saw_none_of_the_lost_sales_waits_for_the_one_that_made_them() {
    for has_snapshot in [true, false] {
        let mut redis = Redis::start();
        let [sellers_way, blind_way] = [(); 2].map(|()| Relay::to(&redis.port));
        let fleet = Fleet::at(&[relayed(&sellers_way), relayed(&blind_way)]);
        let (seller, blind) = (&fleet.gates[0], &fleet.gates[1]);
        if has_snapshot {
            redis.run("SAVE");
        }
        blind_way.cut();
        sell(seller, 20);
        sellers_way.cut();
        redis.kill();
        redis.resume();

        blind_way.lead_to(&redis.port);

        expect_frozen(blind, &ledger_says(seller, "gate"));
        assert_eq!(blind.counts("1001"), Counts::available(STOCK));
        sellers_way.lead_to(&redis.port);
        fleet.expect_recovery();
    }
}

#[test]
fn gates_that_crash_with_redis_give_their_sales_back_from_disk() {
    let mut redis = Redis::start();
    let mut fleet = Fleet::at(&[redis.url(), redis.url()]);
    let seller = ledger_says(&fleet.gates[0], "gate");
    fleet.gates[1].kill();
    sell(&fleet.gates[0], 20);
    wait_until("the settlements", || fleet.gates[0].log().matches("sold").count() >= 20);
    fleet.gates[0].kill();
    redis.kill();
    redis.resume();

    fleet.gates[1].resume();

    expect_frozen(&fleet.gates[1], &seller);
    fleet.gates[0].resume();
    fleet.expect_recovery();
}

#[test]
fn a_gate_that_is_gone_for_good_is_named_until_someone_vouches_for_it() {
    let redis = Redis::start();
    let mut fleet = Fleet::of_three(&redis);
    sell(&fleet.gates[2], 10);
    fleet.gates[0].expect_counts("1001", Counts::available(STOCK - 10).sold(10));
    let gone = ledger_says(&fleet.gates[2], "gate");
    fleet.gates.remove(2).kill();
    // A dead gate stops nobody while Redis remembers.
    sell(&fleet.gates[1], 2);

    redis.run("FLUSHALL");

    fleet.gates.iter().for_each(|gate| expect_frozen(gate, &gone));
    let status = fleet.gates[0].cli(&["status"]).succeeded().stdout;
    assert!(status.contains("frozen") && status.contains(&format!("stockgate vouch {gone}")), "{status}");
    assert!(fleet.gates[0].cli(&["vouch", "nobody"]).failed().text().contains("no gate named nobody"));
    fleet.gates[0].cli(&["vouch", &gone]).succeeded();
    fleet.gates.iter().for_each(|gate| sell(gate, 1));

    redis.run("FLUSHALL");
    fleet.expect_recovery();
}

#[test]
fn a_gate_that_returns_after_it_was_vouched_for_still_gives_its_sales_back() {
    let redis = Redis::start();
    let mut fleet = Fleet::at(&[redis.url(), redis.url()]);
    let seller = ledger_says(&fleet.gates[0], "gate");
    fleet.gates[1].stop();
    sell(&fleet.gates[0], 20);
    fleet.gates[0].stop();
    redis.run("FLUSHALL");
    fleet.gates[1].resume();
    expect_frozen(&fleet.gates[1], &seller);
    fleet.gates[1].cli(&["vouch", &seller]).succeeded();
    sell(&fleet.gates[1], 3);

    fleet.gates[0].resume();

    fleet.expect_recovery();
}

#[test]
fn wipes_under_a_crowd_never_oversell() {
    let redis = Redis::start();
    let fleet = Fleet::start(3, |shop, _| shared_sale(shop, 200, &redis.url()));
    let mut random = fastrand::Rng::with_seed(3);

    for _ in 0..4 {
        fleet.gates.iter().for_each(|gate| sell(gate, 1));
        let fatal_request = random.usize(4..15);
        std::thread::scope(|scope| {
            for (index, gate) in fleet.gates.iter().enumerate() {
                let redis = &redis;
                let click = move |request| {
                    if (index, request) == (0, fatal_request) {
                        redis.run("FLUSHALL");
                    }
                    buy(new_buyer())
                };
                scope.spawn(move || Crowd { requests: 15, connections: 4 }.send(gate, click));
            }
        });
    }

    fleet.expect_exact_sellout(200);
}

#[test]
fn a_gate_stops_selling_when_a_copy_of_it_starts() {
    let redis = Redis::start();
    let fleet = Fleet::at(&[redis.url()]);
    let mut copy = Gate::stopped(shared_sale(&fleet.shop, STOCK, &redis.url()));
    copy.resume();
    copy.stop();
    fs::copy(fleet.gates[0].path("state/gate.id"), copy.path("state/gate.id")).unwrap();

    copy.resume();

    wait_for_state(&fleet.gates[0], "unavailable");
    assert!(ledger_says(&fleet.gates[0], "why").contains("a copy of its state_dir"));
    sell(&copy, 1);
}
