//! Stops forwarding for a while when every purchase ends in doubt, before a broken shop or a wrong `sold` matcher
//! drains the sale.

use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::time::Duration;

use super::Refusal;
use crate::config::{Code, Limits};
use crate::sale::{Millis, Verdict, millis};

#[derive(Default)]
pub struct Breaker {
    doubts_in_a_row: AtomicU32,
    paused_until: AtomicI64,
}

impl Breaker {
    pub fn check(&self, now: Millis) -> Result<(), Refusal> {
        match u64::try_from(self.paused_until.load(Ordering::Relaxed) - now) {
            Ok(left @ 1..) => Err(Refusal::from(Code::Paused).retry_after(Duration::from_millis(left))),
            _ => Ok(()),
        }
    }

    pub fn reset(&self) {
        self.doubts_in_a_row.store(0, Ordering::Relaxed);
        self.paused_until.store(0, Ordering::Relaxed);
    }

    /// The count survives the pause, so that one more doubt starts the next.
    pub fn observe(&self, verdict: Verdict, limits: &Limits, now: Millis) {
        if verdict != Verdict::Unknown {
            return self.doubts_in_a_row.store(0, Ordering::Relaxed);
        }
        let doubts = self.doubts_in_a_row.fetch_add(1, Ordering::Relaxed).saturating_add(1);
        if limits.doubts_in_a_row.is_some_and(|most| doubts >= most)
            && self.paused_until.swap(now + millis(limits.doubt_pause), Ordering::Relaxed) <= now
        {
            tracing::error!(
                doubts,
                pause = ?limits.doubt_pause,
                "selling is paused: purchases keep ending in doubt. Check the shop, and the route's `sold` and `refused`"
            );
        }
    }
}
