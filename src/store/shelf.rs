//! What is left of an item, readable without a lock: this is all that a losing request asks of the ledger.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::clock;
use crate::sale::{Counts, Millis};

const MAX_FORWARDED: u32 = u32::MAX >> 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Supply {
    pub available: u32,
    /// Units that the shop is deciding on right now.
    pub forwarded: u32,
    pub any_in_cart: bool,
}

impl Supply {
    pub fn any_held(self) -> bool {
        self.forwarded > 0 || self.any_in_cart
    }
}

#[derive(Debug, Default)]
pub struct Shelf {
    /// One word, so that a unit moving between two counts is never seen in neither.
    packed: AtomicU64,
    /// Units sold or in doubt, and when that number last grew.
    taken: AtomicI64,
    last_taken: AtomicI64,
    changed: Notify,
}

impl Shelf {
    pub(super) fn new(counts: Counts) -> Self {
        let shelf = Self { taken: taken(counts).into(), ..Self::default() };
        shelf.publish(counts);
        shelf
    }

    pub fn supply(&self) -> Supply {
        let packed = self.packed.load(Ordering::Acquire);
        Supply { available: (packed >> 32) as u32, forwarded: packed as u32 >> 1, any_in_cart: packed & 1 == 1 }
    }

    /// When a purchase last took a unit, at any gate.
    pub fn last_taken(&self) -> Millis {
        self.last_taken.load(Ordering::Relaxed)
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub fn wake(&self) {
        self.changed.notify_waiters();
    }

    pub(super) fn publish(&self, counts: Counts) {
        if self.taken.swap(taken(counts), Ordering::Relaxed) < taken(counts) {
            self.last_taken.store(clock::now(), Ordering::Relaxed);
        }
        let available = counts.available().clamp(0, u32::MAX.into()) as u64;
        let forwarded = counts.forwarded.clamp(0, MAX_FORWARDED.into()) as u64;
        self.packed.store(available << 32 | forwarded << 1 | u64::from(counts.in_cart > 0), Ordering::Release);
        self.wake();
    }
}

fn taken(counts: Counts) -> i64 {
    counts.sold + counts.in_doubt
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::sale::ItemKey;
    use crate::store::Ledger;

    #[test]
    fn only_a_shelf_that_nobody_holds_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path(), None).unwrap();
        let shelf = |id: &str| ledger.shelf(&ItemKey { sale: "phones".into(), id: id.into() });
        let (held, unused) = (shelf("1001"), Arc::downgrade(&shelf("1002")));

        ledger.drop_unused_shelves();

        assert!(Arc::ptr_eq(&held, &shelf("1001")) && unused.upgrade().is_none());
    }
}
