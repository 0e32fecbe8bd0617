//! Which transitions exist. Every change to stock or to a reservation is made here, for every store.

use super::{
    Book, Bound, Counter, Entry, Id, ItemKey, MAX_UNITS, Millis, Record, Reservation, State, Stock, Transition, Verdict,
};

/// A new reservation, with the limit on its buyer.
#[derive(Debug, Clone)]
pub struct Claim {
    pub id: Id,
    pub reservation: Reservation,
    pub max_per_buyer: Option<u32>,
}

/// Reserves all of a request's items, or none.
pub fn reserve(claims: &[Claim], unresolved_per_address: Option<u32>, now: Millis) -> Transition {
    let mut transition = Transition::default();
    // Bounds are checked in order, and a buyer at their limit should hear that first.
    for Claim { reservation, max_per_buyer, .. } in claims {
        let bound = max_per_buyer.map(|most| Bound::Buyer(most.into()));
        transition.move_of(Counter::buyer(&reservation.item, &reservation.buyer)).bound = bound;
    }
    for Claim { id, reservation, .. } in claims {
        transition = transition.with(None, id.clone(), Record::Reservation(reservation.clone()), now);
        transition.move_of(Counter::free(&reservation.item)).bound = Some(Bound::Stock);
    }
    if let (Some(cap), Some(claim)) = (unresolved_per_address, claims.first()) {
        // The address must be under its cap now; one request may take it past.
        let step = transition.move_of(Counter::address(claim.reservation.address));
        step.bound = Some(Bound::Address(i64::from(cap) - 1 + step.by));
    }
    transition
}

/// Records what became of a forward. Late news is never dropped: an order counts even if its unit was given away.
pub fn settle(entry: &Entry, verdict: Verdict, order: Option<&str>, now: Millis) -> Option<Transition> {
    let held = entry.reservation()?;
    let state = match (held.state, verdict) {
        (State::Forwarded | State::InDoubt | State::Released, Verdict::Sold) => State::Sold,
        (State::Forwarded | State::InDoubt, Verdict::Refused) => State::Released,
        (State::Forwarded, Verdict::Unknown) => State::InDoubt,
        _ => return None,
    };
    let order = order.map(Into::into).or_else(|| held.order.clone());
    Some(Transition::change(entry, Record::Reservation(Reservation { state, order, ..held.clone() }), now))
}

/// Undoes a reserve that may or may not have been applied, and was never forwarded. If it was not, a tombstone takes
/// its id, so that it cannot be applied late.
pub fn withdraw(book: &Book, claim: &Claim, now: Millis) -> Option<Transition> {
    match book.get(&claim.id) {
        Some(entry) => settle(entry, Verdict::Refused, None, now),
        None => {
            let tombstone = Reservation { state: State::Released, ..claim.reservation.clone() };
            Some(Transition::create(claim.id.clone(), Record::Reservation(tombstone), now))
        }
    }
}

/// Only a cart's hold returns to stock on a timer: PHP may have written an order for anything forwarded.
pub fn expire(entry: &Entry, now: Millis) -> Option<Transition> {
    let reservation = entry.reservation().filter(|reservation| reservation.deadline <= now)?;
    match reservation.state {
        State::InCart => move_to(entry, State::Released, now),
        State::Forwarded => move_to(entry, State::InDoubt, now),
        _ => None,
    }
}

/// The shop has cancelled the order.
pub fn cancel(entry: &Entry, now: Millis) -> Option<Transition> {
    matches!(entry.reservation()?.state, State::Sold | State::InDoubt).then(|| move_to(entry, State::Cancelled, now))?
}

/// Sets the total, not what is left, so that repeating it refills nothing.
pub fn set_total(book: &Book, item: &ItemKey, total: u32, now: Millis) -> Option<Transition> {
    restock(book, item, |stock| stock.total = total, now)
}

/// Sets what is on sale before any wave.
pub fn set_opening_stock(book: &Book, item: &ItemKey, units: u32, now: Millis) -> Option<Transition> {
    restock(book, item, |stock| stock.total = units.saturating_add(stock.from_waves).min(MAX_UNITS), now)
}

/// `due` is the sum of the waves whose time has come. Going by the sum, a wave is released once, however many gates
/// see it and even if its time is edited afterwards.
pub fn release_waves(book: &Book, item: &ItemKey, due: u32, now: Millis) -> Option<Transition> {
    let release = |stock: &mut Stock| {
        stock.total = stock.total.saturating_add(due.saturating_sub(stock.from_waves)).min(MAX_UNITS);
        stock.from_waves = stock.from_waves.max(due);
    };
    restock(book, item, release, now)
}

fn restock(book: &Book, item: &ItemKey, change: impl FnOnce(&mut Stock), now: Millis) -> Option<Transition> {
    let id = Stock::id(item);
    let current = book.get(&id).and_then(|entry| entry.stock()).cloned();
    let mut stock = current.unwrap_or_else(|| Stock { item: item.clone(), total: 0, from_waves: 0 });
    change(&mut stock);
    book.put_transition(id, Record::Stock(stock), now)
}

/// Released records and ended bans count for nothing, and a shop that refuses everyone would pile them up without end.
pub fn prune(entry: &Entry, now: Millis) -> Option<Transition> {
    /// Longer than any late reply or delayed reserve, which a released record is there to meet.
    const KEEP_RELEASED: Millis = 3_600_000;
    let spent_since = match &entry.record {
        Record::Reservation(reservation) if reservation.state == State::Released => entry.changed,
        Record::Ban(ban) => ban.until,
        _ => return None,
    };
    (spent_since + KEEP_RELEASED < now).then(|| Transition::delete(entry))
}

fn move_to(entry: &Entry, state: State, now: Millis) -> Option<Transition> {
    let reservation = Reservation { state, ..entry.reservation()?.clone() };
    Some(Transition::change(entry, Record::Reservation(reservation), now))
}
