//! The ledger: applies the transitions that `sale::rules` makes, and keeps them.

mod applied;
mod file;
mod journal;
mod lease;
mod reserve;
mod sales_feed;
mod shared;
mod shelf;
mod upkeep;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use lease::Leased;
pub use reserve::{Denied, Receipt, Ticket};
pub use shared::Standing;
pub use shelf::{Shelf, Supply};

use self::journal::{Change, Commit, Journal};
use self::sales_feed::SalesFeed;
use self::shared::Shared;
use crate::hints::{Hint, Hints};
use crate::sale::{Book, Entry, ItemKey, Millis, Outcome, Record, State, Transition};
use crate::{clock, config};

const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The change may or may not have been applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unavailable;

pub struct Ledger {
    memory: Mutex<Memory>,
    /// Of everyone who has a hold.
    holders: Hints,
    journal: Journal,
    shared: Option<Shared>,
    /// The config's stock is in the ledger.
    is_stocked: AtomicBool,
    /// Why it cannot be.
    misfit: Mutex<Option<String>>,
    closed: CancellationToken,
    leases: TaskTracker,
    /// This gate, across restarts.
    gate: CompactString,
    /// This start of it.
    run: u32,
    serial: AtomicU32,
    items_changed: Notify,
    steering_changed: Notify,
}

#[derive(Default)]
struct Memory {
    book: Book,
    shelves: HashMap<ItemKey, Arc<Shelf>>,
    sold: SalesFeed,
    /// What this gate remembers for itself, outside the ledger proper.
    notes: HashMap<String, String>,
}

impl Ledger {
    pub fn open(state_dir: &Path, redis: Option<&config::Redis>) -> anyhow::Result<Arc<Self>> {
        let mut memory = Memory::default();
        let (file, gate) = file::LedgerFile::open(state_dir)?;
        file.load(|entry| drop(memory.book.put(Arc::new(entry))), &mut memory.notes)?;
        let sold = memory.book.reservations().filter(|(_, reservation)| reservation.state == State::Sold);
        sold.for_each(|(entry, _)| memory.sold.push(entry.id.clone()));
        let holders = Hints::default();
        for (entry, _) in memory.book.reservations() {
            holder_hints(&holders, entry).for_each(|hint| holders.add(hint));
        }
        let (shared, inbox) = redis.map(|_| Shared::new()).unzip();
        let ledger = Arc::new(Self {
            shared,
            holders,
            is_stocked: AtomicBool::new(false),
            misfit: Mutex::default(),
            closed: CancellationToken::new(),
            leases: TaskTracker::new(),
            memory: Mutex::new(memory),
            journal: Journal::start(file)?,
            gate,
            run: getrandom::u32()?,
            serial: AtomicU32::new(0),
            items_changed: Notify::new(),
            steering_changed: Notify::new(),
        });
        if let Some((settings, inbox)) = redis.zip(inbox) {
            shared::start(&ledger, settings.clone(), inbox)?;
        }
        Ok(ledger)
    }

    /// Lets go of Redis, and waits until everything is on disk.
    pub async fn close(&self) -> Result<(), Unavailable> {
        self.closed.cancel();
        self.journal.close().await
    }

    pub fn gate(&self) -> &str {
        &self.gate
    }

    /// Whether a reserve could succeed now. A read of local memory.
    pub fn is_selling(&self) -> bool {
        self.is_whole() && self.is_stocked.load(Ordering::Relaxed)
    }

