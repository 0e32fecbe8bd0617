//! One first-come line for each item, as long as its units plus a margin of runners-up. So a crowd that clicks once
//! buys everything, even when the shop refuses some of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use compact_str::CompactString;
use foldhash::HashSet;
use parking_lot::Mutex;

use super::Listing;
use crate::config::{Code, Sale};
use crate::sale::ItemKey;
use crate::store::{Shelf, Supply};

const LEAST_RUNNERS_UP: u64 = 64;

/// Counts the places in all lines together.
#[derive(Default)]
pub struct Lines(Arc<AtomicUsize>);

pub struct Line {
    pub item: ItemKey,
    pub shelf: Arc<Shelf>,
    /// Everyone in the line or at the shop.
    buyers: Mutex<HashSet<CompactString>>,
    /// Units wanted by those who have not reserved yet.
    waiting: AtomicU64,
    /// Of those, units set aside for buyers who are getting a slot and reserving.
    called: AtomicU64,
    /// Held by the head of the line. Tokio's mutex is handed on in order of arrival.
    head: tokio::sync::Mutex<()>,
}

/// A buyer's place, given up when it is dropped.
pub struct Place {
    pub listing: Listing,
    pub units: u32,
    buyer: CompactString,
    /// Set until the units are reserved.
    waiting_in: Option<Arc<AtomicUsize>>,
}

/// Units set aside until this is dropped.
pub struct Call<'p>(&'p Place);

impl Lines {
    pub fn join(&self, listing: Listing, buyer: &CompactString, units: u32, max_line: usize) -> Result<Place, Code> {
        {
            let mut buyers = listing.line.buyers.lock();
            if buyers.contains(buyer) {
                return Err(Code::BuyerLimit);
            }
            listing.line.check_room(&listing.sale, units)?;
            let join = |places| (places < max_line).then_some(places + 1);
            self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, join).map_err(|_| Code::Overloaded)?;
            listing.line.waiting.fetch_add(units.into(), Ordering::Relaxed);
            buyers.insert(buyer.clone());
        }
        Ok(Place { listing, units, buyer: buyer.clone(), waiting_in: Some(self.0.clone()) })
    }
}

impl Line {
    pub(super) fn new(shelf: Arc<Shelf>, item: ItemKey) -> Self {
        let (buyers, waiting, called, head) = Default::default();
        Self { item, shelf, buyers, waiting, called, head }
    }

    pub fn waiting(&self) -> u64 {
        self.waiting.load(Ordering::Relaxed)
    }

    pub(super) fn has(&self, buyer: &str) -> bool {
        self.buyers.lock().contains(buyer)
    }

    /// Two reads of local memory, and the end of the road for nearly every request of a sale.
    pub(super) fn check_room(&self, sale: &Sale, units: u32) -> Result<(), Code> {
        let supply = self.shelf.supply();
        check_hope(supply, units)?;
        let unsettled = u64::from(supply.available) + u64::from(supply.forwarded);
        let runners_up = sale.runners_up.map_or(LEAST_RUNNERS_UP + unsettled / 2, u64::from);
        if self.waiting() < u64::from(supply.available) + runners_up { Ok(()) } else { Err(Code::AllHeld) }
    }
}

/// Units at the shop may return within moments, and are worth waiting for. Units in carts take minutes.
fn check_hope(supply: Supply, units: u32) -> Result<(), Code> {
    if supply.available.saturating_add(supply.forwarded) >= units {
        Ok(())
    } else if supply.any_in_cart {
        Err(Code::AllHeld)
    } else {
        Err(Code::SoldOut)
    }
}

impl Place {
    /// Waits until this place is first and its units are there, or until they cannot come.
    pub async fn call(&self) -> Result<Call<'_>, Code> {
        let line = &self.listing.line;
        let _head = line.head.lock().await;
        loop {
            let changed = line.shelf.changed();
            // Read before the supply: a call ends only after the ledger has its units.
            let called = line.called.load(Ordering::Acquire);
            let supply = line.shelf.supply();
            check_hope(supply, self.units)?;
            if u64::from(supply.available) >= called + u64::from(self.units) {
                line.called.fetch_add(self.units.into(), Ordering::AcqRel);
                return Ok(Call(self));
            }
            changed.await;
        }
    }

    /// Makes room in the line, once the ledger counts these units. The buyer still cannot join again.
    pub fn stop_waiting(&mut self) {
        if let Some(places) = self.waiting_in.take() {
            places.fetch_sub(1, Ordering::Relaxed);
            self.listing.line.waiting.fetch_sub(self.units.into(), Ordering::Relaxed);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.stop_waiting();
        self.listing.line.buyers.lock().remove(&self.buyer);
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let line = &self.0.listing.line;
        line.called.fetch_sub(self.0.units.into(), Ordering::AcqRel);
        line.shelf.wake();
    }
}
