//! Redis or the way to it fails, and Redis remembers everything.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::fleet::*;
use crate::harness::*;

#[track_caller]
fn expect_only_purchases_to_fail(gate: &Gate) {
    let asked = Instant::now();
    gate.send(buy(new_buyer())).assert_refused(503, "store_unavailable");
    assert!(asked.elapsed() < Duration::from_secs(1), "refused after {:?}", asked.elapsed());
    println!("refused after {:?}", asked.elapsed());
    gate.send(get("/index.php")).assert_ok();
    assert_eq!(gate.admin().send(get("/livez")).status, 200);
    assert_eq!(gate.admin().send(get("/readyz")).status, 503);
    assert_eq!(ledger_says(gate, "state"), "unavailable");
}

#[test]
fn while_redis_is_down_only_purchases_fail() {
    let mut redis = Redis::start_with("appendonly yes");
    let fleet = Fleet::of_three(&redis);

    fleet.in_mid_sale(|| redis.kill());

    fleet.gates.iter().for_each(expect_only_purchases_to_fail);
    redis.resume();
    fleet.expect_recovery();
}

#[test]
fn a_gate_starts_while_redis_is_down() {
    let mut redis = Redis::start();
    redis.kill();
    let shop = Shop::start();

    let gate = Gate::start(shared_sale(&shop, STOCK, &redis.url()));

    expect_only_purchases_to_fail(&gate);
    redis.resume();
    Fleet { gates: vec![gate], shop }.expect_recovery();
}

#[test]
fn a_stall_stops_purchases_within_a_second_and_strands_nothing() {
    let redis = Redis::start();
    let fleet = Fleet::start(3, |shop, _| shared_sale(shop, STOCK, &redis.url()).without("redis_timeout"));

    fleet.in_mid_sale(|| {
        redis.signal(Signal::STOP);
        fleet.gates.iter().for_each(expect_only_purchases_to_fail);
    });

    redis.signal(Signal::CONT);
    fleet.expect_recovery();
}

/// States of a TCP socket, as `/proc/net/tcp` writes them.
const OPEN: &str = "01";
const CLOSED_BY_PEER: &str = "08";

fn wait_for_socket_to(shop: &Shop, state: &str) {
    let Endpoint::Tcp(fpm) = shop.fastcgi() else { panic!("the shop has no port") };
    let listing = format!(":{:04X} {state} ", fpm.port());
    wait_until("the gate's socket", || fs::read_to_string("/proc/net/tcp").unwrap().contains(&listing));
}

/// Ann's purchase, which has connected to FPM and waits for Redis until `meanwhile` is over.
fn buy_with_a_slow_reserve(meanwhile: impl FnOnce(&mut Shop)) -> (Reply, Fleet, Redis) {
    let redis = Redis::start();
    let mut fleet = Fleet::start(1, |shop, _| shared_sale(shop, 1, &redis.url()).with("redis_timeout = '20s'"));
    redis.signal(Signal::STOP);
    let mut click = fleet.gates[0].begin(buy("ann"));
    wait_for_socket_to(&fleet.shop, OPEN);
    meanwhile(&mut fleet.shop);
    redis.signal(Signal::CONT);
    (click.reply(), fleet, redis)
}

#[test]
fn a_reserve_that_outlasts_the_patience_of_fpm_still_buys() {
    let (reply, fleet, _redis) = buy_with_a_slow_reserve(|shop| wait_for_socket_to(shop, CLOSED_BY_PEER));

    reply.assert_sold();
    fleet.expect_exact_sellout(1);
}

#[test]
fn a_shop_that_stops_during_a_reserve_costs_no_unit() {
    let (reply, fleet, _redis) = buy_with_a_slow_reserve(Shop::stop);

    reply.assert_refused(502, "shop_unreachable");
    fleet.gates[0].expect_counts("1001", Counts::available(1));
}

#[test]
fn an_emptied_script_cache_goes_unnoticed() {
    let redis = Redis::start();
    let fleet = Fleet::of_three(&redis);

    fleet.in_mid_sale(|| redis.run("SCRIPT FLUSH"));

    fleet.expect_recovery();
    assert!(fleet.gates.iter().all(|gate| !gate.log().contains("selling stops")));
}

#[test]
fn a_reserve_whose_reply_is_lost_is_taken_back() {
    let redis = Redis::start();
    let relay = Relay::to(&redis.port);
    let fleet = Fleet::at(&[relayed(&relay), redis.url()]);
    sell(&fleet.gates[1], 5);

    relay.lose_reply_to(r#""buyer":"ann""#);
    fleet.gates[0].send(buy("ann")).assert_refused(503, "store_unavailable");

    fleet.gates[0].expect_log("it was never sent");
    assert!(fields(&redis, "r:r").values().any(|record| record.contains("ann") && record.contains(r#""version":2"#)));
    fleet.gates[1].expect_counts("1001", Counts::available(STOCK - 5).sold(5));
    wait_for_state(&fleet.gates[0], "selling");
    fleet.gates[0].send(buy("ann")).assert_sold();
    fleet.expect_recovery();
}

#[test]
fn a_reserve_that_arrives_after_it_was_given_up_takes_nothing() {
    let redis = Redis::start();
    let relay = Relay::to(&redis.port);
    let fleet = Fleet::at(&[relayed(&relay), redis.url()]);
    sell(&fleet.gates[1], 5);

    relay.delay_request_with(r#""buyer":"ann""#);
    fleet.gates[0].send(buy("ann")).assert_refused(503, "store_unavailable");
    fleet.gates[0].expect_log("it was never sent");
    relay.deliver_delayed();

    fleet.expect_recovery();
}

#[test]
fn a_release_whose_reply_is_lost_returns_its_unit_once() {
    let redis = Redis::start();
    let relay = Relay::to(&redis.port);
    let fleet = Fleet::at(&[relayed(&relay), redis.url()]);
    sell(&fleet.gates[1], 5);

    relay.lose_reply_to(r#""state":"released""#);
    fleet.gates[0].send(buy_with("ann", "shop=refuse")).assert_ok();

    wait_until("the release", || !relay.is_trap_set());
    fleet.expect_recovery();
}

#[test]
fn a_gate_that_has_not_heard_of_a_sales_items_sells_nothing() {
    let (shop, mut redis) = (Shop::start(), Redis::start());
    let config = shared_sale(&shop, 1, &redis.url()).without("sale.stock");
    let first = Gate::start(&config);
    wait_for_state(&first, "selling");
    assert_eq!(first.status()["alarms"][0]["code"], "no_items");
    first.cli(&["stock", "set", "--sale", "phones", "1001", "1"]).succeeded();
    redis.kill();

    let newcomer = Gate::start(&config);

    newcomer.send(buy("ann")).assert_refused(503, "store_unavailable");
    newcomer.send(get("/echo.php")).assert_ok();
    assert!(shop.orders().is_empty());
}