    /// Whether the ledger can be written, and nothing that belongs in it is missing.
    pub fn is_whole(&self) -> bool {
        self.journal.is_healthy() && self.shared.as_ref().is_none_or(Shared::is_selling)
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    pub fn standing(&self) -> Standing {
        match self.shared.as_ref().map_or(Standing::Selling, Shared::standing) {
            _ if !self.journal.is_healthy() => {
                Standing::Away { why: "the ledger file cannot be written".into(), is_unfit: false }
            }
            Standing::Selling if !self.is_selling() => {
                self.misfit.lock().clone().map_or(Standing::Joining, |why| Standing::Away { why, is_unfit: true })
            }
            standing => standing,
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Book) -> T) -> T {
        read(&self.memory.lock().book)
    }

    /// False, without a lock, for nearly everyone who has no hold.
    pub fn may_have_holds(&self, party: &str) -> bool {
        self.holders.may_have(self.holders.of(party))
    }

    pub fn shelf(&self, item: &ItemKey) -> Arc<Shelf> {
        let Memory { book, shelves, .. } = &mut *self.memory.lock();
        shelves.entry(item.clone()).or_insert_with(|| Arc::new(Shelf::new(book.counts(item)))).clone()
    }

    /// Or every item that was ever on sale would keep its own.
    pub fn drop_unused_shelves(&self) {
        self.memory.lock().shelves.retain(|_, shelf| Arc::strong_count(shelf) > 1);
    }

    /// Resolves when an item has been added or removed since the last call. For one listener.
    pub async fn items_changed(&self) {
        self.items_changed.notified().await;
    }

    /// Resolves when a switch, a ban or a sale's secrets have changed since the last call. For one listener.
    pub async fn steering_changed(&self) {
        self.steering_changed.notified().await;
    }

    /// Up to `most` records that became sold after the cursor, the next cursor, and whether there are more. A cursor
    /// from an earlier run starts over.
    pub fn sold_since(&self, cursor: &str, most: usize) -> (Vec<Arc<Entry>>, String, bool) {
        let run = format!("{:08x}-", self.run);
        let memory = self.memory.lock();
        let start = cursor.strip_prefix(&run).and_then(|index| index.parse().ok()).unwrap_or(0);
        let (ids, next, has_more) = memory.sold.since(start, most);
        (ids.filter_map(|id| memory.book.get(id).cloned()).collect(), format!("{run}{next}"), has_more)
    }

    /// Applies what the rule makes of the ledger, asking it again if someone else got there first. Returns once that
    /// is on disk. `None` means that the rule had nothing to do.
    pub async fn update(
        &self,
        rule: impl Fn(&Book, Millis) -> Option<Transition>,
    ) -> Result<Option<Outcome>, Unavailable> {
        loop {
            // A copy that has fallen behind could wrongly show that there is nothing to do.
            if self.shared.as_ref().is_some_and(|shared| !shared.is_following()) {
                return Err(Unavailable);
            }
            let Some(transition) = self.read(|book| rule(book, clock::now())) else { return Ok(None) };
            match self.apply(transition).await? {
                Outcome::Conflict => tokio::task::yield_now().await,
                outcome => return Ok(Some(outcome)),
            }
        }
    }

    /// Returns once this gate has all that the other gates have written so far.
    pub async fn catch_up(&self) -> Result<(), Unavailable> {
        self.apply(Transition::default()).await.map(drop)
    }

    /// As `update`, for news that must not be lost: waits out any failure of the store.
    pub async fn insist(&self, rule: impl Fn(&Book, Millis) -> Option<Transition>) {
        while self.update(&rule).await.is_err() {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Applies the transition whole or not at all. Safe to repeat.
    pub async fn apply(&self, transition: Transition) -> Result<Outcome, Unavailable> {
        if let Some(shared) = &self.shared {
            return shared.apply(transition).await;
        }
        let commit = {
            let mut memory = self.memory.lock();
            match memory.book.check(&transition) {
                Outcome::Applied => {}
                refused => return Ok(refused),
            }
            self.record(&mut memory, Change::of(transition).collect())
        };
        commit.wait().await.map(|()| Outcome::Applied)
    }

    /// Makes the changes in memory and queues them for the disk. The lock keeps both in the same order.
    fn record(&self, memory: &mut Memory, changes: Vec<Change>) -> Commit {
        let mut touched = Vec::new();
        for change in &changes {
            match change {
                Change::Put(entry) => {
                    let old = memory.book.put(entry.clone());
                    holder_hints(&self.holders, entry).for_each(|hint| self.holders.add(hint));
                    old.iter()
                        .flat_map(|old| holder_hints(&self.holders, old))
                        .for_each(|hint| self.holders.remove(hint));
                    let is_sold =
                        |entry: &Arc<Entry>| entry.reservation().is_some_and(|held| held.state == State::Sold);
                    match entry.record {
                        Record::Stock(_)
                            if old.as_ref().and_then(|old| old.stock()).is_some() != entry.stock().is_some() =>
                        {
                            self.items_changed.notify_one()
                        }
                        Record::Switches(_) | Record::Ban(_) | Record::Secrets(_) => self.steering_changed.notify_one(),
                        _ if is_sold(entry) && !old.as_ref().is_some_and(is_sold) => memory.sold.push(entry.id.clone()),
                        _ => {}
                    }
                    touched.push(entry.clone());
                }
                Change::Remove(id) => {
                    let Some(old) = memory.book.remove(id) else { continue };
                    holder_hints(&self.holders, &old).for_each(|hint| self.holders.remove(hint));
                    match old.record {
                        Record::Reservation(ref held) if matches!(held.state, State::Sold | State::Cancelled) => {
                            memory.sold.note_removal(|id| memory.book.get(id).is_some())
                        }
                        Record::Stock(_) => self.items_changed.notify_one(),
                        Record::Switches(_) | Record::Secrets(_) => self.steering_changed.notify_one(),
                        _ => {}
                    }
                    touched.push(old);
                }
                Change::Note(key, value) => drop(memory.notes.insert((*key).into(), value.clone())),
            }
        }
        for item in touched.iter().filter_map(|entry| entry.item()) {
            if let Some(shelf) = memory.shelves.get(item) {
                shelf.publish(memory.book.counts(item));
            }
        }
        self.journal.append(changes)
    }

    fn note(&self, key: &str) -> Option<String> {
        self.memory.lock().notes.get(key).filter(|note| !note.is_empty()).cloned()
    }

    async fn write_note(&self, key: &'static str, value: String) -> Result<(), Unavailable> {
        let commit = self.record(&mut self.memory.lock(), vec![Change::Note(key, value)]);
        commit.wait().await
    }
}

fn holder_hints(hints: &Hints, entry: &Entry) -> impl Iterator<Item = Hint> {
    let parties = entry.reservation().filter(|held| held.is_hold()).into_iter().flat_map(|held| held.parties());
    parties.map(|party| hints.of(party.as_str()))
}
