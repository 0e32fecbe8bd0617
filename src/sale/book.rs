//! The ledger in memory: every record, and the sums over them.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry as Slot;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::transition::footprint;
use super::{Counter, Entry, Id, ItemKey, Millis, Outcome, Record, Reservation, State, Stock, Transition};

/// One item's units. `total + over = available + held + sold + in_doubt` holds by construction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub total: i64,
    pub in_cart: i64,
    pub forwarded: i64,
    pub sold: i64,
    pub in_doubt: i64,
}

impl Counts {
    pub fn held(&self) -> i64 {
        self.in_cart + self.forwarded
    }

    pub fn available(&self) -> i64 {
        self.free().max(0)
    }

    pub fn over(&self) -> i64 {
        (-self.free()).max(0)
    }

    pub fn taken(&self) -> i64 {
        self.held() + self.sold + self.in_doubt
    }

    fn free(&self) -> i64 {
        self.total - self.taken()
    }
}

/// Ids of reservations, by some name.
#[derive(Debug, Default)]
struct Index(HashMap<CompactString, SmallVec<[Id; 1]>>);

impl Index {
    fn count(&mut self, name: &CompactString, id: &Id, sign: i64) {
        let ids = self.0.entry(name.clone()).or_default();
        ids.retain(|other| other != id);
        ids.extend((sign > 0).then(|| id.clone()));
        if ids.is_empty() {
            self.0.remove(name);
        }
    }
}

#[derive(Debug, Default)]
pub struct Book {
    entries: BTreeMap<Id, Arc<Entry>>,
    counters: HashMap<Counter, i64>,
    items: HashMap<ItemKey, Counts>,
    /// By deadline, so that upkeep visits only what is due.
    held: BTreeMap<(Millis, Id), Arc<Entry>>,
    doubts: BTreeMap<Id, Arc<Entry>>,
    sold_without_order: BTreeMap<Id, Arc<Entry>>,
    holds: Index,
    orders: Index,
}

impl Book {
    /// Purchases wait while the book is read, so a long pass lets go of it after this many records.
    pub const SLICE: usize = 1000;

    pub fn get(&self, id: &str) -> Option<&Arc<Entry>> {
        self.entries.get(id)
    }

    pub fn counter(&self, counter: &Counter) -> i64 {
        self.counters.get(counter).copied().unwrap_or(0)
    }

    pub fn stock(&self, item: &ItemKey) -> Option<&Stock> {
        self.get(&Stock::id(item))?.stock()
    }

    pub fn counts(&self, item: &ItemKey) -> Counts {
        self.items.get(item).copied().unwrap_or_default()
    }

    /// The records whose ids start so, in order of id.
    pub fn starting_with<P: AsRef<str>>(&self, prefix: P) -> impl Iterator<Item = &Arc<Entry>> {
        self.onward_from(prefix.as_ref()).take_while(move |entry| entry.id.starts_with(prefix.as_ref()))
    }

