//! What `/api/sales` and `stockgate status` show.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::gate::Gate;
use crate::sale::roster;
use crate::store::{Ledger, Standing};

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub sales: BTreeMap<CompactString, SaleStatus>,
    pub ledger: LedgerStatus,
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
        Self {
            sales,
            ledger: LedgerStatus::of(&gate.ledger),
            requests: gate.requests.totals().map(|(name, count)| (name.into(), count)).collect(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LedgerStatus {
    /// `embedded` or `redis`.
    pub store: String,
    /// `selling`, `joining`, `frozen` or `unavailable`.
    pub state: String,
    /// Why it is not selling, and what to do.
    pub why: Option<String>,
    pub gate: String,
    /// The roster of a shared ledger.
    pub gates: Vec<CompactString>,
    pub waiting_for: Vec<CompactString>,
}

impl LedgerStatus {
    fn of(ledger: &Ledger) -> Self {
        let (state, why, waiting_for) = match ledger.standing() {
            Standing::Selling => ("selling", None, Vec::new()),
            Standing::Joining => ("joining", Some("This gate is joining the ledger.".into()), Vec::new()),
            Standing::Away { why, .. } => ("unavailable", Some(format!("Selling has stopped: {why}")), Vec::new()),
            Standing::Frozen { waiting_for } => {
                let gates = waiting_for.join(" ");
                let why = format!(
                    "Selling is frozen: Redis restarted, failed over or was emptied, and may have lost sales that only \
                     a missing gate knows of. Waiting for: {gates}. Start it or, if it is gone for good, run: \
                     stockgate vouch {gates}"
                );
                ("frozen", Some(why), waiting_for)
            }
        };
        let gates = ledger.read(|book| {
            let members = roster::members(book).filter(|member| ledger.is_shared() && !member.is_vouched_for);
            members.map(|member| member.gate.clone()).collect()
        });
        let store = if ledger.is_shared() { "redis" } else { "embedded" };
        Self { store: store.into(), state: state.into(), why, gate: ledger.gate().into(), gates, waiting_for }
    }
}
