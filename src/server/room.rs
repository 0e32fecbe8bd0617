//! What all connections share: their number, and the memory for requests and replies that are not small.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each connection may always hold this much of a request, and of a reply.
const SMALL: usize = 16 * 1024;
/// The rest of a longer request waits in the kernel, or goes to disk.
const MOST_OF_A_REQUEST: usize = 256 * 1024;
const MOST_OF_A_REPLY: usize = 128 * 1024;
/// Buffers grow by doubling, and a body is copied once.
const MEMORY_PER_BYTE: usize = 3;

pub struct Room {
    seats: Arc<Semaphore>,
    waiting: AtomicUsize,
    memory: usize,
    memory_taken: AtomicUsize,
}

/// One connection's share. Written only from that connection's task.
pub struct Seat {
    room: Arc<Room>,
    for_request: AtomicUsize,
    for_reply: AtomicUsize,
    _permit: OwnedSemaphorePermit,
}

impl Room {
    pub fn new(connections: usize, memory: usize) -> Arc<Self> {
        let (waiting, memory_taken) = Default::default();
        Arc::new(Self { seats: Arc::new(Semaphore::new(connections)), waiting, memory, memory_taken })
    }

    pub async fn seat(self: &Arc<Self>) -> Option<Seat> {
        let permit = match self.seats.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => {
                self.waiting.fetch_add(1, Relaxed);
                let permit = self.seats.clone().acquire_owned().await;
                self.waiting.fetch_sub(1, Relaxed);
                permit.ok()?
            }
        };
        Some(Seat { room: self.clone(), for_request: 0.into(), for_reply: 0.into(), _permit: permit })
    }
}

impl Seat {
    pub fn fits_request(&self, bytes: u64) -> bool {
        bytes <= SMALL as u64 || {
            let held = bytes.min(MOST_OF_A_REQUEST as u64) as usize;
            self.grow(&self.for_request, held, self.room.memory)
        }
    }

    /// How much of a reply to buffer at once. One can always go in small pieces, so replies leave half to requests.
    pub fn reply_buffer(&self, wanted: usize) -> usize {
        let fits = wanted > SMALL && self.grow(&self.for_reply, wanted.min(MOST_OF_A_REPLY), self.room.memory / 2);
        if fits { wanted.min(MOST_OF_A_REPLY) } else { SMALL }
    }

    /// Whether others need this connection's place, or the buffers that it has grown.
    pub fn is_wanted(&self) -> bool {
        let Room { waiting, memory, memory_taken, .. } = &*self.room;
        waiting.load(Relaxed) > 0 || self.has_grown() && memory_taken.load(Relaxed) > memory / 3 * 2
    }

    pub fn has_grown(&self) -> bool {
        self.taken() > 0
    }

    /// For when the buffers have been freed.
    pub fn shrink(&self) {
        if self.has_grown() {
            self.room.memory_taken.fetch_sub(self.taken(), Relaxed);
            self.for_request.store(0, Relaxed);
            self.for_reply.store(0, Relaxed);
        }
    }

    fn taken(&self) -> usize {
        self.for_request.load(Relaxed) + self.for_reply.load(Relaxed)
    }

    fn grow(&self, share: &AtomicUsize, bytes: usize, ceiling: usize) -> bool {
        let Some(more @ 1..) = memory_for(bytes).checked_sub(share.load(Relaxed)) else { return true };
        let within = |taken: usize| Some(taken + more).filter(|taken| *taken <= ceiling);
        let has_room = self.room.memory_taken.fetch_update(Relaxed, Relaxed, within).is_ok();
        if has_room {
            share.fetch_add(more, Relaxed);
        }
        has_room
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.shrink();
    }
}

pub fn memory_for(bytes: usize) -> usize {
    bytes.saturating_sub(SMALL) * MEMORY_PER_BYTE
}
