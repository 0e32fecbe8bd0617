//! What must hold after every step, and at the end.

use std::fmt;

use stockgate::sale::records::OrderStatus;
use stockgate::sale::{Counter, Counts, State};

use crate::shop::Order;
use crate::world::World;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Promise {
    CountsAddUp,
    NeverOversell,
    BuyerLimit,
    SendOnce,
    NeverStrand,
    CopiesAgree,
}

#[derive(Debug, PartialEq)]
pub struct Broken {
    pub promise: Promise,
    pub detail: String,
}

impl fmt::Display for Broken {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.promise, self.detail)
    }
}

impl World {
    /// Counts the records afresh, and compares the book's sums and the store's counters with that.
    pub fn check_ledger(&self) {
        let store = self.store.borrow();
        for item in &self.scenario.items {
            let total = store.book.stock(item).map_or(0, |stock| stock.total.into());
            let mut counted = Counts { total, ..Counts::default() };
            for (_, held) in store.book.reservations().filter(|(_, held)| held.item == *item) {
                *match held.state {
                    State::InCart => &mut counted.in_cart,
                    State::Forwarded => &mut counted.forwarded,
                    State::InDoubt => &mut counted.in_doubt,
                    State::Sold => &mut counted.sold,
                    State::Released | State::Cancelled => continue,
                } += i64::from(held.units);
            }
            let free = store.counters.get(&Counter::free(item)).copied().unwrap_or(0);
            let counts = store.book.counts(item);
            if counts != counted || total + counts.over() != free.max(0) + counts.held() + counts.sold + counts.in_doubt
            {
                self.fail(Promise::CountsAddUp, format!("{item}: {counts:?}, {free} free, but records of {counted:?}"));
            }
        }
        for (counter, value) in &store.counters {
            if *value != store.book.counter(counter) {
                self.fail(Promise::CountsAddUp, format!("the store's {counter:?} has drifted to {value}"));
            }
        }
    }

    pub fn check_orders(&self) {
        let shop = self.shop.borrow();
        let Some(newest) = shop.orders.last() else { return };
        for (item, total) in self.scenario.totals.into_iter().enumerate() {
            let admitted = standing(&shop.orders, item, |order| !order.is_beyond_the_gate);
            if admitted > total {
                self.fail(Promise::NeverOversell, format!("item {}: {admitted} ordered of {total}", item + 1));
            }
            // A guest is only a session, and can always get another. An order that names nobody counts against nobody.
            let is_theirs = |order: &Order| order.member.is_some() && order.member == newest.member;
            let theirs = standing(&shop.orders, item, |order| is_theirs(order) && !order.is_beyond_the_gate);
            if theirs > self.scenario.max_per_buyer && self.scenario.records_name_buyers {
                self.fail(Promise::BuyerLimit, format!("item {}: {:?} has {theirs}", item + 1, newest.member));
            }
        }
    }

    pub fn check_end(&self) {
        let (shop, store) = (self.shop.borrow(), self.store.borrow());
        for (index, item) in self.scenario.items.iter().enumerate() {
            let (counts, ordered) = (store.book.counts(item), i64::from(standing(&shop.orders, index, |_| true)));
            let most = ordered + i64::from(shop.unnamed_repeats[index]);
            // Empty records look like a query of the wrong table, so their doubts wait for an operator.
            let in_doubt = if shop.orders.is_empty() { 0 } else { counts.in_doubt };
            if counts.held() + in_doubt > 0 || !(ordered..=most).contains(&counts.sold) {
                self.fail(Promise::NeverStrand, format!("{item}: {counts:?}, and the shop has {ordered}"));
            }
        }
        for machine in &self.machines {
            let gate = machine.running.borrow().clone().expect("every gate is up in the calm");
            if !gate.is_selling() || !gate.book.borrow().starting_with("").eq(store.book.starting_with("")) {
                self.fail(Promise::CopiesAgree, format!("{} is not selling from the store's ledger", gate.name));
            }
        }
    }
}

fn standing(orders: &[Order], item: usize, counts: impl Fn(&Order) -> bool) -> u32 {
    let standing = orders.iter().filter(|order| order.status != OrderStatus::Cancelled && counts(order));
    standing.map(|order| order.units[item]).sum()
}
