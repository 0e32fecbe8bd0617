//! What a place and a poll cost.

use std::fs;
use std::time::Instant;

use rustix::process::Signal;
use stockgate::sale::queue::{Entrants, Lane};
use stockgate::store::Ledger;

use super::steps::*;
use crate::harness::*;

const POLLS: Crowd = Crowd { requests: 2000, connections: 8 };

fn entrant(number: usize) -> [u8; 12] {
    std::array::from_fn(|index| number.to_le_bytes()[index % 8])
}

/// Writes the places straight into a stopped gate's ledger, each from an address of its own.
fn fill(gate: &Gate, places: usize) {
    const AT_ONCE: usize = 12_800;
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let ledger = Ledger::open(&gate.path("state"), None).unwrap();
        for start in (0..places).step_by(AT_ONCE) {
            let some: Vec<_> = (start..places.min(start + AT_ONCE)).map(|n| (entrant(n), n.to_le_bytes())).collect();
            let append =
                |book: &_, now| Entrants { book, sale: "phones", lane: Lane::Public }.append(start, &some, now);
            ledger.update(append).await.unwrap();
        }
        ledger.close().await.unwrap();
    });
}

#[test]
fn a_place_costs_at_most_200_bytes() {
    // With fewer, the few megabytes that the allocator keeps for a while would count for too much.
    let places = 1_000_000;
    let shop = Shop::start();
    let config = queued_sale(&shop, 1).with(UPCOMING);
    let empty = Gate::start(&config);
    open(&empty, &config);
    wait_for_turn(&empty, &join(&empty, "ann"));
    let mut gate = Gate::stopped(&config);
    fill(&gate, places);
    gate.resume();
    let expect_small = |when| {
        let each = (gate.resident_bytes() - empty.resident_bytes()) / places;
        println!("{each} bytes for each of {places} places {when}");
        assert!(each <= 200, "{each} bytes {when}");
    };

    let last = hex::encode(entrant(places - 1));
    assert_eq!(place(&gate, &last)["joined"], places);
    expect_small("after start-up");
    open(&gate, &config);
    wait_until("the draw", || place(&gate, &last)["status"] != "entered");
    expect_small("after the draw");
    let mut downloads: Vec<_> = (0..2).map(|_| gate.begin(get(DRAW))).collect();
    downloads.iter_mut().for_each(|download| assert!(download.reply().body.len() > 24 * places));
    expect_small("with the draw published");
}

#[test]
fn a_poll_writes_nothing_to_disk() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1));
    let entrants = ["ann", "bob"].map(|buyer| join(&gate, buyer));
    wait_for_turn(&gate, &entrants[0]);
    // A join returns once all before it is on disk.
    join(&gate, "cy");
    let files = || ["ledger.db", "ledger.db-wal"].map(|name| fs::read(gate.path("state").join(name)).ok());
    let before = files();

    POLLS.send(&gate, |n| get(format!("{QUEUE}?entrant={}", entrants[n % 2]))).assert_only(&["200"]);

    assert!(before[0].is_some() && files() == before);
    assert_eq!(shop.requests().len(), 0);
}

#[test]
fn a_poll_asks_nothing_of_redis() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let gate = Gate::start(queued_sale(&shop, 1).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url())));
    wait_until("the queue", || gate.send(get(DRAW)).status == 200);
    let entrants = ["ann", "bob"].map(|buyer| join(&gate, buyer));
    wait_for_turn(&gate, &entrants[0]);

    let started = Instant::now();
    redis.run("CONFIG RESETSTAT");
    POLLS.send(&gate, |n| get(format!("{QUEUE}?entrant={}", entrants[n % 2]))).assert_only(&["200"]);
    let reads: u128 = redis.info("total_reads_processed").unwrap().parse().unwrap();

    // The gate follows the ledger ten times a second, whatever its visitors do.
    assert!(reads <= 20 + started.elapsed().as_millis() / 50, "{reads} reads in {:?}", started.elapsed());
    redis.signal(Signal::STOP);
    assert_eq!(place(&gate, &entrants[1])["position"], 1);
}
