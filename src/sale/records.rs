//! Squares the ledger with the shop's own order records, which settle what traffic cannot.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::party::{is_pseudonym, pseudonym};
use super::rules::move_to;
use super::{Book, Entry, Id, ItemKey, Millis, Record, Reservation, State, Transition};

/// How far the shop's clock may be behind the gate's.
pub const CLOCK_SLACK: Millis = 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderStatus {
    Sold,
    /// It takes its units, and may yet be paid or cancelled.
    Unpaid,
    Cancelled,
}

/// One order's units of one sale item.
#[derive(Debug, Clone)]
pub struct OrderLine {
    pub order: CompactString,
    pub item: ItemKey,
    pub units: u32,
    pub status: OrderStatus,
    pub created: Millis,
    pub buyer: Option<CompactString>,
    /// As a pseudonym.
    pub email: Option<CompactString>,
    pub address: Option<IpAddr>,
    /// Placed while the item was on sale, so that it counts even if the gate never saw it.
    pub is_during_sale: bool,
}

pub struct Snapshot<'a> {
    pub lines: &'a [OrderLine],
    /// When the reading began. What the ledger learnt after this is newer than the lines.
    pub began: Millis,
    /// If the lines are all there are: how long after a forward its order must have appeared.
    pub absent_after: Option<Millis>,
    /// The items that the reading covered.
    pub covers: &'a (dyn Fn(&ItemKey) -> bool + Sync),
}

