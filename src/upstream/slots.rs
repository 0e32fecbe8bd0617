//! A server's PHP workers, shared so that callbacks, winners and browsing cannot starve each other.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::waiters::Waiters;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Callback,
    Winner,
    Browse,
}

pub struct Slot {
    _permit: OwnedSemaphorePermit,
}

pub struct Slots {
    total: usize,
    has_shares: bool,
    own: [Arc<Semaphore>; 3],
    common: Arc<Semaphore>,
    waiting: [Waiters; 3],
}

impl Slots {
    pub fn new(total: usize, has_shares: bool) -> Self {
        let share = |divisor: usize| (total / divisor).max(1);
        let own = match total {
            _ if !has_shares => [0, 0, 0],
            0 | 1 => [0, 0, 0],
            2 => [1, 0, 0],
            _ => [share(8), share(4), share(4)],
        };
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        let common = semaphore(total - own.iter().sum::<usize>());
        Self { total, has_shares, own: own.map(semaphore), common, waiting: Default::default() }
    }

    /// Waits its turn, or returns `None` if the class's queue is full. The lines bound the winners' queue.
    pub async fn take(&self, class: Class, max_queue: usize) -> Option<Slot> {
        let (own, common) = (&self.own[class as usize], &self.common);
        if let Ok(permit) = own.clone().try_acquire_owned().or_else(|_| common.clone().try_acquire_owned()) {
            return Some(Slot { _permit: permit });
        }
        let waiter = self.waiting[class as usize].join();
        if class != Class::Winner && waiter.ahead >= max_queue {
            return None;
        }
        let permit = tokio::select! {
            biased;
            permit = own.clone().acquire_owned() => permit,
            permit = common.clone().acquire_owned() => permit,
        };
        Some(Slot { _permit: permit.ok()? })
    }

    pub fn is_shaped_like(&self, other: &Self) -> bool {
        (self.total, self.has_shares) == (other.total, other.has_shares)
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn in_use(&self) -> usize {
        self.total - self.own.iter().chain([&self.common]).map(|pool| pool.available_permits()).sum::<usize>()
    }

    pub fn free_for(&self, class: Class) -> usize {
        self.own[class as usize].available_permits() + self.common.available_permits()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.iter().map(Waiters::count).sum()
    }
}
