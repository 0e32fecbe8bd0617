//! Says without a lock that a key is certainly not in some table, which is all that a loser needs to know.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU16, Ordering};

use foldhash::fast::RandomState;

const SLOTS: usize = 1 << 16;

/// How many of the table's keys have each hash.
pub struct Hints {
    counts: Box<[AtomicU16]>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
pub struct Hint(usize);

impl Default for Hints {
    fn default() -> Self {
        Self { counts: (0..SLOTS).map(|_| AtomicU16::new(0)).collect(), hasher: RandomState::default() }
    }
}

impl Hints {
    pub fn of(&self, key: impl Hash) -> Hint {
        Hint(self.hasher.hash_one(key) as usize % SLOTS)
    }

    pub fn add(&self, hint: Hint) {
        self.counts[hint.0].fetch_add(1, Ordering::Relaxed);
    }

    pub fn remove(&self, hint: Hint) {
        self.counts[hint.0].fetch_sub(1, Ordering::Relaxed);
    }

    pub fn may_have(&self, hint: Hint) -> bool {
        self.counts[hint.0].load(Ordering::Relaxed) > 0
    }
}
