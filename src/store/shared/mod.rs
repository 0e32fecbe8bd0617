//! The ledger shared through Redis. Redis puts transitions in order; each gate keeps a whole copy, in memory to answer
//! from and on disk to give back whatever Redis forgets.

mod driver;
mod link;
mod rejoin;
mod script;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use compact_str::CompactString;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{Ledger, Unavailable};
use crate::config;
use crate::sale::{Outcome, Transition};

/// Holds this gate's `Position`. Its presence says that the ledger was last in Redis.
pub(super) const NOTE: &str = "redis";

/// How this gate stands with the shared ledger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Away {
        why: String,
        is_unfit: bool,
    },
    /// Giving its records back, or letting the other gates take note of it.
    Joining,
    /// Redis may have lost sales that only these gates know of.
    Frozen {
        waiting_for: Vec<CompactString>,
    },
    Selling,
}

struct Request {
    transition: Transition,
    reply: oneshot::Sender<Outcome>,
}

impl Request {
    /// The driver's, for whose outcome nobody waits.
    fn own(transition: Transition) -> Self {
        Self { transition, reply: oneshot::channel().0 }
    }
}

pub(super) struct Shared {
    requests: mpsc::UnboundedSender<Request>,
    standing: Mutex<Standing>,
    is_selling: AtomicBool,
    /// The local copy follows Redis, so transitions made from it can be sent.
    is_following: AtomicBool,
}

pub(super) struct Inbox(mpsc::UnboundedReceiver<Request>);

impl Shared {
    /// The queue is as long as the purchases in flight, which the slots bound.
    pub fn new() -> (Self, Inbox) {
        let (requests, inbox) = mpsc::unbounded_channel();
        let (is_selling, is_following) = Default::default();
        (Self { requests, standing: Mutex::new(Standing::Joining), is_selling, is_following }, Inbox(inbox))
    }

    pub fn is_selling(&self) -> bool {
        self.is_selling.load(Ordering::Relaxed)
    }

    pub fn is_following(&self) -> bool {
        self.is_following.load(Ordering::Relaxed)
    }

    pub fn standing(&self) -> Standing {
        self.standing.lock().clone()
    }

    /// Returns once Redis has applied it and this gate has it on disk.
    pub async fn apply(&self, transition: Transition) -> Result<Outcome, Unavailable> {
        if !self.is_following() {
            return Err(Unavailable);
        }
        let (reply, answer) = oneshot::channel();
        self.requests.send(Request { transition, reply }).map_err(|_| Unavailable)?;
        answer.await.map_err(|_| Unavailable)
    }

    fn stand(&self, standing: Standing) {
        let mut current = self.standing.lock();
        if *current == standing {
            return;
        }
        self.is_selling.store(standing == Standing::Selling, Ordering::Relaxed);
        match &standing {
            Standing::Away { .. } if matches!(*current, Standing::Away { .. }) => {}
            Standing::Away { why, .. } => tracing::error!(why, "selling stops"),
            Standing::Frozen { waiting_for } => {
                tracing::warn!(?waiting_for, "selling is frozen until these gates have given their records back");
            }
            Standing::Selling => tracing::info!("the ledger in Redis is whole; selling"),
            Standing::Joining => {}
        }
        *current = standing;
    }
}

/// On a thread of its own, so that nothing else delays a batch.
pub(super) fn start(ledger: &Arc<Ledger>, settings: config::Redis, inbox: Inbox) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ledger = ledger.clone();
    std::thread::Builder::new().name("redis".into()).spawn(move || {
        if let Some(shared) = &ledger.shared {
            runtime.block_on(ledger.closed.run_until_cancelled(driver::run(&ledger, shared, settings, inbox)));
        }
    })?;
    Ok(())
}
