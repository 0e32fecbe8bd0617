//! The rules of a sale and of its ledger. No I/O, and time is an argument.

mod book;
mod cart;
mod catalog;
mod lease;
mod order;
mod pairing;
pub mod party;
pub mod pass;
pub mod queue;
mod record;
pub mod records;
mod reply;
pub mod roster;
mod route;
pub mod rules;
mod schedule;
pub mod sifting;
mod steering;
mod transition;

pub use book::{Book, Counts};
pub use cart::CartReader;
pub use catalog::{Catalog, item_id};
pub use lease::Lease;
pub use order::{Line, Lines, OrderReader, Spelling, buyer_id};
pub use party::Party;
pub use record::{Cart, Entry, Id, ItemKey, Member, Record, Reservation, Stage, State, Stock};
pub use reply::{Extract, Judge, Place, Reply, ReplyMatcher, Test, Verdict};
pub use route::{Condition, RouteMatcher};
pub use schedule::{Phase, Schedule};
pub use steering::{Ban, BanKind, Switches};
pub use transition::{Bound, Counter, Move, Outcome, Transition, Write};

/// Milliseconds since 1970, UTC.
pub type Millis = i64;

pub fn millis(duration: std::time::Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// The most units of one item. It keeps every counter exact in Lua, and a supply within one atomic word.
pub const MAX_UNITS: u32 = 1_000_000_000;
