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
    flags: Arc<Flags>,
}

struct Flags {
    is_healthy: AtomicBool,
    is_closing: AtomicBool,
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
    flags: Arc<Flags>,
}

impl Commit {
    pub async fn wait(self) -> Result<(), Unavailable> {
        // The other requests that are ready on this thread get to join the same sync.
        tokio::task::yield_now().await;
        let writer = self.writer.0.clone();
        drop(self.writer);
        let Ok(written) = tokio::time::timeout(PATIENCE, self.done).await else {
            if self.flags.is_healthy.swap(false, Ordering::Relaxed) {
                tracing::error!("a write to the ledger file has taken {PATIENCE:?}; selling stops until it ends");
            }
            // Only the writer clears the alarm, and it may have finished just now.
            writer.unpark();
            return Err(Unavailable);
        };
        written.map_err(|_| Unavailable)
    }
}

impl Journal {
    pub fn start(file: LedgerFile) -> std::io::Result<Self> {
        let (queue, batches) = mpsc::channel();
        let flags = Arc::new(Flags { is_healthy: true.into(), is_closing: false.into() });
        let shared = flags.clone();
        let writer =
            thread::Builder::new().name("ledger".into()).spawn(move || write_batches(file, &batches, &shared))?;
        Ok(Self { queue, writer: Wake(writer.thread().clone()), flags })
    }

    pub fn is_healthy(&self) -> bool {
        self.flags.is_healthy.load(Ordering::Relaxed)
    }

    pub fn append(&self, changes: Vec<Change>) -> Commit {
        let (done, commit) = oneshot::channel();
        // If the thread is gone, `done` is dropped and the commit fails.
        let _ = self.queue.send((changes, done));
        Commit { done: commit, writer: self.writer.clone(), flags: self.flags.clone() }
    }

    /// Waits until everything is in the file itself, and none of it in SQLite's log.
    pub async fn close(&self) -> Result<(), Unavailable> {
        self.flags.is_closing.store(true, Ordering::Relaxed);
        self.append(Vec::new()).wait().await
    }
}

/// Changes that fail stay queued, in order, and are tried again until the disk takes them.
fn write_batches(mut file: LedgerFile, batches: &Receiver<Batch>, flags: &Flags) {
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
        let was_healthy = flags.is_healthy.swap(written.is_ok(), Ordering::Relaxed);
        match written {
            Ok(()) => {
                if !was_healthy {
                    tracing::info!("the ledger file can be written again; selling resumes");
                }
                if flags.is_closing.load(Ordering::Relaxed)
                    && let Err(error) = file.stand_alone()
                {
                    tracing::warn!(%error, "the last changes stay in ledger.db-wal; keep it with ledger.db");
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
