//! Setting, changing or removing `redis` never starts a sale afresh.

use super::fleet::*;
use crate::harness::*;

#[test]
fn moving_to_redis_keeps_what_was_sold_and_to_whom() {
    let (redis, shop) = (Redis::start(), Shop::start());
    let mut first = Gate::start(Config::sale(&shop, STOCK));
    first.send(buy("ann")).assert_sold();
    sell(&first, 10);

    first.restart_with(shared_sale(&shop, STOCK, &redis.url()));
    wait_for_state(&first, "selling");
    let second = Gate::start(shared_sale(&shop, STOCK, &redis.url()));

    wait_for_state(&second, "selling");
    second.send(buy("ann")).assert_refused(409, "buyer_limit");
    Fleet { gates: vec![first, second], shop }.expect_recovery();
}

#[test]
fn moving_to_another_redis_waits_for_every_gate() {
    let (old, new) = (Redis::start(), Redis::start());
    let mut fleet = Fleet::at(&[old.url(), old.url()]);
    let moved = shared_sale(&fleet.shop, STOCK, &new.url());

    fleet.gates[0].restart_with(&moved);
    wait_for_state(&fleet.gates[0], "frozen");
    sell(&fleet.gates[1], 10);
    fleet.gates[1].restart_with(&moved);

    fleet.expect_recovery();
}

#[test]
fn removing_redis_takes_an_explicit_step_and_keeps_every_gates_sales() {
    let redis = Redis::start();
    let mut fleet = Fleet::at(&[redis.url(), redis.url()]);
    sell(&fleet.gates[1], 10);
    fleet.gates.remove(1).stop();
    let (gate, alone) = (&mut fleet.gates[0], Config::sale(&fleet.shop, STOCK));
    gate.expect_counts("1001", Counts::available(STOCK - 10).sold(10));
    gate.stop();
    gate.configure(&alone);

    assert!(gate.fail_to_start().contains("leave_redis"));
    gate.launch(&mut gate.command(&["run", "--set", "leave_redis=true"]));
    sell(gate, 5);
    gate.restart_with(&alone);
    assert_eq!(ledger_says(gate, "store"), "embedded");
    sell(gate, 5);

    // Redis still holds the ledger as it was ten sales ago.
    gate.restart_with(shared_sale(&fleet.shop, STOCK, &redis.url()));
    fleet.expect_recovery();
}
