//! Requests by outcome. Each thread counts in memory of its own.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::config::Code;

pub(super) const SHARDS: usize = 64;
const PASSED: [&str; 6] = ["ordinary", "callback", "purchase", "repeat", "cached", "lobby"];
const OUTCOMES: usize = PASSED.len() + Code::ALL.len();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestOutcome {
    Ordinary,
    Callback,
    /// Reserved, forwarded and answered by the shop.
    Purchase,
    /// Given an earlier click's answer.
    Repeat,
    Cached,
    /// Answered under `/_stockgate/`.
    Lobby,
    Refused(Code),
}

impl RequestOutcome {
    fn index(self) -> usize {
        match self {
            Self::Ordinary => 0,
            Self::Callback => 1,
            Self::Purchase => 2,
            Self::Repeat => 3,
            Self::Cached => 4,
            Self::Lobby => 5,
            Self::Refused(code) => PASSED.len() + code as usize,
        }
    }
}

#[repr(align(128))]
struct Shard([AtomicU64; OUTCOMES]);

pub struct RequestCounts(Box<[Shard]>);

impl Default for RequestCounts {
    fn default() -> Self {
        Self((0..SHARDS).map(|_| Shard(std::array::from_fn(|_| AtomicU64::new(0)))).collect())
    }
}

impl RequestCounts {
    /// Returns how many such outcomes this thread had counted before.
    pub fn count(&self, outcome: RequestOutcome) -> u64 {
        self.0[this_threads_shard()].0[outcome.index()].fetch_add(1, Ordering::Relaxed)
    }

    /// Every outcome's name and total.
    pub fn totals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let names = PASSED.into_iter().chain(Code::ALL.iter().map(|code| code.name()));
        names
            .enumerate()
            .map(|(index, name)| (name, self.0.iter().map(|shard| shard.0[index].load(Ordering::Relaxed)).sum()))
    }
}

pub(super) fn this_threads_shard() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
    SHARD.with(|shard| *shard)
}
