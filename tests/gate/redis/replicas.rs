//! The master changes, by hand or through Sentinel.

use rustix::process::Signal;

use super::fleet::*;
use crate::harness::*;

fn master_and_replica() -> (Redis, Redis) {
    let (master, replica) = (Redis::start(), Redis::start());
    replica.follow(&master);
    (master, replica)
}

#[test]
fn gates_leave_a_demoted_master_for_the_next_address() {
    let (master, replica) = master_and_replica();
    let both = format!("redis = ['{}', '{}']", master.url(), replica.url());
    let fleet = Fleet::start(3, |shop, _| shared_sale(shop, STOCK, &master.url()).with(&both));

    fleet.in_mid_sale(|| {
        replica.run("REPLICAOF NO ONE");
        master.follow(&replica);
    });

    fleet.expect_recovery();
}

#[test]
fn sentinel_fails_over_to_a_replica_that_missed_the_sales() {
    let (mut master, replica) = master_and_replica();
    let sentinel = Redis::start_sentinel(&master);
    let dead_sentinel = Port::claim();
    let sentinels = format!("redis = ['redis://{dead_sentinel}', '{}']\nredis_sentinel = 'shop'", sentinel.url());
    let fleet = Fleet::start(3, |shop, _| shared_sale(shop, STOCK, &sentinel.url()).with(&sentinels));
    replica.signal(Signal::STOP);
    master.run("CLIENT KILL TYPE replica");

    fleet.in_mid_sale(|| master.kill());
    replica.signal(Signal::CONT);

    assert!(fields(&replica, "r:r").is_empty(), "the replica did not lag");
    replica.wait_until_master();
    fleet.expect_recovery();
}

#[test]
fn of_two_masters_only_one_sells() {
    let (old, new) = master_and_replica();
    let ways = [(); 2].map(|()| Relay::to(&old.port));
    let fleet = Fleet::at(&[relayed(&ways[0]), relayed(&ways[1])]);
    let [first, second] = [&fleet.gates[0], &fleet.gates[1]];
    let expect_frozen = |gate: &Gate| {
        wait_for_state(gate, "frozen");
        gate.send(buy(new_buyer())).assert_refused(503, "store_unavailable");
    };
    new.run("REPLICAOF NO ONE");

    ways[0].lead_to(&new.port);
    expect_frozen(first);
    sell(second, 10);

    // They change places. Each master now has a signature from the gate that is at the other.
    ways.iter().for_each(Relay::cut);
    fleet.gates.iter().for_each(|gate| wait_for_state(gate, "unavailable"));
    ways[1].lead_to(&new.port);
    sell(second, 10);
    ways[0].lead_to(&old.port);
    expect_frozen(first);

    ways[0].lead_to(&new.port);
    fleet.expect_recovery();
}
