//! Recovering from a store that forgets. The ledger lists the gates that use it. When the store begins a new history
//! (an epoch), nobody sells until each of them has given back its own copy and signed for that epoch.

use std::sync::Arc;

use compact_str::CompactString;

use super::{Book, Entry, Member, Millis, Record, State, Transition};

pub fn members(book: &Book) -> impl Iterator<Item = &Member> {
    book.starting_with(Member::PREFIX).filter_map(|entry| entry.member())
}

/// The gates that selling waits for.
pub fn missing(book: &Book, epoch: &str) -> Vec<CompactString> {
    members(book)
        .filter(|member| !member.is_vouched_for && member.epoch != epoch)
        .map(|member| member.gate.clone())
        .collect()
}

/// Says that the store has everything this gate knows.
pub fn sign(book: &Book, gate: &str, run: u32, epoch: &str, now: Millis) -> Option<Transition> {
    let member = Member { gate: gate.into(), run, epoch: epoch.into(), is_vouched_for: false };
    book.put_transition(Member::id(gate), Record::Member(member), now)
}

/// Whether another process has signed under this gate's name. One signature cannot answer for two sets of records.
pub fn is_usurped(book: &Book, gate: &str, run: u32, epoch: &str) -> bool {
    members(book).any(|member| member.gate == gate && member.epoch == epoch && member.run != run)
}

/// Stops waiting for a gate that is gone. If it does come back, it signs again and its records still count.
pub fn vouch(book: &Book, gate: &str, now: Millis) -> Option<Transition> {
    let member = Member { is_vouched_for: true, ..book.get(&Member::id(gate))?.member()?.clone() };
    book.put_transition(Member::id(gate), Record::Member(member), now)
}

/// Gives the store a gate's copy of a record, if that is the later news. No bound applies: it has already happened.
pub fn replay(ours: &Arc<Entry>, theirs: Option<&Arc<Entry>>) -> Option<Transition> {
    let Some(theirs) = theirs else { return Some(Transition::default().with_entry(None, ours.clone())) };
    let state = |entry: &Entry| entry.reservation().map(|reservation| reservation.state);
    let knows_of_order = |entry| matches!(state(entry), Some(State::Sold | State::Cancelled));
    // Versions can fork while a gate is vouched for. An order that anyone saw beats any guess that there was none.
    let rank = |entry| (knows_of_order(entry), Entry::recency(entry));
    if rank(ours) <= rank(theirs) {
        return None;
    }
    let (version, changed) = (ours.version.max(theirs.version + 1), ours.changed.max(theirs.changed));
    let entry = Entry { version, changed, ..Entry::clone(ours) };
    Some(Transition::default().with_entry(Some(theirs), Arc::new(entry)))
}
