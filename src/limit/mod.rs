//! Rate limits in a table that grows to a fixed size, so that invented keys cost little and nothing needs sweeping.
//!
//! Each key keeps one time, as in the generic cell rate algorithm: when its allowance will be full again.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;
use std::time::Duration;

use foldhash::quality::RandomState;
use parking_lot::Mutex;

use crate::config::Rate;

const WAYS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    full_at_nanos: u64,
}

/// Up to `WAYS` keys, with a lock of their own.
#[derive(Default)]
struct Bucket(Mutex<Vec<Slot>>);

pub struct Limiter {
    /// Made at first use: a gate that only turns losers away never needs it.
    buckets: OnceLock<Box<[Bucket]>>,
    bucket_count: usize,
    hasher: RandomState,
}

impl Limiter {
    pub fn new(max_keys: usize) -> Self {
        Self { buckets: OnceLock::new(), bucket_count: (max_keys / WAYS).max(1), hasher: RandomState::default() }
    }

    /// Counts one request, or says how long until one would pass.
    pub fn take(&self, key: impl Hash, rate: Rate, now: Duration) -> Result<(), Duration> {
        self.check(key, rate, now, true)
    }

    /// As `take`, without counting.
    pub fn peek(&self, key: impl Hash, rate: Rate, now: Duration) -> Result<(), Duration> {
        self.check(key, rate, now, false)
    }

    fn check(&self, key: impl Hash, rate: Rate, now: Duration, counts: bool) -> Result<(), Duration> {
        let nanos = |duration: Duration| u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        let (key, now, interval) = (self.hasher.hash_one(key), nanos(now), nanos(rate.interval));
        let buckets = self.buckets.get_or_init(|| (0..self.bucket_count).map(|_| Bucket::default()).collect());
        let mut slots = buckets[(key % buckets.len() as u64) as usize].0.lock();
        if slots.len() < WAYS && slots.iter().all(|slot| slot.key != key && slot.full_at_nanos > now) {
            slots.push(Slot::default());
        }
        // A newcomer displaces the least limited key, so a flood of keys does not free the one that hammers.
        let Some(slot) = slots.iter_mut().min_by_key(|slot| (slot.key != key, slot.full_at_nanos)) else {
            return Ok(());
        };
        let owed = if slot.key == key { slot.full_at_nanos.saturating_sub(now) } else { 0 };
        let allowed = interval.saturating_mul(u64::from(rate.burst.saturating_sub(1)));
        if owed > allowed {
            return Err(Duration::from_nanos(owed - allowed));
        }
        if counts {
            *slot = Slot { key, full_at_nanos: now.saturating_add(owed).saturating_add(interval) };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate { interval: Duration::from_secs(2), burst: 3 };

    #[test]
    fn allows_a_burst_and_then_one_for_each_interval() {
        let limiter = Limiter::new(100);
        let at = |seconds| limiter.take("bob", RATE, Duration::from_secs(seconds));
        assert_eq!([at(0), at(0), at(0)], [Ok(()); 3]);
        assert_eq!(at(1), Err(Duration::from_secs(1)));
        assert_eq!([at(2), at(2)], [Ok(()), Err(Duration::from_secs(2))]);
        assert_eq!(limiter.take("eve", RATE, Duration::from_secs(2)), Ok(()));
    }

    #[test]
    fn a_flood_of_keys_does_not_free_a_limited_one() {
        let limiter = Limiter::new(70);
        while limiter.take(0, RATE, Duration::ZERO).is_ok() {}
        for key in 1..100_000 {
            assert_eq!(limiter.take(key, RATE, Duration::ZERO), Ok(()));
        }
        assert!(limiter.take(0, RATE, Duration::ZERO).is_err());
    }
}
