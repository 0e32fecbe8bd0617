//! Whole sales, run from a seed on the real rules of `stockgate::sale`. The gates' I/O, the store and the shop are models.
//!
//!     SIM_FIRST=5000 SIM_COUNT=20000 cargo test --test simulation promises
//!
//! A run of one seed also prints all that happens in it.
//!
//! `checks.rs` has the promises, and each limit on them.

mod cases;
mod checks;
mod faults;
mod gate;
mod purchase;
mod scenario;
mod scheduler;
mod shop;
mod store;
mod upkeep;
mod world;

use checks::Promise;
use scenario::Planted;
use world::simulate;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn the_promises_hold() {
    let (first, count) = (setting("SIM_FIRST", 0), setting("SIM_COUNT", 300));
    let (mut failures, mut orders) = (Vec::new(), 0);
    for seed in first..first + count {
        match std::panic::catch_unwind(|| simulate(seed, None, count == 1)) {
            Ok(Ok(written)) => orders += written.len(),
            Ok(Err(broken)) => failures.push(format!("SIM_FIRST={seed} SIM_COUNT=1: {broken}")),
            Err(_) => failures.push(format!("SIM_FIRST={seed} SIM_COUNT=1: a panic")),
        }
    }
    println!("{count} sales, {orders} orders");
    let shown = failures[..failures.len().min(20)].join("\n");
    assert!(failures.is_empty(), "{} of {count} seeds failed:\n{shown}", failures.len());
    assert!(count < 100 || orders as u64 > count, "the sales hardly sold, so they prove little");
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..10 {
        assert_eq!(simulate(seed, None, false), simulate(seed, None, false), "seed {seed}");
    }
}

fn assert_caught(planted: Planted, promise: Promise) {
    let is_caught = |seed| {
        simulate(seed, Some(planted), false).is_err_and(|broken| broken.promise == promise)
            && simulate(seed, None, false).is_ok()
    };
    assert!((0..5000).any(is_caught), "{planted:?} never broke {promise:?}");
}

#[test]
fn releasing_on_a_500_is_caught() {
    assert_caught(Planted::ReleaseOn500, Promise::NeverOversell);
}

#[test]
fn forwarding_before_the_commit_is_caught() {
    assert_caught(Planted::ForwardBeforeCommit, Promise::NeverOversell);
}

#[test]
fn ignoring_a_rollback_is_caught() {
    assert_caught(Planted::IgnoreRollback, Promise::NeverOversell);
}

#[test]
fn skipping_the_buyers_limit_is_caught() {
    assert_caught(Planted::SkipBuyerLimit, Promise::BuyerLimit);
}

#[test]
fn sending_again_after_a_timeout_is_caught() {
    assert_caught(Planted::ResendOnTimeout, Promise::SendOnce);
}

#[test]
fn a_hold_that_never_lapses_is_caught() {
    assert_caught(Planted::NeverExpire, Promise::NeverStrand);
}
