//! A crowd at several gates buys exactly the stock, and only its winners cost Redis anything.

use std::thread;
use std::time::{Duration, Instant};

use super::fleet::*;
use crate::harness::*;

/// Ten polls, and a look at the eviction policy every five seconds.
const IDLE_TRIPS_A_SECOND: f64 = 10.2;

/// Every buyer tries every gate at once. Returns the wins, and the round trips beyond the gates' fixed rate.
fn storm(fleet: &Fleet, redis: &Redis, first_buyer: usize, buyers: usize) -> (usize, f64) {
    let stat = |name| redis.info(name).unwrap().parse::<f64>().unwrap();
    let (reads, cpu) = (|| stat("total_reads_processed"), || stat("used_cpu_sys") + stat("used_cpu_user"));
    let (cpu_before, started, before) = (cpu(), Instant::now(), reads());
    let wins = thread::scope(|scope| {
        let visit = |gate: &Gate| {
            let tally = Crowd { requests: buyers, connections: 12 }.send(gate, |buyer| buy(first_buyer + buyer));
            tally.assert_only(&["200", "sold_out", "all_held", "buyer_limit"]);
            tally.count("200")
        };
        let crowds: Vec<_> = fleet.gates.iter().map(|gate| scope.spawn(move || visit(gate))).collect();
        crowds.into_iter().map(|crowd| crowd.join().unwrap()).sum()
    });
    let (trips, seconds) = (reads() - before, started.elapsed().as_secs_f64());
    let (requests, cpu) = (buyers * fleet.gates.len(), cpu() - cpu_before);
    let bytes: u64 = redis.query(&format!("MEMORY USAGE {LEDGER_KEY} SAMPLES 0"));
    println!("{requests} requests, {wins} wins, {seconds:.1} s. Redis: {trips} trips, {cpu:.3} s CPU, {bytes} bytes");
    (wins, trips - IDLE_TRIPS_A_SECOND * seconds * fleet.gates.len() as f64)
}

#[test]
fn three_gates_sell_1000_units_to_200_000_requests_and_losers_cost_redis_nothing() {
    let redis = Redis::start();
    let fleet = Fleet::start(3, |shop, _| shared_sale(shop, 1000, &redis.url()));

    let (wins, trips) = storm(&fleet, &redis, 0, 6_667);
    assert_eq!(wins, 1000);
    assert!(trips <= 3.0 * 1000.0, "{trips} round trips for the units");
    fleet.gates.iter().for_each(|gate| gate.expect_counts("1001", Counts::available(0).sold(1000)));

    let (wins, trips) = storm(&fleet, &redis, 6_667, 66_667);
    assert_eq!(wins, 0);
    // The margin is for the test's own questions to Redis.
    assert!(trips <= 15.0, "{trips} round trips for the losers");
    assert_eq!((fleet.shop.orders().len(), fleet.shop.distinct_buyers()), (1000, 1000));
    assert_eq!(fleet.shop.requests().len(), 1000);
}

#[test]
fn a_unit_that_comes_back_wakes_the_line_of_another_gate() {
    let redis = Redis::start();
    let fleet = Fleet::start(2, |shop, _| shared_sale(shop, 5, &redis.url()).with("sale.max_per_buyer = 5"));
    let mut waits = Vec::new();
    for round in 0..5 {
        let hold = fleet.shop.hold("php");
        let all_that_is_left = format!("num={}&stall=php&shop=refuse", 5 - round);
        let mut refused = fleet.gates[0].begin(buy_with(new_buyer(), &all_that_is_left));
        fleet.gates[1].expect_counts("1001", Counts::available(0).held(5 - round).sold(round));
        let mut runner_up = fleet.gates[1].begin(buy(new_buyer()));
        wait_until("a line", || fleet.gates[1].status()["sales"]["phones"]["items"]["1001"]["waiting"] == 1);

        hold.release();
        refused.reply().assert_ok();
        let returned = Instant::now();
        runner_up.reply().assert_sold();
        waits.push(returned.elapsed());
        fleet.gates[0].expect_counts("1001", Counts::available(4 - round).sold(round + 1));
    }

    println!("runners-up were served after {waits:?}");
    // The best of five, because each also includes a sync and a PHP request on a machine that may be busy.
    assert!(waits.iter().any(|wait| *wait < Duration::from_millis(250)), "{waits:?}");
    assert_eq!(fleet.shop.orders().len(), 5);
}