    /// One slice of a pass over the records, and the id that the next starts with.
    pub fn slice<'b>(&'b self, first: &str) -> (impl Iterator<Item = &'b Arc<Entry>> + use<'b>, Option<Id>) {
        let next = self.onward_from(first).nth(Self::SLICE).map(|entry| entry.id.clone());
        (self.onward_from(first).take(Self::SLICE), next)
    }

    fn onward_from<'b>(&'b self, id: &str) -> impl Iterator<Item = &'b Arc<Entry>> + use<'b> {
        self.entries.range::<str, _>((Included(id), Unbounded)).map(|(_, entry)| entry)
    }

    /// Oldest first.
    pub fn reservations(&self) -> impl Iterator<Item = (&Arc<Entry>, &Reservation)> {
        self.starting_with(Reservation::PREFIX).filter_map(|entry| Some((entry, entry.reservation()?)))
    }

    /// Those made at this time or later.
    pub fn reservations_since(&self, time: Millis) -> impl Iterator<Item = &Reservation> {
        self.entries.range(Reservation::id(time.max(0), 0, 0)..).map_while(|(_, entry)| entry.reservation())
    }

    /// The holds of a buyer, or of a cart's holder.
    pub fn holds_of(&self, party: &str) -> impl Iterator<Item = (&Arc<Entry>, &Reservation)> {
        self.indexed(&self.holds, party)
    }

    pub fn of_order(&self, order: &str) -> impl Iterator<Item = (&Arc<Entry>, &Reservation)> {
        self.indexed(&self.orders, order)
    }

    fn indexed<'b>(
        &'b self,
        index: &'b Index,
        name: &str,
    ) -> impl Iterator<Item = (&'b Arc<Entry>, &'b Reservation)> + use<'b> {
        let entries = index.0.get(name).into_iter().flatten().filter_map(|id| self.entries.get(id));
        entries.filter_map(|entry| Some((entry, entry.reservation()?)))
    }

    pub fn knows_sale(&self, sale: &str) -> bool {
        self.stock_records_of(sale).next().is_some()
    }

    pub fn stocks_of<'b>(&'b self, sale: &str) -> impl Iterator<Item = &'b Stock> + use<'b> {
        self.stock_records_of(sale).filter_map(|entry| entry.stock())
    }

    fn stock_records_of<'b>(&'b self, sale: &str) -> impl Iterator<Item = &'b Arc<Entry>> + use<'b> {
        self.starting_with(Stock::id(&ItemKey { sale: sale.into(), id: "".into() }))
    }

    /// Reservations in a cart or forwarded, earliest deadline first.
    pub fn held(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.held.values()
    }

    /// Those of them whose deadline has come.
    pub fn overdue(&self, now: Millis) -> impl Iterator<Item = &Arc<Entry>> {
        self.held.iter().take_while(move |((deadline, _), _)| *deadline <= now).map(|(_, entry)| entry)
    }

    /// Oldest first.
    pub fn doubts(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.doubts.values()
    }

    /// Sales whose order id is not known, oldest first.
    pub fn sold_without_order(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.sold_without_order.values()
    }

    /// What applying the transition would come to. `lua/apply.lua` makes the same checks in the same order.
    pub fn check(&self, transition: &Transition) -> Outcome {
        if transition.writes.iter().all(|write| self.get(&write.id) == write.entry.as_ref()) {
            return Outcome::Applied;
        }
        let version = |id: &Id| self.get(id).map_or(0, |entry| entry.version);
        if transition.writes.iter().any(|write| version(&write.id) != write.expected) {
            return Outcome::Conflict;
        }
        let broken = transition.moves.iter().find_map(|step| {
            let (least, most) = step.bound?.range();
            let value = self.counter(&step.counter) + step.by;
            step.bound.filter(|_| least.is_some_and(|least| value < least) || most.is_some_and(|most| value > most))
        });
        broken.map_or(Outcome::Applied, Outcome::Refused)
    }

    /// Creates or replaces a record, unless it already says the same.
    pub fn put_transition(&self, id: Id, record: Record, now: Millis) -> Option<Transition> {
        let old = self.get(&id).map(|old| &**old);
        old.is_none_or(|old| old.record != record).then(|| Transition::default().with(old, id, record, now))
    }

    /// Stores the entry without any check, and returns the one that it replaces.
    pub fn put(&mut self, entry: Arc<Entry>) -> Option<Arc<Entry>> {
        let old = self.entries.insert(entry.id.clone(), entry.clone());
        if let Some(old) = &old {
            self.count(old, -1);
        }
        self.count(&entry, 1);
        old
    }

    pub fn remove(&mut self, id: &str) -> Option<Arc<Entry>> {
        self.entries.remove(id).inspect(|old| self.count(old, -1))
    }

    fn count(&mut self, entry: &Arc<Entry>, sign: i64) {
        for (counter, amount) in footprint(&entry.record) {
            match self.counters.entry(counter) {
                Slot::Occupied(slot) if *slot.get() == -sign * amount => drop(slot.remove()),
                slot => *slot.or_default() += sign * amount,
            }
        }
        match &entry.record {
            Record::Stock(stock) => {
                self.items.entry(stock.item.clone()).or_default().total += sign * i64::from(stock.total);
            }
            Record::Reservation(reservation) => {
                let counts = self.items.entry(reservation.item.clone()).or_default();
                let units = sign * i64::from(reservation.units);
                match reservation.state {
                    State::InCart => counts.in_cart += units,
                    State::Forwarded => counts.forwarded += units,
                    State::InDoubt => counts.in_doubt += units,
                    State::Sold => counts.sold += units,
                    State::Released | State::Cancelled => {}
                }
                for party in reservation.parties().filter(|_| reservation.is_hold()) {
                    self.holds.count(party, &entry.id, sign);
                }
                if let Some(order) = &reservation.order {
                    self.orders.count(order, &entry.id, sign);
                }
                match reservation.state {
                    State::InCart | State::Forwarded => {
                        list(&mut self.held, (reservation.deadline, entry.id.clone()), entry, sign)
                    }
                    State::InDoubt => list(&mut self.doubts, entry.id.clone(), entry, sign),
                    State::Sold if reservation.order.is_none() => {
                        list(&mut self.sold_without_order, entry.id.clone(), entry, sign)
                    }
                    State::Sold | State::Released | State::Cancelled => {}
                }
            }
            _ => {}
        }
        if let Some(item) = entry.item().filter(|item| self.counts(item) == Counts::default()) {
            self.items.remove(item);
        }
    }
}

fn list<K: Ord>(listed: &mut BTreeMap<K, Arc<Entry>>, key: K, entry: &Arc<Entry>, sign: i64) {
    drop(if sign > 0 { listed.insert(key, entry.clone()) } else { listed.remove(&key) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sale::rules;

    #[test]
    fn an_item_whose_records_are_removed_leaves_nothing_behind() {
        let (mut book, item) = (Book::default(), ItemKey { sale: "phones".into(), id: "1001".into() });
        let stock = rules::set_total(&book, &item, 5, 0).unwrap().writes.remove(0).entry.unwrap();
        book.put(stock.clone());
        assert_eq!(book.counts(&item).total, 5);

        book.remove(&stock.id);

        assert!(book.items.is_empty() && book.counters.is_empty(), "{book:?}");
    }
}
