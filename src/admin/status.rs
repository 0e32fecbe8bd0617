//! What `/api/sales` and `stockgate status` show.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::gate::Gate;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub sales: BTreeMap<CompactString, SaleStatus>,
    /// Since this gate started, by outcome.
    pub requests: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SaleStatus {
    pub state: String,
    pub opens: Option<String>,
    pub closes: Option<String>,
    pub items: BTreeMap<CompactString, ItemStatus>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ItemStatus {
    pub total: i64,
    pub available: i64,
    pub held: i64,
    pub sold: i64,
    pub in_doubt: i64,
    pub over: i64,
    /// Units wanted by those in this gate's line.
    pub waiting: u64,
}

impl Status {
    pub fn of(gate: &Gate) -> Self {
        let (rules, now) = (gate.rules(), clock::now());
        let mut sales = BTreeMap::new();
        for sale in &rules.config.sales {
            let (opens, closes) = (sale.schedule.opens.map(clock::show), sale.schedule.closes.map(clock::show));
            let state = gate.sale_state(&rules, sale, now).name().into();
            sales.insert(sale.name.clone(), SaleStatus { state, opens, closes, items: BTreeMap::new() });
        }
        for listing in rules.catalog.values() {
            let counts = gate.ledger.read(|book| book.counts(&listing.line.item));
            let item = ItemStatus {
                total: counts.total,
                available: counts.available(),
                held: counts.held(),
                sold: counts.sold,
                in_doubt: counts.in_doubt,
                over: counts.over(),
                waiting: listing.line.waiting(),
            };
            if let Some(sale) = sales.get_mut(&listing.sale.name) {
                sale.items.insert(listing.line.item.id.clone(), item);
            }
        }
        Self { sales, requests: gate.requests.totals().map(|(name, count)| (name.into(), count)).collect() }
    }
}
