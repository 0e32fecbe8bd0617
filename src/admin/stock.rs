//! Changes to a sale's totals, each all or nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Input, Reply};
use super::{Admin, Shared};
use crate::config::Sale;
use crate::sale::{Book, ItemKey, MAX_UNITS, Millis, Stock, Transition, item_id, rules};
use crate::store::Unavailable;

/// Beyond this, the log has only the count.
const CHANGES_LOGGED: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StockRequest {
    pub totals: BTreeMap<String, u32>,
    pub add: BTreeMap<String, i64>,
    pub remove: Vec<String>,
    pub dry_run: bool,
    pub keep_started: bool,
    /// `totals` are opening stock, as in the config: waves already released stay on top of them.
    pub before_waves: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StockReport {
    pub changes: Vec<StockChange>,
    pub unchanged: usize,
    /// Left alone because they have begun to sell.
    pub kept: Vec<CompactString>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StockChange {
    pub item: CompactString,
    pub before: Option<u32>,
    pub after: Option<u32>,
    /// Units held, sold or in doubt.
    pub taken: i64,
}

#[derive(Clone, Copy)]
enum Edit {
    Set(u32),
    SetOpening(u32),
    Add(i64),
    Remove,
}

impl Admin {
    pub(super) fn sale(&self, name: &str) -> Result<Arc<Sale>, Failure> {
        let sales = &self.gate.rules().config.sales;
        sales.iter().find(|sale| sale.name == name).cloned().ok_or_else(|| {
            let names: Vec<&str> = sales.iter().map(|sale| sale.name.as_str()).collect();
            Failure::not_found(format!("there is no sale named {name:?}; the config has {names:?}"))
        })
    }

    /// Refuses while the ledger may be missing something, since a change would then rest on old news.
    pub(super) fn ensure_whole(&self) -> Result<(), Unavailable> {
        if self.gate.ledger.is_selling() { Ok(()) } else { Err(Unavailable) }
    }
}

pub(super) async fn change(
    State(admin): Shared,
    Path(sale): Path<String>,
    input: Input<StockRequest>,
) -> Reply<StockReport> {
    let (Json(request), sale, ledger) = (input?, admin.sale(&sale)?, &admin.gate.ledger);
    let edits = edits(&admin, &sale, &request)?;
    admin.ensure_whole()?;
    let planned = parking_lot::Mutex::new(Ok(StockReport::default()));
    ledger
        .update(|book, now| {
            let (report, transition) = match plan(book, &edits, request.keep_started, now) {
                Ok((report, transition)) => (Ok(report), transition),
                Err(failure) => (Err(failure), None),
            };
            *planned.lock() = report;
            transition.filter(|_| !request.dry_run)
        })
        .await?;
    let report = planned.into_inner()?;
    if !request.dry_run && !report.changes.is_empty() {
        if report.changes.iter().any(|change| change.before.is_none() || change.after.is_none()) {
            admin.gate.rebuild(None);
        }
        let (sale, items) = (sale.name.as_str(), report.changes.len());
        for StockChange { item, before, after, .. } in report.changes.iter().take(CHANGES_LOGGED) {
            tracing::info!(action = "stock", sale, item = item.as_str(), before, after, items, "operator");
        }
    }
    Ok(Json(report))
}

fn edits(admin: &Admin, sale: &Sale, request: &StockRequest) -> Result<BTreeMap<ItemKey, Edit>, Failure> {
    let (rules, mut edits) = (admin.gate.rules(), BTreeMap::new());
    let set = if request.before_waves { Edit::SetOpening } else { Edit::Set };
    let totals = request.totals.iter().map(|(id, total)| (id, set(*total)));
    let additions = request.add.iter().map(|(id, units)| (id, Edit::Add(*units)));
    for (id, edit) in totals.chain(additions).chain(request.remove.iter().map(|id| (id, Edit::Remove))) {
        let id = item_id(id).map_err(Failure::invalid)?;
        if let Some(other) = rules.catalog.get(&id).filter(|listing| listing.sale.name != sale.name) {
            return Err(Failure::conflict(format!("item {id} is in sale \"{}\" already", other.sale.name)));
        }
        if let Some(family) = rules.catalog.parent_of(&id) {
            return Err(Failure::conflict(format!("item {id} draws on the stock of item {family}; set that instead")));
        }
        if matches!(edit, Edit::Remove) && sale.stock.binary_search_by_key(&&id, |(listed, _)| listed).is_ok() {
            return Err(Failure::conflict(format!("item {id} is in the config; remove it there and reload first")));
        }
        if edits.insert(sale.item(&id), edit).is_some() {
            return Err(Failure::invalid(format!("item {id} is named twice")));
        }
    }
    Ok(edits)
}

fn plan(
    book: &Book,
    edits: &BTreeMap<ItemKey, Edit>,
    keep_started: bool,
    now: Millis,
) -> Result<(StockReport, Option<Transition>), Failure> {
    let (mut report, mut transitions) = (StockReport::default(), Vec::new());
    for (item, edit) in edits {
        let (entry, taken) = (book.get(&Stock::id(item)), book.counts(item).taken());
        let stock = entry.and_then(|entry| entry.stock());
        let (before, from_waves) = (stock.map(|stock| stock.total), stock.map_or(0, |stock| stock.from_waves));
        let in_range = |total: i64| {
            let total = u32::try_from(total).ok().filter(|total| *total <= MAX_UNITS);
            total.ok_or_else(|| Failure::invalid(format!("item {}: a total is from 0 to {MAX_UNITS}", item.id)))
        };
        let after = match (*edit, before) {
            (Edit::Set(total), _) => Some(in_range(total.into())?),
            (Edit::SetOpening(units), _) => Some(in_range(i64::from(units) + i64::from(from_waves))?),
            (Edit::Add(units), Some(before)) => Some(in_range(units.saturating_add(before.into()))?),
            (Edit::Remove, Some(_)) => None,
            (_, None) => return Err(Failure::not_found(format!("item {} is not in this sale", item.id))),
        };
        if after == before {
            report.unchanged += 1;
        } else if keep_started && taken > 0 {
            report.kept.push(item.id.clone());
        } else {
            report.changes.push(StockChange { item: item.id.clone(), before, after, taken });
            transitions.extend(match after {
                Some(total) => rules::set_total(book, item, total, now),
                None => rules::remove_item(book, item, now),
            });
        }
    }
    Ok((report, Transition::all(transitions)))
}
