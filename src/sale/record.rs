//! What the ledger stores. Every counter is a sum over these records, so they are the whole truth.
//!
//! Their JSON is the stored format, in the ledger file and in Redis alike.

use std::fmt;
use std::net::IpAddr;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

use super::pass::Secrets;
use super::queue::{Admissions, Page};
use super::{Ban, Lease, Millis, Switches};

/// Its first letter tells the kind of record, so that each kind is one range of the book.
pub type Id = CompactString;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: Id,
    /// Starts at 1 and grows with every change.
    pub version: u32,
    pub changed: Millis,
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Stock(Stock),
    Reservation(Reservation),
    Member(Member),
    Switches(Switches),
    Ban(Ban),
    Lease(Lease),
    Secrets(Secrets),
    QueuePage(Page),
    Admissions(Admissions),
}

impl Entry {
    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut json = Vec::with_capacity(384);
        serde_json::to_writer(&mut json, self).map(|()| json)
    }

    /// Time comes first, because versions start again when a record is deleted and made anew.
    pub fn recency(&self) -> (Millis, u32) {
        (self.changed, self.version)
    }

    pub fn member(&self) -> Option<&Member> {
        if let Record::Member(member) = &self.record { Some(member) } else { None }
    }

    /// The sale that the record belongs to.
    pub fn sale(&self) -> Option<&str> {
        match &self.record {
            Record::Switches(Switches { sale, .. })
            | Record::Secrets(Secrets { sale, .. })
            | Record::QueuePage(Page { sale, .. })
            | Record::Admissions(Admissions { sale, .. }) => Some(sale),
            _ => self.item().map(|item| item.sale.as_str()),
        }
    }

    /// The item whose counts the record is part of.
    pub fn item(&self) -> Option<&ItemKey> {
        match &self.record {
            Record::Stock(Stock { item, .. }) | Record::Reservation(Reservation { item, .. }) => Some(item),
            _ => None,
        }
    }

    pub fn stock(&self) -> Option<&Stock> {
        match &self.record {
            Record::Stock(stock) if !stock.is_removed => Some(stock),
            _ => None,
        }
    }

    pub fn reservation(&self) -> Option<&Reservation> {
        if let Record::Reservation(reservation) = &self.record { Some(reservation) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ItemKey {
    pub sale: CompactString,
    pub id: CompactString,
}

impl fmt::Display for ItemKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.sale, self.id)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    pub item: ItemKey,
    pub total: u32,
    /// The part of the total that timed waves have added.
    pub from_waves: u32,
    /// When it went on sale. The shop's older orders are not this sale's.
    pub since: Millis,
    /// When it first did, if it has been taken out and put back since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_since: Option<Millis>,
    /// Taken out of the sale. The record stays, so that an older copy of the ledger cannot bring the item back.
    pub is_removed: bool,
}

impl Stock {
    pub const PREFIX: &str = "s";

    pub fn id(item: &ItemKey) -> Id {
        format_compact!("{}{item}", Self::PREFIX)
    }
}

/// A gate on the roster of a shared ledger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub gate: CompactString,
    pub run: u32,
    /// The store's history to which this gate last gave its records.
    pub epoch: CompactString,
    pub is_vouched_for: bool,
}

impl Member {
    pub const PREFIX: &str = "g";

    pub fn id(gate: &str) -> Id {
        format_compact!("{}{gate}", Self::PREFIX)
    }
}

/// Units of one item, for one buyer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub item: ItemKey,
    pub buyer: CompactString,
    pub units: u32,
    pub state: State,
    pub address: IpAddr,
    /// When it was reserved.
    pub at: Millis,
    /// The gate that forwards it.
    pub owner: CompactString,
    /// When a hold lapses, or a forward with no news becomes a doubt.
    pub deadline: Millis,
    /// The shop's id of the order, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<CompactString>,
    /// Set if it came through a cart or a checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cart: Option<Box<Cart>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cart {
    pub stage: Stage,
    /// Whose cart it is, as a pseudonym.
    pub holder: Option<CompactString>,
    /// When the hold lapses. Adding again never moves it.
    pub until: Millis,
    /// A pseudonym of the address that a guest gave, to find their order by.
    pub email: Option<CompactString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Made by an add, which writes no order. It keeps this stage, so that the add's late reply cannot sell it.
    Adding,
    /// Made by a checkout.
    Added,
    /// A checkout failed and may have left a payable order. The units stay with their buyer, for a retry.
    Failed,
    /// The retry has taken those units over, and its reservation stands for the order now.
    Retried,
}

impl Reservation {
    pub fn stage(&self) -> Option<Stage> {
        self.cart.as_ref().map(|cart| cart.stage)
    }

    /// Whether its buyer's next checkout can use it.
    pub fn is_hold(&self) -> bool {
        self.state == State::InCart || self.state == State::InDoubt && self.stage() == Some(Stage::Failed)
    }

    /// A failed checkout that left no known order may be tried again until its hold lapses, and for one `hold` at least.
    pub fn is_out_of_retries(&self, hold: Millis, now: Millis) -> bool {
        let until = self.cart.as_ref().map_or(0, |cart| cart.until).max(self.at + hold);
        self.state == State::InDoubt && self.order.is_none() && until < now
    }

    /// Whether the shop may be writing its order right now.
    pub fn is_being_ordered(&self) -> bool {
        self.state == State::Forwarded && self.stage() != Some(Stage::Adding)
    }

    /// The names under which its buyer's requests look for it.
    pub fn parties(&self) -> impl Iterator<Item = &CompactString> {
        let holder = self.cart.iter().flat_map(|cart| &cart.holder).filter(|holder| **holder != self.buyer);
        std::iter::once(&self.buyer).chain(holder)
    }

    pub const PREFIX: &str = "r";

    /// Sorts by time. `run` is random for each start of a gate, and `serial` counts within it.
    pub fn id(now: Millis, run: u32, serial: u32) -> Id {
        format_compact!("{}{now:011x}{run:08x}{:04x}", Self::PREFIX, serial & 0xffff)
    }

    pub fn is_of_run(id: &str, run: u32) -> bool {
        id.get(12..20).is_some_and(|digits| u32::from_str_radix(digits, 16) == Ok(run))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    InCart,
    Forwarded,
    InDoubt,
    Sold,
    /// No order was written.
    Released,
    /// An order was written, and the shop has since cancelled it.
    Cancelled,
}

impl State {
    pub fn takes_stock(self) -> bool {
        !matches!(self, Self::Released | Self::Cancelled)
    }

    pub fn is_unresolved(self) -> bool {
        matches!(self, Self::InCart | Self::Forwarded | Self::InDoubt)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InCart => "in_cart",
            Self::Forwarded => "forwarded",
            Self::InDoubt => "in_doubt",
            Self::Sold => "sold",
            Self::Released => "released",
            Self::Cancelled => "cancelled",
        }
    }
}
