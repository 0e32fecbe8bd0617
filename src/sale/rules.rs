//! Which transitions exist. They are made here, or from these by `records`, for every store.

use std::sync::Arc;

use compact_str::CompactString;

use super::party::is_pseudonym;
use super::{
    Book, Bound, Counter, Entry, Id, ItemKey, MAX_UNITS, Millis, Party, Record, Reservation, Stage, State, Stock,
    Transition, Verdict,
};

/// A new reservation, with the limit on its buyer.
#[derive(Debug, Clone)]
pub struct Claim {
    pub id: Id,
    pub reservation: Reservation,
    pub max_per_buyer: Option<u32>,
    /// Holds whose units it takes over.
    pub replaces: Vec<Arc<Entry>>,
}

impl Claim {
    /// Makes a checkout's claim out of the buyer's holds, as far as they go.
    pub fn take_over(&mut self, holds: &[(&Arc<Entry>, &Reservation)]) {
        let (claimed, mut failed_units) = (&mut self.reservation, 0);
        let Some(cart) = &mut claimed.cart else { return };
        for (entry, held) in holds.iter().filter(|(_, held)| held.item == claimed.item) {
            self.replaces.push(Arc::clone(entry));
            cart.until = cart.until.max(held.cart.as_ref().map_or(0, |cart| cart.until));
            if held.state == State::InDoubt {
                (cart.stage, failed_units) = (Stage::Failed, failed_units + held.units);
                claimed.order = held.order.clone();
                claimed.at = claimed.at.min(held.at);
            }
        }
        // The order that a failed checkout left can be paid as it stands, whatever is in the cart now.
        claimed.units = claimed.units.max(failed_units);
    }
}

/// Reserves all of a request's items, or none.
pub fn reserve(claims: &[Claim], unresolved_per_address: Option<u32>, now: Millis) -> Transition {
    let mut transition = Transition::default();
    // Bounds are checked in order, and a buyer at their limit should hear that first.
    for Claim { reservation, max_per_buyer, .. } in claims {
        let bound = max_per_buyer.map(|most| Bound::Buyer(most.into()));
        transition.move_of(Counter::buyer(&reservation.item, &reservation.buyer)).bound = bound;
    }
    let mut takes_more = false;
    for Claim { id, reservation, replaces, .. } in claims {
        transition = transition.with(None, id.clone(), Record::Reservation(reservation.clone()), now);
        for (old, held) in replaces.iter().filter_map(|old| Some((old, old.reservation()?))) {
            let mut merged = Reservation { state: State::Released, order: None, ..held.clone() };
            if let Some(cart) = merged.cart.as_mut().filter(|cart| cart.stage == Stage::Failed) {
                cart.stage = Stage::Retried;
            }
            transition = transition.with(Some(old), old.id.clone(), Record::Reservation(merged), now);
        }
        let free = transition.move_of(Counter::free(&reservation.item));
        free.bound = Some(Bound::Stock);
        takes_more |= free.by < 0;
    }
    if let (Some(cap), Some(claim), true) = (unresolved_per_address, claims.first(), takes_more) {
        // The address must be under its cap now; one request may take it past.
        let step = transition.move_of(Counter::address(claim.reservation.address));
        step.bound = Some(Bound::Address(i64::from(cap) - 1 + step.by));
    }
    transition
}

/// What the shop's reply said.
#[derive(Debug, Clone)]
pub struct News {
    pub verdict: Verdict,
    pub order: Option<CompactString>,
    /// The session that the reply began.
    pub holder: Option<CompactString>,
}

impl From<Verdict> for News {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, order: None, holder: None }
    }
}

/// Records what became of a forward. Late news is never dropped: an order counts even if its unit was given away.
pub fn settle(book: &Book, entry: &Entry, news: &News, now: Millis) -> Option<Transition> {
    let held = entry.reservation()?;
    let until = held.cart.as_ref().map_or(0, |cart| cart.until);
    let (state, stage) = match (held.state, held.stage(), news.verdict) {
        (State::Forwarded, Some(Stage::Adding), Verdict::Refused) => (State::Released, Stage::Adding),
        (State::Forwarded, Some(Stage::Adding), _) => (State::InCart, Stage::Adding),
        (_, Some(Stage::Adding), _) => return None,
        (State::Forwarded | State::InDoubt | State::Released, _, Verdict::Sold) => (State::Sold, Stage::Added),
        (State::Forwarded | State::InDoubt, Some(Stage::Failed), Verdict::Refused) => (State::InDoubt, Stage::Failed),
        (State::Forwarded, Some(Stage::Added), Verdict::Refused) if now < until => (State::InCart, Stage::Added),
        (State::Forwarded | State::InDoubt, _, Verdict::Refused) => (State::Released, Stage::Added),
        (State::Forwarded | State::InDoubt, Some(_), Verdict::Failed) => (State::InDoubt, Stage::Failed),
        // Not for a retry to use: the order may well stand.
        (State::Forwarded, _, Verdict::Unknown | Verdict::Failed) => (State::InDoubt, Stage::Added),
        _ => return None,
    };
    let mut next = Reservation { state, ..held.clone() };
    if let Some(cart) = &mut next.cart {
        cart.stage = stage;
    }
    if matches!(state, State::Sold | State::InDoubt) {
        next.order = news.order.clone().or(next.order);
    }
    if state == State::InCart {
        next.deadline = until;
    }
    if let Some(holder) = news.holder.as_ref().filter(|_| next.is_hold()) {
        give_to(&mut next, holder);
    }
    if state == State::Sold {
        discount_repeat(book, &entry.id, &mut next);
        // The retry was answered with some other order, so the one that failed can still be paid.
        let is_repeat = next.state != State::Sold || next.units < held.units;
        if is_repeat && held.stage() == Some(Stage::Failed) && news.order.is_some() && news.order != held.order {
            return settle(book, entry, &Verdict::Failed.into(), now);
        }
    }
    (next != *held).then(|| Transition::change(entry, Record::Reservation(next), now))
}

