//! Logins, TLS, prefixes, and servers that a gate refuses.

use super::fleet::*;
use crate::harness::*;

/// Lines of `redis.conf` that let in only the tests, their replicas, and the users that they add.
pub const LOCKED: &str = "user default off\nmasteruser tests\nmasterauth tests\n";
pub const DOCUMENTED_LOGIN: &str = "redis_username = 'stockgate'\nredis_password = 'PASSWORD'";

/// The command in the manual, so that the manual cannot go stale.
pub fn documented_acl(user: &str) -> &'static str {
    let mut manual = include_str!("../../../docs/many-gates.md").lines();
    manual.find(|line| line.starts_with(&format!("ACL SETUSER {user} "))).unwrap()
}

fn start_with_acl_user() -> (Redis, Fleet) {
    let redis = Redis::start_with(LOCKED);
    redis.run(documented_acl("stockgate"));
    let fleet = Fleet::start(1, |shop, _| shared_sale(shop, STOCK, &redis.url()).with(DOCUMENTED_LOGIN));
    (redis, fleet)
}

#[test]
fn a_password_comes_from_the_url_or_a_file_and_is_never_shown() {
    let redis = Redis::start_with("user default on >sesame ~* +@all");
    let shop = Shop::start();
    let with_url = |password| shared_sale(&shop, STOCK, &format!("redis://:{password}@{}", redis.port));
    let complaint = Gate::stopped(with_url("barley")).fail_to_start();
    assert!(complaint.contains("turns this gate away") && !complaint.contains("barley"), "{complaint}");
    assert!(Gate::stopped(shared_sale(&shop, STOCK, &redis.url())).fail_to_start().contains("turns this gate away"));

    let mut by_file = Gate::stopped(shared_sale(&shop, STOCK, &redis.url()).with("redis_password_file = 'password'"));
    by_file.write("password", "sesame\n");
    by_file.resume();
    let fleet = Fleet { gates: vec![by_file, Gate::start(with_url("sesame"))], shop };

    fleet.expect_recovery();
    assert!(fleet.gates.iter().all(|gate| !format!("{}{}", gate.log(), gate.status()).contains("sesame")));
}

#[test]
fn the_documented_acl_is_enough_to_sell_and_to_recover() {
    let (redis, fleet) = start_with_acl_user();

    fleet.in_mid_sale(|| {
        redis.run("SCRIPT FLUSH");
        redis.run("FLUSHALL");
    });

    fleet.expect_recovery();
}

#[test]
fn a_forbidden_write_leaves_no_half_of_a_purchase() {
    let (redis, fleet) = start_with_acl_user();

    for command in ["hset", "hdel"] {
        sell(&fleet.gates[0], 1);
        redis.run(&format!("ACL SETUSER stockgate -{command}"));
        fleet.gates[0].send(buy(new_buyer())).assert_refused(503, "store_unavailable");
        redis.run(documented_acl("stockgate"));
    }

    fleet.expect_recovery();
}

#[test]
fn tls_checks_the_server_and_shows_a_client_certificate() {
    let [ours, strangers] = [(); 2].map(|()| Certificates::issue_for("IP:127.0.0.1"));
    let port = Port::claim();
    let _redis = Redis::start_with(&ours.for_redis(&port));
    let config = |shop: &Shop| shared_sale(shop, STOCK, &format!("rediss://{port}")).with(&ours.for_gate());

    let fleet = Fleet::start(1, |shop, _| config(shop));
    let distrustful = Gate::start(config(&fleet.shop).with(&strangers.trust()));

    wait_until("a complaint", || ledger_says(&distrustful, "why").contains("certificate"));
    distrustful.send(buy("ann")).assert_refused(503, "store_unavailable");
    fleet.expect_exact_sellout(STOCK);
}

#[test]
fn shops_with_different_prefixes_share_nothing() {
    let redis = Redis::start();
    let start = |prefix: &str, stock| {
        Fleet::start(1, |shop, _| shared_sale(shop, stock, &redis.url()).with(&format!("redis_prefix = '{prefix}'")))
    };
    let (north, south) = (start("north", 3), start("south", 5));

    north.gates[0].send(buy("ann")).assert_sold();
    south.gates[0].send(buy("ann")).assert_sold();

    north.expect_exact_sellout(3);
    south.expect_exact_sellout(5);
    let mut keys: Vec<String> = redis.query("KEYS *");
    keys.sort();
    assert_eq!(keys, ["stockgate:{north}:ledger", "stockgate:{south}:ledger"]);
}

#[test]
fn a_redis_that_may_evict_the_ledger_is_refused() {
    let redis = Redis::start_with("maxmemory-policy volatile-lru");
    let fleet = Fleet::at(&[redis.url()]);
    sell(&fleet.gates[0], 5);

    redis.run("CONFIG SET maxmemory-policy allkeys-lru");

    assert!(Gate::stopped(shared_sale(&fleet.shop, STOCK, &redis.url())).fail_to_start().contains("allkeys-lru"));
    wait_until("the running gate to notice", || ledger_says(&fleet.gates[0], "why").contains("may evict"));
    fleet.gates[0].send(buy("ann")).assert_refused(503, "store_unavailable");
    redis.run("CONFIG SET maxmemory-policy noeviction");
    fleet.expect_recovery();
}

/// While the setting is 1, Redis answers every write with the error.
fn refuse_writes(setting: &str, error: &str) {
    let redis = Redis::start();
    let fleet = Fleet::at(&[redis.url()]);
    let gate = &fleet.gates[0];

    fleet.in_mid_sale(|| redis.run(&format!("CONFIG SET {setting} 1")));

    let refusals = || redis.info(&format!("errorstat_{error}"))?.strip_prefix("count=")?.parse::<u32>().ok();
    wait_until("the gate to try several times", || refusals() > Some(4));
    gate.send(buy("ann")).assert_refused(503, "store_unavailable");
    assert!(ledger_says(gate, "state") == "unavailable" && gate.log().matches("selling stops").count() == 1);
    redis.run(&format!("CONFIG SET {setting} 0"));
    fleet.expect_recovery();
}

#[test]
fn a_full_redis_stops_purchases_and_strands_nothing() {
    refuse_writes("maxmemory", "OOM");
}

#[test]
fn a_redis_that_lacks_its_replicas_stops_purchases_and_strands_nothing() {
    refuse_writes("min-replicas-to-write", "NOREPLICAS");
}

#[test]
fn a_ledger_of_another_format_is_refused_and_left_alone() {
    let (redis, shop) = (Redis::start(), Shop::start());
    redis.run(&format!("HSET {LEDGER_KEY} format 2"));

    let complaint = Gate::stopped(shared_sale(&shop, STOCK, &redis.url())).fail_to_start();

    assert!(complaint.contains("format 2"), "{complaint}");
    assert_eq!(fields(&redis, "").len(), 1);
}
