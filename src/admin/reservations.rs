//! Doubts, winners and cancelled orders.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State as With};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Input, Reply};
use super::{Admin, Shared};
use crate::clock;
use crate::sale::{Book, Entry, Id, Millis, Reservation, State, Transition, buyer_id, item_id, rules};

const PAGE: usize = 10_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    pub id: Id,
    pub sale: CompactString,
    pub item: CompactString,
    pub buyer: CompactString,
    pub units: u32,
    pub state: State,
    pub order: Option<CompactString>,
    pub address: IpAddr,
    pub at: String,
    pub gate: CompactString,
}

impl Shown {
    fn of(entry: &Arc<Entry>) -> Option<Self> {
        let Reservation { item, buyer, units, state, order, address, at, owner, .. } = entry.reservation()?.clone();
        let (id, at) = (entry.id.clone(), clock::show(at));
        Some(Self { id, sale: item.sale, item: item.id, buyer, units, state, order, address, at, gate: owner })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    pub reservations: Vec<Shown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(default)]
    pub more: bool,
    /// The gate is out of touch with the ledger, so it lists only what it knows.
    #[serde(default)]
    pub partial: bool,
}

#[derive(Deserialize)]
pub(super) struct Filter {
    sale: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

impl Filter {
    fn admits(&self, entry: &Entry, state: State) -> bool {
        let in_sale = |sale: &str| self.sale.as_deref().is_none_or(|wanted| wanted.is_empty() || wanted == sale);
        entry.reservation().is_some_and(|held| held.state == state && in_sale(&held.item.sale))
    }

    /// A sale that has left the config still has its records, but a misspelt name has none.
    fn check_sale(&self, admin: &Admin) -> Result<(), Failure> {
        match self.sale.as_deref() {
            Some(sale) if !sale.is_empty() && !admin.gate.ledger.read(|book| book.knows_sale(sale)) => {
                admin.sale(sale).map(drop)
            }
            _ => Ok(()),
        }
    }
}

pub(super) async fn doubts(With(admin): Shared, Query(filter): Query<Filter>) -> Reply<Listed> {
    filter.check_sale(&admin)?;
    let partial = !admin.gate.ledger.is_whole();
    let (first, count): (Vec<Arc<Entry>>, _) = admin.gate.ledger.read(|book| {
        let doubts = || book.doubts().filter(|entry| filter.admits(entry, State::InDoubt));
        (doubts().take(filter.limit.unwrap_or(usize::MAX)).cloned().collect(), Some(doubts().count()))
    });
    Ok(Json(Listed { reservations: first.iter().filter_map(Shown::of).collect(), count, partial, ..Listed::default() }))
}

pub(super) async fn winners(With(admin): Shared, Query(filter): Query<Filter>) -> Reply<Listed> {
    filter.check_sale(&admin)?;
    let partial = !admin.gate.ledger.is_whole();
    let (entries, cursor, more) = admin.gate.ledger.sold_since(filter.cursor.as_deref().unwrap_or_default(), PAGE);
    let reservations = entries.iter().filter(|entry| filter.admits(entry, State::Sold)).filter_map(Shown::of).collect();
    Ok(Json(Listed { reservations, cursor: Some(cursor), more, partial, ..Listed::default() }))
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    #[serde(rename = "as")]
    pub state: State,
}

pub(super) async fn resolve(With(admin): Shared, Path(id): Path<Id>, input: Input<Resolution>) -> Reply<Listed> {
    let wanted = input?.state;
    if !matches!(wanted, State::Sold | State::Released) {
        return Err(Failure::invalid("a doubt is resolved as \"sold\" or \"released\""));
    }
    let rule = |book: &Book, entry: &Entry, now| rules::resolve(book, entry, wanted == State::Sold, now);
    change(&admin, "resolve", &[id], wanted, rule).await
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    pub order: Option<String>,
    pub reservation: Option<Id>,
    pub buyer: Option<String>,
    pub item: Option<String>,
}

pub(super) async fn cancel(With(admin): Shared, input: Input<Cancellation>) -> Reply<Listed> {
    let Json(which) = input?;
    if which.order.is_none() && which.reservation.is_none() && which.buyer.is_none() {
        return Err(Failure::invalid("name an order, a reservation or a buyer"));
    }
    let buyer = which.buyer.as_ref().map(|buyer| buyer_id(buyer.as_bytes()).ok().flatten().unwrap_or_default());
    let item = which.item.as_deref().map(item_id).transpose().map_err(Failure::invalid)?;
    let is_meant = |id: &Id, held: &Reservation| {
        which.reservation.as_ref().is_none_or(|wanted| wanted == id)
            && which.order.as_deref().is_none_or(|wanted| held.order.as_deref() == Some(wanted.trim()))
            && buyer.as_ref().is_none_or(|wanted| *wanted == held.buyer)
            && item.as_ref().is_none_or(|wanted| *wanted == held.item.id)
    };
    let ids_in = |states: &[State]| -> Vec<Id> {
        admin.gate.ledger.read(|book| {
            let candidates: Box<dyn Iterator<Item = _>> = match (&which.reservation, &which.order) {
                (Some(id), _) => {
                    Box::new(book.get(id).and_then(|entry| Some((entry, entry.reservation()?))).into_iter())
                }
                (None, Some(order)) => Box::new(book.of_order(order.trim())),
                (None, None) => Box::new(book.reservations()),
            };
            let found = candidates.filter(|(entry, held)| states.contains(&held.state) && is_meant(&entry.id, held));
            found.map(|(entry, _)| entry.id.clone()).collect()
        })
    };
    let ids = Some(ids_in(&[State::Sold, State::InDoubt])).filter(|ids| !ids.is_empty());
    let ids = ids.unwrap_or_else(|| ids_in(&[State::Cancelled]));
    match ids.len() {
        0 => Err(Failure::not_found("no such sale is in the ledger; `stockgate winners` lists them")),
        2.. if which.order.is_none() => {
            Err(Failure::conflict(format!("that could mean several reservations; name one of: {}", ids.join(" "))))
        }
        _ => change(&admin, "cancel", &ids, State::Cancelled, |_, entry, now| rules::cancel(entry, now)).await,
    }
}

/// Repeating a change that has been made is a success.
async fn change(
    admin: &Admin,
    action: &str,
    ids: &[Id],
    wanted: State,
    rule: impl Fn(&Book, &Entry, Millis) -> Option<Transition>,
) -> Reply<Listed> {
    let ledger = &admin.gate.ledger;
    admin.ensure_whole()?;
    let all = |book: &Book, now| Transition::all(ids.iter().filter_map(|id| rule(book, book.get(id)?, now)));
    let is_changed = ledger.update(all).await?.is_some();
    let reservations: Vec<Shown> = ledger.read(|book| ids.iter().filter_map(|id| Shown::of(book.get(id)?)).collect());
    if reservations.is_empty() {
        return Err(Failure::not_found("there is no such reservation; `stockgate doubts` lists those in doubt"));
    }
    if let Some(other) = reservations.iter().find(|shown| shown.state != wanted) {
        let hint = if other.state == State::Sold { "; `stockgate cancel` undoes a sale" } else { "" };
        let (id, state) = (&other.id, other.state.name());
        return Err(Failure::conflict(format!("reservation {id} is {state}, not in doubt{hint}")));
    }
    for Shown { id, sale, item, buyer, units, .. } in reservations.iter().filter(|_| is_changed) {
        tracing::info!(action, %id, item = %format_args!("{sale}/{item}"), buyer = buyer.as_str(), units, fate = wanted.name(), "operator");
    }
    Ok(Json(Listed { reservations, ..Listed::default() }))
}
