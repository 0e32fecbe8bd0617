//! What operators put in the ledger so that it reaches every gate: switches and bans.

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

use super::{Book, Entry, Id, Millis, Record, Transition};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Switches {
    /// Empty for the whole site.
    pub sale: CompactString,
    pub paused: bool,
    /// The percentage of sale requests to turn away.
    pub shed: u8,
    pub busy: bool,
}

impl Switches {
    pub const PREFIX: &str = "w";

    pub fn all(book: &Book) -> impl Iterator<Item = &Self> {
        book.starting_with(Self::PREFIX).filter_map(|entry| match &entry.record {
            Record::Switches(switches) => Some(switches),
            _ => None,
        })
    }

    pub fn change(book: &Book, sale: &str, change: impl Fn(&mut Self), now: Millis) -> Option<Transition> {
        let current = Self::all(book).find(|switches| switches.sale == sale).cloned();
        let mut switches = current.unwrap_or_else(|| Self { sale: sale.into(), ..Self::default() });
        change(&mut switches);
        book.put_transition(format_compact!("{}{sale}", Self::PREFIX), Record::Switches(switches), now)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ban {
    pub kind: BanKind,
    /// An address or network, or a buyer's id.
    pub target: CompactString,
    pub until: Millis,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BanKind {
    Address,
    Buyer,
}

impl Ban {
    pub const PREFIX: &str = "x";

    pub fn of(entry: &Entry) -> Option<&Self> {
        if let Record::Ban(ban) = &entry.record { Some(ban) } else { None }
    }

    pub fn in_force(book: &Book, now: Millis) -> impl Iterator<Item = &Self> {
        book.starting_with(Self::PREFIX).filter_map(|entry| Self::of(entry)).filter(move |ban| now < ban.until)
    }

    pub fn impose(&self, book: &Book, now: Millis) -> Option<Transition> {
        book.put_transition(Self::id(self.kind, &self.target), Record::Ban(self.clone()), now)
    }

    /// Ends it rather than deleting it, so that a gate with an older copy cannot bring it back.
    pub fn lift(book: &Book, kind: BanKind, target: &str, now: Millis) -> Option<Transition> {
        let ban = Self::of(book.get(&Self::id(kind, target))?).filter(|ban| now < ban.until)?;
        Self { until: now, ..ban.clone() }.impose(book, now)
    }

    fn id(kind: BanKind, target: &str) -> Id {
        format_compact!("{}{}{target}", Self::PREFIX, if kind == BanKind::Address { 'a' } else { 'b' })
    }
}
