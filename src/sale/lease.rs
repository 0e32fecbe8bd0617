//! A buyer's lease: while one gate checks their cart out, no other gate changes it.

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

use super::{Book, Entry, Id, Millis, Record, Transition};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Names one taking of it.
    pub token: Id,
    pub until: Millis,
}

impl Lease {
    const PREFIX: &str = "l";

    /// Takes all of the parties' leases. `None` while another request has any.
    pub fn take(&self, book: &Book, parties: &[CompactString], now: Millis) -> Option<Transition> {
        let current = |party: &CompactString| book.get(&Self::id(party)).map(|entry| &**entry);
        let is_taken = |party| current(party).and_then(Self::of).is_some_and(|other| now < other.until);
        let take = |transition: Transition, party| {
            transition.with(current(party), Self::id(party), Record::Lease(self.clone()), now)
        };
        (!parties.iter().any(is_taken)).then(|| parties.iter().fold(Transition::default(), take))
    }

    pub fn give_back(&self, book: &Book, parties: &[CompactString]) -> Option<Transition> {
        let held = parties.iter().filter_map(|party| book.get(&Self::id(party)));
        Transition::all(held.filter(|entry| Self::of(entry) == Some(self)).map(|entry| Transition::delete(entry)))
    }

    fn of(entry: &Entry) -> Option<&Self> {
        if let Record::Lease(lease) = &entry.record { Some(lease) } else { None }
    }

    fn id(party: &str) -> Id {
        format_compact!("{}{party}", Self::PREFIX)
    }
}
