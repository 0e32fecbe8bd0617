//! A change to the ledger, as data: records with the versions expected, and counter moves with their bounds.
//! A store applies one whole or not at all, and knows no rules.

use std::net::IpAddr;
use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use smallvec::{SmallVec, smallvec};

use super::{Entry, Id, ItemKey, Millis, Record, State};

/// A sum that some rule puts a bound on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Counter(CompactString);

impl Counter {
    /// The total less every unit taken. Below zero it is `over`, which releases therefore pay off first.
    pub fn free(item: &ItemKey) -> Self {
        Self(format_compact!("f{item}"))
    }

    pub fn buyer(item: &ItemKey, buyer: &str) -> Self {
        Self(format_compact!("b{item}\t{buyer}"))
    }

    /// Units that an address leaves waiting in carts or in doubt.
    pub fn address(address: IpAddr) -> Self {
        Self(format_compact!("a{address}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a record adds to the counters.
pub(super) fn footprint(record: &Record) -> SmallVec<[(Counter, i64); 3]> {
    match record {
        Record::Stock(stock) => smallvec![(Counter::free(&stock.item), stock.total.into())],
        Record::Reservation(held) if held.state.takes_stock() => {
            let units = i64::from(held.units);
            let mut counters =
                smallvec![(Counter::free(&held.item), -units), (Counter::buyer(&held.item, &held.buyer), units)];
            if matches!(held.state, State::InCart | State::InDoubt) {
                SmallVec::push(&mut counters, (Counter::address(held.address), units));
            }
            counters
        }
        _ => SmallVec::new(),
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Transition {
    pub writes: Vec<Write>,
    pub moves: Vec<Move>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub id: Id,
    /// The version that the store must hold, or 0 for none.
    pub expected: u32,
    /// `None` deletes the record.
    pub entry: Option<Arc<Entry>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub counter: Counter,
    pub by: i64,
    pub bound: Option<Bound>,
}

/// A limit on a counter's value after the move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// At least zero.
    Stock,
    /// At most this.
    Buyer(i64),
    /// At most this.
    Address(i64),
}

impl Bound {
    pub fn range(self) -> (Option<i64>, Option<i64>) {
        match self {
            Self::Stock => (Some(0), None),
            Self::Buyer(most) | Self::Address(most) => (None, Some(most)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Now, or by an earlier try of the same transition.
    Applied,
    /// A record is not at the version expected.
    Conflict,
    /// The first bound that would be broken.
    Refused(Bound),
}

impl Transition {
    pub fn create(id: Id, record: Record, now: Millis) -> Self {
        Self::default().with(None, id, record, now)
    }

    pub fn change(old: &Entry, record: Record, now: Millis) -> Self {
        Self::default().with(Some(old), old.id.clone(), record, now)
    }

    /// Also replaces `old`, or creates the record.
    pub fn with(self, old: Option<&Entry>, id: Id, record: Record, now: Millis) -> Self {
        let version = old.map_or(0, |old| old.version) + 1;
        // A gate with a slow clock must not make a change look older than what it replaces.
        let changed = old.map_or(now, |old| now.max(old.changed));
        self.with_entry(old, Arc::new(Entry { id, version, changed, record }))
    }

    pub fn delete(old: &Entry) -> Self {
        Self::default().with_write(Some(old), old.id.clone(), None)
    }

    pub fn with_entry(self, old: Option<&Entry>, entry: Arc<Entry>) -> Self {
        self.with_write(old, entry.id.clone(), Some(entry))
    }

    fn with_write(mut self, old: Option<&Entry>, id: Id, entry: Option<Arc<Entry>>) -> Self {
        for (counter, amount) in entry.iter().flat_map(|entry| footprint(&entry.record)) {
            self.move_of(counter).by += amount;
        }
        for (counter, amount) in old.iter().flat_map(|old| footprint(&old.record)) {
            self.move_of(counter).by -= amount;
        }
        self.writes.push(Write { id, expected: old.map_or(0, |old| old.version), entry });
        self
    }

    /// Joins transitions that write different records and bound different counters.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(|mut all, part| {
            all.writes.extend(part.writes);
            all.moves.extend(part.moves);
            all
        })
    }

    /// The move of this counter, which is added if there is none.
    pub fn move_of(&mut self, counter: Counter) -> &mut Move {
        let index = self.moves.iter().position(|step| step.counter == counter).unwrap_or_else(|| {
            self.moves.push(Move { counter, by: 0, bound: None });
            self.moves.len() - 1
        });
        &mut self.moves[index]
    }
}
