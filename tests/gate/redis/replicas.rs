//! The master changes, by hand or through Sentinel.

use rustix::process::Signal;

use super::access::{DOCUMENTED_LOGIN, LOCKED, documented_acl};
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
    let sentinel = Redis::start_sentinel(&master.port, "");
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
fn sentinel_fails_over_behind_tls_and_logins_of_its_own() {
    let certificates = Certificates::issue_for("IP:127.0.0.1");
    let [master_port, replica_port, sentinel_port] = [(); 3].map(|()| Port::claim());
    let start = |port, more: &str| {
        let redis = Redis::start_with(&format!("{LOCKED}{}{more}", certificates.for_redis(port)));
        redis.run(documented_acl("stockgate"));
        redis
    };
    let mut master = start(&master_port, "");
    let replica = start(&replica_port, &format!("replicaof 127.0.0.1 {}", master_port.number()));
    replica.wait_until_linked();
    let logins = "user default off\nsentinel auth-user shop tests\nsentinel auth-pass shop tests";
    let sentinel = Redis::start_sentinel(&master_port, &(certificates.for_redis(&sentinel_port) + logins));
    sentinel.run(documented_acl("finder"));
    let url = format!("rediss://finder:SECRET@{sentinel_port}");
    let settings = format!("redis_sentinel = 'shop'\n{}{DOCUMENTED_LOGIN}", certificates.for_gate());
    let fleet = Fleet::start(1, |shop, _| shared_sale(shop, STOCK, &url).with(&settings));

    fleet.in_mid_sale(|| master.kill());

    replica.wait_until_master();
    fleet.expect_recovery();
}

#[test]
fn a_master_is_unknown_only_if_no_sentinel_knows_it() {
    let ((master, _replica), shop) = (master_and_replica(), Shop::start());
    let (idle, sentinel) = (Redis::start_idle_sentinel(), Redis::start_sentinel(&master.port, ""));
    let both = format!("redis = ['{}', '{}']", idle.url(), sentinel.url());
    let named = |name| shared_sale(&shop, STOCK, &idle.url()).with(&format!("{both}\nredis_sentinel = '{name}'"));

    sell(&Gate::start(named("shop")), 1);
    assert!(Gate::stopped(named("other")).fail_to_start().contains("no Sentinel knows"));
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
