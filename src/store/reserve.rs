//! A purchase's way through the ledger: reserve for a ticket, spend it on one forward, settle the receipt.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Ledger, Unavailable};
use crate::clock;
use crate::sale::rules::{self, Claim};
use crate::sale::{Bound, Id, Millis, Outcome, Reservation, Transition, Verdict};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Bound(Bound),
    Unavailable,
}

impl Ledger {
    pub fn new_reservation_id(&self, now: Millis) -> Id {
        Reservation::id(now, self.run, self.serial.fetch_add(1, Ordering::Relaxed))
    }

    /// The caller must see this through: dropping it halfway leaves the units to end in doubt.
    pub async fn reserve(self: &Arc<Self>, claims: Vec<Claim>, per_address: Option<u32>) -> Result<Ticket, Denied> {
        if !self.is_selling() {
            return Err(Denied::Unavailable);
        }
        match self.apply(rules::reserve(&claims, per_address, clock::now())).await {
            Ok(Outcome::Applied) => Ok(Ticket(claims)),
            Ok(Outcome::Refused(bound)) => Err(Denied::Bound(bound)),
            Ok(Outcome::Conflict) | Err(Unavailable) => {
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
        log_fate(&claims, "not_sent", None);
    }

    pub async fn settle(&self, Receipt(claims): &Receipt, verdict: Verdict, order: Option<&str>) {
        self.insist(|book, now| {
            Transition::all(claims.iter().filter_map(|claim| rules::settle(book.get(&claim.id)?, verdict, order, now)))
        })
        .await;
        let fate = match verdict {
            Verdict::Sold => "sold",
            Verdict::Refused => "released",
            Verdict::Unknown => "in_doubt",
        };
        log_fate(claims, fate, order);
    }
}

fn log_fate(claims: &[Claim], fate: &str, order: Option<&str>) {
    for Claim { id, reservation: Reservation { item, buyer, units, .. }, .. } in claims {
        tracing::info!(%id, %item, buyer = buyer.as_str(), units, fate, order, "reservation");
    }
}
