//! What `/api/sales` and `stockgate status` show.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Query, State};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::alarms::{self, Alarm};
use super::failure::Reply;
use super::{Admin, Shared};
use crate::clock;
use crate::config::Sale;
use crate::gate::{Gate, Listing, RecordsReport, Rules};
use crate::sale::roster;
use crate::store::{Ledger, Standing};
use crate::telemetry::RequestCounts;

#[derive(Debug, Default, Deserialize)]
pub(super) struct StatusQuery {
    pub sale: Option<String>,
    pub item: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub now: String,
    pub sales: BTreeMap<CompactString, SaleStatus>,
    pub site: SiteStatus,
    pub ledger: LedgerStatus,
    pub servers: Vec<ServerStatus>,
    pub records: Option<RecordsReport>,
    pub alarms: Vec<Alarm>,
    /// Since this gate started, by outcome.
    pub requests: BTreeMap<String, u64>,
    pub would_refuse: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SaleStatus {
    pub state: String,
    pub opens: Option<String>,
    pub closes: Option<String>,
    pub next_wave: Option<String>,
    pub paused: bool,
    pub shed: u8,
    pub item_count: usize,
    pub totals: ItemStatus,
    pub items: BTreeMap<CompactString, ItemStatus>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct ItemStatus {
    pub total: i64,
    pub available: i64,
    pub held: i64,
    pub sold: i64,
    pub in_doubt: i64,
    pub over: i64,
    /// Units wanted by those in this gate's line.
    pub waiting: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SiteStatus {
    pub paused: bool,
    pub shed: u8,
    pub busy: bool,
    pub shadow: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ServerStatus {
    pub address: String,
    pub up: bool,
    pub slots: usize,
    pub in_use: usize,
    pub waiting: usize,
}

pub(super) async fn show(State(admin): Shared, Query(query): Query<StatusQuery>) -> Reply<Status> {
    let only = query.sale.as_deref().filter(|sale| !sale.is_empty()).map(|sale| admin.sale(sale)).transpose()?;
    let mut status = Status::of(&admin, &query);
    status.sales.retain(|name, _| only.as_ref().is_none_or(|only| only.name == *name));
    Ok(Json(status))
}

impl Status {
    pub(super) fn of(admin: &Admin, query: &StatusQuery) -> Self {
        let (gate, rules) = (&admin.gate, admin.gate.rules());
        let site = gate.controls.load().site.clone();
        let servers = rules.backends().map(|backend| ServerStatus {
            address: backend.server.address.to_string(),
            up: !backend.is_down(),
            slots: backend.slots.total(),
            in_use: backend.slots.in_use(),
            waiting: backend.slots.waiting(),
        });
        let named = |counts: &RequestCounts| counts.totals().map(|(name, count)| (name.to_owned(), count)).collect();
        let sales =
            rules.config.sales.iter().map(|sale| (sale.name.clone(), SaleStatus::of(gate, &rules, sale, query)));
        let mut status = Self {
            now: clock::show(clock::now()),
            sales: sales.collect(),
            site: SiteStatus { paused: site.paused, shed: site.shed, busy: site.busy, shadow: rules.config.shadow },
            ledger: LedgerStatus::of(&gate.ledger),
            servers: servers.collect(),
            records: gate.records.lock().clone(),
            alarms: Vec::new(),
            requests: named(&gate.telemetry.requests),
            would_refuse: named(&gate.telemetry.would_refuse),
        };
        status.would_refuse.retain(|_, count| *count > 0);
        status.alarms = alarms::raise(admin, &status);
        status
    }
}

impl SaleStatus {
    fn of(gate: &Gate, rules: &Rules, sale: &Sale, query: &StatusQuery) -> Self {
        let (now, mut totals) = (clock::now(), ItemStatus::default());
        let wanted = query.item.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
        let listings = rules.listings_of(&sale.name);
        let mut items = Vec::new();
        for listing in listings {
            let (id, item) = (&listing.line.item.id, ItemStatus::of(&gate.ledger, listing));
            totals.add(&item);
            items.extend(id.contains(&wanted).then_some((id, item)));
        }
        if let Some(limit) = query.limit.filter(|limit| *limit < items.len()) {
            let trouble = |item: &ItemStatus| (item.over, item.in_doubt, item.held + item.waiting, item.sold);
            items.select_nth_unstable_by_key(limit, |(id, item)| (std::cmp::Reverse(trouble(item)), id.len(), *id));
            items.truncate(limit);
        }
        let switches = gate.controls.load().of_sale(&sale.name).cloned().unwrap_or_default();
        Self {
            state: gate.sale_state(rules, sale, now).name().into(),
            opens: sale.schedule.opens.map(clock::show),
            closes: sale.schedule.closes.map(clock::show),
            next_wave: sale.next_wave(now).map(clock::show),
            paused: switches.paused,
            shed: switches.shed,
            item_count: listings.len(),
            totals,
            items: items.into_iter().map(|(id, item)| (id.clone(), item)).collect(),
        }
    }
}

impl ItemStatus {
    fn of(ledger: &Ledger, listing: &Listing) -> Self {
        let counts = ledger.read(|book| book.counts(&listing.line.item));
        Self {
            total: counts.total,
            available: counts.available(),
            held: counts.held(),
            sold: counts.sold,
            in_doubt: counts.in_doubt,
            over: counts.over(),
            waiting: listing.line.waiting() as i64,
        }
    }

    fn add(&mut self, other: &Self) {
        self.total += other.total;
        self.available += other.available;
        self.held += other.held;
        self.sold += other.sold;
        self.in_doubt += other.in_doubt;
        self.over += other.over;
        self.waiting += other.waiting;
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
