//! Whole sales on real servers that are killed, paused, reloaded and cut off at random. `scripts/chaos` runs many.
//!
//! A seed fixes the servers, the faults and each shopper's dice. The machine decides how they interleave, so a seed
//! that failed may need several runs to fail again.

mod checks;
mod faults;
mod logbook;
mod plan;
mod shopper;
mod site;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use parking_lot::Mutex;

use self::logbook::{Logbook, Tally};
use self::plan::Plan;
use self::site::Site;
use crate::harness::*;

#[test]
fn sales_keep_the_promises_whatever_fails() {
    let (first, count) = (setting("CHAOS_FIRST", 0), setting("CHAOS_COUNT", 3));
    let (next, tally, failed) = (AtomicU64::new(first), Tally::default(), Mutex::new(Vec::new()));
    let seeds = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| at - first < count);
    thread::scope(|scope| {
        for _ in 0..setting("CHAOS_AT_ONCE", 3) {
            scope.spawn(|| {
                for seed in seeds() {
                    if !catch_unwind(AssertUnwindSafe(|| passes(seed, &tally))).unwrap_or(false) {
                        failed.lock().push(seed);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner();
    println!("\n{tally}\n{} of {count} sales passed", count - failed.len() as u64);
    assert!(
        failed.is_empty(),
        "these seeds failed: {failed:?}. Run one again with scripts/chaos --first SEED --sales 1"
    );
}

fn passes(seed: u64, tally: &Tally) -> bool {
    let (plan, logbook) = (Plan::new(seed), Logbook::new(tally));
    let site = Site::start(&plan);
    let verdict = catch_unwind(AssertUnwindSafe(|| {
        sell_through_faults(&site, &logbook);
        checks::close_the_sale(&site, &logbook);
    }));
    match &verdict {
        Ok(()) => println!("seed {seed}: ok"),
        Err(panic) => {
            let why = panic.downcast_ref::<String>().map_or("see the panic above", String::as_str);
            let kept = site.keep_logs(&format!("{why}\n\n{plan:#?}\n\n{logbook}"));
            println!("seed {seed}: FAILED: {why}\nseed {seed}: its logs are in {}", kept.display());
        }
    }
    verdict.is_ok()
}

/// Returns once every fault is mended and every shopper has left.
fn sell_through_faults(site: &Site, logbook: &Logbook) {
    // Records with no order in them release nothing, since a wrong query looks the same.
    wait_until("a first order", || shopper::buy_calmly(&site.door, plan::ITEMS[0]).as_deref() == Some("200"));
    thread::scope(|scope| {
        let blows = site.plan.blows.iter().map(|blow| scope.spawn(|| blow.strike(site, logbook)));
        let keep_coming = |&seed| scope.spawn(move || shopper::keep_coming(&site.door, seed, logbook));
        let threads: Vec<_> = blows.chain(site.plan.shoppers.iter().map(keep_coming)).collect();
        // The scope would put a message of its own in place of the thread's.
        threads.into_iter().for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
    });
}