#[derive(Debug, Default)]
pub struct Findings {
    /// Each stands alone, with the reason for it.
    pub changes: Vec<(&'static str, Transition)>,
    /// Reservations that the ledger has long had as sold, and the records do not.
    pub sold_without_record: usize,
    /// False if the records show no order, or none of the ledger's sales, as a query of the wrong table would.
    pub is_credible: bool,
    /// For each line, whether it is part of a sale.
    pub is_counted: Vec<bool>,
}

type Held<'b> = (&'b Arc<Entry>, &'b Reservation);

/// What a line and a reservation can have in common, surest first.
#[derive(PartialEq, Eq, Hash)]
enum Clue<'a> {
    Buyer(&'a str),
    Email(&'a str),
    Address(IpAddr),
    /// Only the item. Enough to keep the counts right for units that are known to be sold.
    Nothing,
}

pub fn reconcile(book: &Book, snapshot: &Snapshot, now: Millis) -> Findings {
    let Snapshot { lines, began, absent_after, covers } = *snapshot;
    let mut findings = Findings { is_counted: vec![false; lines.len()], ..Findings::default() };
    let (mut matched, mut unmatched_lines) = (HashSet::<&Id>::default(), Vec::new());

    for (index, line) in lines.iter().enumerate() {
        let same_order = book.of_order(&line.order).filter(|(_, held)| held.item == line.item);
        let same_order: Vec<Held> = same_order.filter(|(_, held)| held.state != State::Released).collect();
        matched.extend(same_order.iter().map(|(entry, _)| &entry.id));
        if same_order.is_empty() {
            unmatched_lines.push(index);
        } else {
            findings.agree(index, line, &same_order, began, now);
        }
    }

    let open = |(entry, held): &Held| {
        matches!(held.state, State::Sold | State::InDoubt) && covers(&held.item) && !matched.contains(&entry.id)
    };
    let candidates: Vec<Held> = book.reservations().filter(open).collect();
    let in_flight: Vec<&Reservation> =
        book.unresolved().filter_map(|entry| entry.reservation()).filter(|held| held.is_being_ordered()).collect();
    let mut by_clue: HashMap<(&ItemKey, Clue), Vec<Held>> = HashMap::default();
    for &(entry, held) in candidates.iter().rev().filter(|(_, held)| held.order.is_none()) {
        for clue in reservation_clues(held).into_iter().flatten() {
            by_clue.entry((&held.item, clue)).or_default().push((entry, held));
        }
    }

    // A standing order is paired before a cancelled one, so that a doubt is never released while one could be its.
    // One from just before the sale comes last, or the buyer's real order would count a second time.
    unmatched_lines.sort_by_key(|&index| (!lines[index].is_during_sale, lines[index].created));
    let (cancelled, standing): (Vec<_>, Vec<_>) =
        unmatched_lines.into_iter().partition(|&index| lines[index].status == OrderStatus::Cancelled);
    let mut strays = Vec::new();
    for mut waiting in [standing, cancelled] {
        for tier in 0..4 {
            waiting.retain(|&index| {
                let line = &lines[index];
                let is_ripe = |entry: &Entry| absent_after.is_none_or(|wait| entry.changed + wait < began);
                let fits = |(entry, held): &Held| {
                    !matched.contains(&entry.id)
                        && could_be(line, held)
                        && (line.status != OrderStatus::Cancelled || is_ripe(entry))
                };
                let list = line_clues(line)
                    .into_iter()
                    .nth(tier)
                    .flatten()
                    .and_then(|clue| by_clue.get_mut(&(&line.item, clue)));
                let Some(found) = list.and_then(|list| Some(list.remove(list.iter().rposition(fits)?))) else {
                    return true;
                };
                matched.insert(&found.0.id);
                findings.agree(index, line, &[found], began, now);
                false
            });
        }
        strays.extend(waiting);
    }

    for index in strays {
        let line = &lines[index];
        let may_be_in_flight = in_flight.iter().any(|held| held.item == line.item && could_be(line, held));
        if line.is_during_sale && line.status != OrderStatus::Cancelled && !may_be_in_flight {
            findings.is_counted[index] = true;
            let (id, stray) = stray(line);
            findings
                .changes
                .extend(book.put_transition(id, stray, now).map(|change| ("it never passed the gate", change)));
        }
    }

    let is_overdue = |entry: &Entry| absent_after.is_some_and(|wait| entry.changed + wait < began);
    let absent = || candidates.iter().filter(|(entry, _)| !matched.contains(&entry.id));
    findings.sold_without_record =
        absent().filter(|(entry, held)| held.state == State::Sold && is_overdue(entry)).count();
    let has_sales = candidates.iter().any(|(_, held)| held.state == State::Sold);
    findings.is_credible = !matched.is_empty() || !lines.is_empty() && !has_sales;
    for (entry, _) in absent().filter(|(entry, held)| held.state == State::InDoubt && is_overdue(entry)) {
        let release = move_to(entry, State::Released, now).filter(|_| findings.is_credible);
        findings.changes.extend(release.map(|change| ("the shop has no such order", change)));
    }
    findings
}

impl Findings {
    /// Makes the first of the reservations say what the line says. Any others counted the same order twice.
    fn agree(&mut self, index: usize, line: &OrderLine, reservations: &[Held], began: Millis, now: Millis) {
        self.is_counted[index] = true;
        let is_newer = |(entry, held): &Held| entry.changed >= began || held.state == State::Forwarded;
        let Some((&(entry, held), twins)) = reservations.split_first().filter(|_| !reservations.iter().any(is_newer))
        else {
            return;
        };
        let state = match line.status {
            OrderStatus::Cancelled => State::Cancelled,
            // It stays with its buyer, whose retry may pay for this very order.
            OrderStatus::Unpaid if held.is_hold() => held.state,
            OrderStatus::Unpaid | OrderStatus::Sold => State::Sold,
        };
        let next = Reservation { state, units: line.units, order: Some(line.order.clone()), ..held.clone() };
        let change = (next != *held).then(|| Transition::change(entry, Record::Reservation(next), now));
        let twins = twins.iter().filter_map(|(twin, _)| move_to(twin, State::Released, now));
        self.changes.extend(
            Transition::all(change.into_iter().chain(twins)).map(|change| ("the shop's records say so", change)),
        );
    }
}

fn reservation_clues(held: &Reservation) -> [Option<Clue<'_>>; 4] {
    let email = held.cart.as_ref().and_then(|cart| cart.email.as_deref());
    let is_sold = held.state == State::Sold;
    [
        Some(Clue::Buyer(&held.buyer)),
        email.map(Clue::Email),
        Some(Clue::Address(held.address)),
        is_sold.then_some(Clue::Nothing),
    ]
}

fn line_clues(line: &OrderLine) -> [Option<Clue<'_>>; 4] {
    let (buyer, email) = (line.buyer.as_deref(), line.email.as_deref());
    [buyer.map(Clue::Buyer), email.map(Clue::Email), line.address.map(Clue::Address), Some(Clue::Nothing)]
}

/// Nothing rules it out: the order is no older than the reservation, and they do not name two different members.
fn could_be(line: &OrderLine, held: &Reservation) -> bool {
    line.created + CLOCK_SLACK >= held.at
        && (is_pseudonym(&held.buyer) || line.buyer.as_ref().is_none_or(|buyer| *buyer == held.buyer))
}

/// Its id comes from the order, so that two gates that both find it count it once.
fn stray(line: &OrderLine) -> (Id, Record) {
    let name = pseudonym(format!("{}\t{}", line.item, line.order).as_bytes());
    let id = format_compact!("{}{:011x}{}", Reservation::PREFIX, line.created.max(0), &name[1..13]);
    let reservation = Reservation {
        item: line.item.clone(),
        buyer: line.buyer.clone().or_else(|| line.email.clone()).unwrap_or(name),
        units: line.units,
        state: State::Sold,
        address: line.address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        at: line.created,
        owner: CompactString::default(),
        deadline: line.created,
        order: Some(line.order.clone()),
        cart: None,
    };
    (id, Record::Reservation(reservation))
}
