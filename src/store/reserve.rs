//! A purchase's way through the ledger: reserve for a ticket, spend it on one forward, settle the receipt.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Ledger, Unavailable};
use crate::clock;
use crate::sale::rules::{self, Claim, News};
use crate::sale::{Book, Bound, Entry, Id, Millis, Outcome, Reservation, Transition};

/// Leave to send one request to the shop. It exists only for units that are reserved on disk.
#[must_use]
#[derive(Debug)]
pub struct Ticket(Vec<Claim>);

impl Ticket {
    pub fn spend(self) -> Receipt {
        Receipt(self.0.into())
    }
}

/// Units whose fate the shop's reply decides.
#[derive(Debug, Clone)]
pub struct Receipt(Arc<[Claim]>);

impl Receipt {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Bound(Bound),
    /// A hold that it meant to take over has changed.
    Stale,
    Unavailable,
}

impl Ledger {
    pub fn new_reservation_id(&self, now: Millis) -> Id {
        Reservation::id(now, self.run, self.serial.fetch_add(1, Ordering::Relaxed))
    }

    /// The caller must see this through: dropping it halfway leaves the units to end in doubt. A request that needs
    /// no units gets a ticket for none.
    pub async fn reserve(self: &Arc<Self>, claims: Vec<Claim>, per_address: Option<u32>) -> Result<Ticket, Denied> {
        if claims.is_empty() {
            return Ok(Ticket(claims));
        }
        if !self.is_selling() {
            return Err(Denied::Unavailable);
        }
        let outcome = self.apply(rules::reserve(&claims, per_address, clock::now())).await;
        // While this gate was suspended, the others may have given up on the units and sold them again.
        let is_in_time = claims.iter().all(|claim| clock::now() < claim.reservation.deadline);
        match outcome {
            Ok(Outcome::Applied) if is_in_time => Ok(Ticket(claims)),
            Ok(Outcome::Refused(bound)) => Err(Denied::Bound(bound)),
            Ok(Outcome::Conflict) => Err(Denied::Stale),
            Ok(Outcome::Applied) | Err(Unavailable) => {
                let ledger = self.clone();
                tokio::spawn(async move { ledger.withdraw(Ticket(claims)).await });
                Err(Denied::Unavailable)
            }
        }
    }

    /// Returns the units of a ticket that was never spent.
    pub async fn withdraw(&self, Ticket(claims): Ticket) {
        self.insist(|book, now| Transition::all(claims.iter().filter_map(|claim| rules::withdraw(book, claim, now))))
            .await;
        claims.iter().for_each(|claim| self.log_fate(&claim.id, Some("it was never sent")));
    }

    pub async fn settle(&self, Receipt(claims): &Receipt, news: &News) {
        self.insist(|book, now| {
            Transition::all(claims.iter().filter_map(|claim| rules::settle(book, book.get(&claim.id)?, news, now)))
        })
        .await;
        claims.iter().for_each(|claim| self.log_fate(&claim.id, None));
    }

    /// Applies a change to reservations, and logs what became of each.
    pub async fn change(
        &self,
        rule: impl Fn(&Book, Millis) -> Option<Transition>,
        reason: &str,
    ) -> Result<(), Unavailable> {
        let changed = parking_lot::Mutex::new(Vec::new());
        let note = |transition: &Transition| {
            *changed.lock() = transition.writes.iter().map(|write| write.id.clone()).collect()
        };
        if self.update(|book, now| rule(book, now).inspect(note)).await?.is_some() {
            changed.lock().iter().for_each(|id| self.log_fate(id, Some(reason)));
        }
        Ok(())
    }

    pub fn log_fate(&self, id: &str, reason: Option<&str>) {
        let entry = self.read(|book| book.get(id).cloned());
        if let Some(Reservation { item, buyer, units, state, order, .. }) =
            entry.as_deref().and_then(Entry::reservation)
        {
            let (buyer, fate, order) = (buyer.as_str(), state.name(), order.as_deref());
            tracing::info!(%id, %item, buyer, units, fate, order, reason, "reservation");
        }
    }
}
