//! Who may have a click to repeat, in a form that the edge file can check: a Bloom filter of Cookie headers.

use std::sync::atomic::{AtomicU32, Ordering};

use http::header;

use crate::php::Head;

/// With a thousand winners, one loser in twenty is taken for one. `lua/edge.lua` has the same number.
const SLOTS: usize = 8192;

/// The same for a click and its repeats, since every cookie is part of a click's key.
#[derive(Clone, Copy)]
pub struct Sender(pub u32);

impl Sender {
    pub fn of(head: &Head) -> Self {
        Self(crc32fast::hash(head.header(&header::COOKIE)))
    }

    fn slots(self) -> [usize; 2] {
        [self.0, self.0 >> 16].map(|half| half as usize % SLOTS)
    }
}

/// Counts in place of bits, so that a sender can leave.
pub struct Senders(Box<[AtomicU32]>);

impl Default for Senders {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| AtomicU32::new(0)).collect())
    }
}

impl Senders {
    pub fn add(&self, sender: Sender) {
        for slot in sender.slots() {
            self.0[slot].fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn remove(&self, sender: Sender) {
        for slot in sender.slots() {
            self.0[slot].fetch_sub(1, Ordering::Relaxed);
        }
    }

    pub fn may_hold(&self, sender: Sender) -> bool {
        sender.slots().into_iter().all(|slot| is_used(&self.0[slot]))
    }

    /// A bit for each slot, lowest first.
    pub fn as_bits(&self) -> Vec<u8> {
        let byte = |slots: &[AtomicU32]| slots.iter().rev().fold(0, |byte, slot| byte << 1 | u8::from(is_used(slot)));
        self.0.chunks(8).map(byte).collect()
    }
}

fn is_used(slot: &AtomicU32) -> bool {
    slot.load(Ordering::Relaxed) > 0
}