/// The same order id twice is one sale.
fn discount_repeat(book: &Book, id: &Id, sold: &mut Reservation) {
    let others = sold.order.iter().flat_map(|order| book.of_order(order));
    let same = others.filter(|(other, held)| other.id != *id && held.item == sold.item && held.state == State::Sold);
    match sold.units.checked_sub(same.map(|(_, held)| held.units).sum()) {
        Some(more @ 1..) => sold.units = more,
        _ => (sold.state, sold.order) = (State::Released, None),
    }
}

/// Undoes a reserve that may or may not have been applied, and was never forwarded. If it was not, a tombstone takes
/// its id, so that it cannot be applied late.
pub fn withdraw(book: &Book, claim: &Claim, now: Millis) -> Option<Transition> {
    match book.get(&claim.id) {
        Some(entry) => settle(book, entry, &Verdict::Refused.into(), now),
        None => {
            let tombstone = Reservation { state: State::Released, order: None, ..claim.reservation.clone() };
            Some(Transition::create(claim.id.clone(), Record::Reservation(tombstone), now))
        }
    }
}

/// Only a cart's hold returns to stock on a timer: PHP may have written an order for anything forwarded.
pub fn expire(book: &Book, entry: &Entry, now: Millis) -> Option<Transition> {
    match entry.reservation().filter(|reservation| reservation.deadline <= now)?.state {
        State::InCart => move_to(entry, State::Released, now),
        State::Forwarded => settle(book, entry, &Verdict::Unknown.into(), now),
        _ => None,
    }
}

/// Lets go of what the party holds beyond what is now in their cart, of the items whose listing `is_current`.
pub fn trim_holds(
    book: &Book,
    party: &Party,
    in_cart: &[(ItemKey, u32)],
    is_current: impl Fn(&ItemKey) -> bool,
    now: Millis,
) -> Option<Transition> {
    let mut unheld = in_cart.to_vec();
    let holds = party.holds(book).into_iter().filter(|(_, held)| held.state == State::InCart && is_current(&held.item));
    Transition::all(holds.filter_map(|(entry, held)| {
        let Some((_, left @ 1..)) = unheld.iter_mut().find(|(item, _)| *item == held.item) else {
            return move_to(entry, State::Released, now);
        };
        let units = held.units.min(*left);
        *left -= units;
        (units < held.units)
            .then(|| Transition::change(entry, Record::Reservation(Reservation { units, ..held.clone() }), now))
    }))
}

/// Follows a cart to the session that has replaced its old one, as at a login.
pub fn hand_over(book: &Book, old: &Party, holder: &CompactString, now: Millis) -> Option<Transition> {
    Transition::all(old.holds(book).into_iter().filter_map(|(entry, held)| {
        let mut next = held.clone();
        give_to(&mut next, holder);
        (next != *held).then(|| Transition::change(entry, Record::Reservation(next), now))
    }))
}

fn give_to(reservation: &mut Reservation, holder: &CompactString) {
    let Some(cart) = &mut reservation.cart else { return };
    // A guest is known only by their session.
    if is_pseudonym(&reservation.buyer) && cart.holder.as_ref().is_none_or(|old| *old == reservation.buyer) {
        reservation.buyer = holder.clone();
    }
    cart.holder = Some(holder.clone());
}

/// An operator's word on a doubt. A forward is still the shop's to decide.
pub fn resolve(book: &Book, entry: &Entry, is_sold: bool, now: Millis) -> Option<Transition> {
    match (entry.reservation().filter(|held| held.stage() != Some(Stage::Retried))?.state, is_sold) {
        (State::InDoubt | State::Released, true) => settle(book, entry, &Verdict::Sold.into(), now),
        (State::InDoubt, false) => move_to(entry, State::Released, now),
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

pub fn remove_item(book: &Book, item: &ItemKey, now: Millis) -> Option<Transition> {
    restock(book, item, |stock| (stock.total, stock.is_removed) = (0, true), now)
}

fn restock(book: &Book, item: &ItemKey, change: impl FnOnce(&mut Stock), now: Millis) -> Option<Transition> {
    let first_since = || match &book.get(&Stock::id(item))?.record {
        Record::Stock(removed) => removed.first_since.or(Some(removed.since)),
        _ => None,
    };
    let new = || Stock {
        item: item.clone(),
        total: 0,
        from_waves: 0,
        since: now,
        first_since: first_since(),
        is_removed: false,
    };
    let mut stock = book.stock(item).cloned().unwrap_or_else(new);
    change(&mut stock);
    book.put_transition(Stock::id(item), Record::Stock(stock), now)
}

/// Released records, ended bans and lapsed leases count for nothing, and would pile up without end.
pub fn prune(entry: &Entry, now: Millis) -> Option<Transition> {
    /// Longer than any late reply or delayed reserve, which a released record is there to meet.
    const KEEP_SPENT: Millis = 3_600_000;
    let spent_since = match &entry.record {
        Record::Reservation(reservation) if reservation.state == State::Released => entry.changed,
        Record::Ban(ban) => ban.until,
        Record::Lease(lease) => lease.until,
        _ => return None,
    };
    (spent_since + KEEP_SPENT < now).then(|| Transition::delete(entry))
}

pub(super) fn move_to(entry: &Entry, state: State, now: Millis) -> Option<Transition> {
    let reservation = Reservation { state, ..entry.reservation()?.clone() };
    Some(Transition::change(entry, Record::Reservation(reservation), now))
}
