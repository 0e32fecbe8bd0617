//! Writes changes to the ledger's file from one thread. Whatever queued up during a sync shares the next one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::oneshot;

use super::file::LedgerFile;
use super::{RETRY_PAUSE, Unavailable};
use crate::sale::{Entry, Id, Transition};

/// A disk that takes longer than this counts as failed.
const PATIENCE: Duration = Duration::from_secs(10);

pub enum Change {
    Put(Arc<Entry>),
    Remove(Id),
    Note(&'static str, String),
}

impl Change {
    pub fn of(transition: Transition) -> impl Iterator<Item = Self> {
        transition.writes.into_iter().map(|write| write.entry.map_or(Self::Remove(write.id), Self::Put))
    }
}

type Batch = (Vec<Change>, oneshot::Sender<()>);

pub struct Journal {
    queue: mpsc::Sender<Batch>,
    /// Dropped after the queue, so that the thread wakes to find it closed.
    writer: Wake,
    is_healthy: Arc<AtomicBool>,
}

/// Wakes the writing thread when it is dropped.
#[derive(Clone)]
struct Wake(Thread);

impl Drop for Wake {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

pub struct Commit {
    done: oneshot::Receiver<()>,
    writer: Wake,
}

impl Commit {
    pub async fn wait(self) -> Result<(), Unavailable> {
        // The other requests that are ready on this thread get to join the same sync.
        tokio::task::yield_now().await;
        drop(self.writer);
        tokio::time::timeout(PATIENCE, self.done).await.ok().and_then(Result::ok).ok_or(Unavailable)
    }
}

impl Journal {
    pub fn start(file: LedgerFile) -> std::io::Result<Self> {
        let (queue, batches) = mpsc::channel();
        let is_healthy = Arc::new(AtomicBool::new(true));
        let health = is_healthy.clone();
        let writer =
            thread::Builder::new().name("ledger".into()).spawn(move || write_batches(file, &batches, &health))?;
        Ok(Self { queue, writer: Wake(writer.thread().clone()), is_healthy })
    }

    pub fn is_healthy(&self) -> bool {
        self.is_healthy.load(Ordering::Relaxed)
    }

    pub fn append(&self, changes: Vec<Change>) -> Commit {
        let (done, commit) = oneshot::channel();
        // If the thread is gone, `done` is dropped and the commit fails.
        let _ = self.queue.send((changes, done));
        Commit { done: commit, writer: self.writer.clone() }
    }
}

/// Changes that fail stay queued, in order, and are tried again until the disk takes them.
fn write_batches(mut file: LedgerFile, batches: &Receiver<Batch>, is_healthy: &AtomicBool) {
    let mut unwritten = Vec::new();
    loop {
        if unwritten.is_empty() {
            thread::park()
        } else {
            thread::park_timeout(RETRY_PAUSE)
        }
        let mut waiting = Vec::new();
        let is_closed = loop {
            match batches.try_recv() {
                Ok((changes, done)) => {
                    unwritten.extend(changes);
                    waiting.push(done);
                }
                Err(end) => break end == TryRecvError::Disconnected,
            }
        };
        let written = if unwritten.is_empty() { Ok(()) } else { file.write(&unwritten) };
        let was_healthy = is_healthy.swap(written.is_ok(), Ordering::Relaxed);
        match written {
            Ok(()) => {
                if !was_healthy {
                    tracing::info!("the ledger file can be written again; selling resumes");
                }
                unwritten = Vec::new();
                for done in waiting {
                    let _ = done.send(());
                }
            }
            Err(error) if was_healthy => {
                tracing::error!(%error, "cannot write the ledger file; selling stops until it can")
            }
            Err(_) => {}
        }
        if is_closed {
            return;
        }
    }
}
