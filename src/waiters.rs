//! Counts those who wait for something, so that their number can be bounded and shown.

use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub struct Waiters(AtomicUsize);

/// Counted until it is dropped.
pub struct Waiter<'a> {
    waiters: &'a Waiters,
    pub ahead: usize,
}

impl Waiters {
    pub fn join(&self) -> Waiter<'_> {
        Waiter { waiters: self, ahead: self.0.fetch_add(1, Ordering::Relaxed) }
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.waiters.0.fetch_sub(1, Ordering::Relaxed);
    }
}
