//! Squares the ledger with the shop's own order records, which settle what traffic cannot.

use std::net::{IpAddr, Ipv4Addr};

use compact_str::{CompactString, format_compact};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::pairing::{Held, Pair, Pairing, buyers_agree, could_be};
use super::party::pseudonym;
use super::rules::move_to;
use super::{Book, Entry, Id, ItemKey, Millis, Record, Reservation, Stage, State, Transition};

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

impl Snapshot<'_> {
    /// The order of this reservation, if it has one, is among the lines.
    pub(super) fn is_overdue(&self, entry: &Entry) -> bool {
        self.absent_after.is_some_and(|wait| entry.changed + wait < self.began)
    }

    /// Waiting longer would show no more of this reservation.
    pub(super) fn is_ripe(&self, entry: &Entry) -> bool {
        self.absent_after.is_none() || self.is_overdue(entry)
    }

    fn is_older_than(&self, (entry, held): &Held) -> bool {
        entry.changed >= self.began || held.state == State::Forwarded
    }
}

/// The ledger has the order as one sale of its own, just as the line says. Such a line bears on no other record.
pub(super) fn is_agreed(book: &Book, line: &OrderLine) -> bool {
    let state = if line.status == OrderStatus::Cancelled { State::Cancelled } else { State::Sold };
    let mut owners = owners_of(book, line);
    owners.next().is_some_and(|(_, held)| held.state == state && held.units == line.units && !is_stray(held))
        && owners.next().is_none()
}

fn owners_of<'b>(book: &'b Book, line: &OrderLine) -> impl Iterator<Item = Held<'b>> {
    book.of_order(&line.order).filter(|(_, held)| held.item == line.item && held.state != State::Released)
}

/// The snapshot may leave out lines that are agreed. Of the sales without a record, this counts those with no order id.
pub(super) fn judge(book: &Book, snapshot: &Snapshot, has_agreed_lines: bool, now: Millis) -> Findings {
    let lines = snapshot.lines;
    let mut findings = Findings { is_counted: vec![false; lines.len()], ..Findings::default() };
    let (mut owners, mut unowned): (Vec<Vec<Held>>, Vec<usize>) = Default::default();
    for (index, line) in lines.iter().enumerate() {
        owners.push(owners_of(book, line).collect());
        unowned.extend(owners[index].is_empty().then_some(index));
    }
    let named: HashSet<&Id> = owners.iter().flatten().map(|(entry, _)| &entry.id).collect();
    let is_open = |(entry, held): &Held| (snapshot.covers)(&held.item) && !named.contains(&entry.id);
    let open = book.sold_without_order().chain(book.doubts()).filter_map(|entry| Some((entry, entry.reservation()?)));
    // A report of orders that the ledger knows by their ids says nothing about the rest of it.
    let concerns_others = snapshot.absent_after.is_some() || !unowned.is_empty();
    let candidates: Vec<Held> = if concerns_others { open.filter(is_open).collect() } else { Vec::new() };
    let mut pairing = Pairing::new(book, snapshot, &candidates);

    // Lines that the ledger cannot account for yet. Any of them may be the order of another reservation.
    let mut undecided = Vec::new();
    for Pair { line, reservation, is_settled } in pairing.pair(&mut unowned, |line, (_, held)| could_be(line, held)) {
        findings.is_counted[line] = true;
        if is_settled && !snapshot.is_older_than(&reservation) {
            owners[line].push(reservation);
        } else {
            undecided.push(&lines[line]);
        }
    }
    for index in unowned {
        let line = &lines[index];
        if pairing.may_be_in_flight(line) {
            undecided.push(line);
        } else if line.is_during_sale && line.status != OrderStatus::Cancelled {
            findings.is_counted[index] = true;
            let (id, stray) = stray(line);
            findings.add("it never passed the gate", book.put_transition(id, stray, now));
        }
    }
    undecided.retain(|line| line.status != OrderStatus::Cancelled);
    let may_stand = |held: &Reservation| undecided.iter().any(|line| could_be(line, held));

    // The ledger can learn of a sale after the records did, as when a gate comes back with what Redis lost.
    // Times are no guide here: that sale may have taken a later order, and left this one to a later sale.
    let is_lost_sale = |line: &OrderLine, (entry, held): &Held| {
        held.state == State::Sold && snapshot.is_overdue(entry) && buyers_agree(line, held)
    };
    let mut strays = (0..lines.len()).filter(|&at| matches!(owners[at][..], [(_, held)] if is_stray(held))).collect();
    for Pair { line, reservation, .. } in pairing.pair(&mut strays, is_lost_sale) {
        owners[line].insert(0, reservation);
    }

    for (index, owners) in owners.iter().enumerate().filter(|(_, owners)| !owners.is_empty()) {
        let line = &lines[index];
        findings.is_counted[index] = true;
        let kept = if line.status == OrderStatus::Cancelled { 0 } else { line.units };
        let frees_units = kept < owners.iter().map(|(_, held)| held.units).sum();
        // A checkout's retry carries the id of the order that failed, and may write another.
        let may_have_another = |(entry, held): &Held| {
            let is_unanswered = held.state == State::InDoubt && held.stage() == Some(Stage::Added);
            is_unanswered && !snapshot.is_ripe(entry)
                || (held.cart.is_some() || held.order.is_none()) && may_stand(held)
        };
        if !owners.iter().any(|owner| snapshot.is_older_than(owner) || frees_units && may_have_another(owner)) {
            findings.add("the shop's records say so", agree(line, owners, now));
        }
    }

    let absent = || candidates.iter().filter(|(entry, _)| !pairing.has_paired(entry) && snapshot.is_overdue(entry));
    findings.sold_without_record = absent().filter(|(_, held)| held.state == State::Sold).count();
    let has_match =
        has_agreed_lines || !named.is_empty() || candidates.iter().any(|(entry, _)| pairing.has_paired(entry));
    let has_sales = || book.reservations().any(|(_, held)| held.state == State::Sold && (snapshot.covers)(&held.item));
    findings.is_credible = has_match || !lines.is_empty() && !has_sales();
    for (entry, _) in absent().filter(|(_, held)| held.state == State::InDoubt && !may_stand(held)) {
        let release = move_to(entry, State::Released, now).filter(|_| findings.is_credible);
        findings.add("the shop has no such order", release);
    }
    findings
}

impl Findings {
    fn add(&mut self, reason: &'static str, change: Option<Transition>) {
        self.changes.extend(change.map(|change| (reason, change)));
    }
}

/// Makes the first of the reservations say what the line says. Any others counted the same order twice.
fn agree(line: &OrderLine, reservations: &[Held], now: Millis) -> Option<Transition> {
    let (&(entry, held), twins) = reservations.split_first()?;
    let state = match line.status {
        OrderStatus::Cancelled => State::Cancelled,
        // It stays with its buyer, whose retry may pay for this very order.
        OrderStatus::Unpaid if held.is_hold() => held.state,
        OrderStatus::Unpaid | OrderStatus::Sold => State::Sold,
    };
    let next = Reservation { state, units: line.units, order: Some(line.order.clone()), ..held.clone() };
    let change = (next != *held).then(|| Transition::change(entry, Record::Reservation(next), now));
    let twins = twins.iter().filter_map(|(twin, _)| move_to(twin, State::Released, now));
    Transition::all(change.into_iter().chain(twins))
}

fn is_stray(held: &Reservation) -> bool {
    held.owner.is_empty()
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
