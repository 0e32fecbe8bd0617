//! Mixed traffic for a long time, after which a gate's memory, descriptors and threads must be what they were.
//! `scripts/soak` runs it for long enough to judge memory. The few seconds of the usual run keep the traffic honest.

mod site;
mod traffic;
mod usage;

use std::thread;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use self::site::Site;
use self::traffic::Tally;
use self::usage::Usage;
use crate::harness::*;

const VISITORS_AT_ONCE: u64 = 6;
const LONGEST_ROUND: Duration = Duration::from_secs(20);
const SAMPLES_A_ROUND: u32 = 20;

#[test]
fn a_gates_footprint_stays_flat() {
    let length = Duration::from_secs(setting("SOAK_SECONDS", 5));
    let redis = Redis::start();
    let stores = [("file", String::new()), ("Redis", format!("redis = '{}'\nredis_timeout = '10s'", redis.url()))];
    thread::scope(|scope| {
        for (name, store) in &stores {
            scope.spawn(move || soak(name, &Site::start(store), length));
        }
    });
}

fn soak(name: &str, site: &Site, length: Duration) {
    let (end, tally, mut usage) = (Instant::now() + length, Tally::default(), Usage::default());
    let (round, is_over) = (LONGEST_ROUND.min(length / 2), CancellationToken::new());
    thread::scope(|scope| {
        // Whichever thread ends first, as by a panic, ends them all.
        let (tally, is_over, _ending) = (&tally, &is_over, is_over.drop_guard_ref());
        for seed in 0..VISITORS_AT_ONCE {
            scope.spawn(move || {
                let _ending = is_over.drop_guard_ref();
                traffic::keep_coming(site, seed, is_over, tally)
            });
        }
        while Instant::now() < end && !is_over.is_cancelled() {
            for _ in 0..SAMPLES_A_ROUND {
                thread::sleep(round / SAMPLES_A_ROUND);
                usage.sample(site.gate.process());
                site.scrape();
            }
            site.begin_next_round();
        }
    });
    let orders = &site.shop.sql("SELECT COUNT(*) FROM orders")[0][0];
    println!("The {name} gate, in {length:?}: {orders} orders in {} sales\n{tally}\n{usage}", site.round());
    assert!(!site.gate.log().contains("panicked"), "the {name} gate panicked");
    usage.assert_flat(name, length);
}
