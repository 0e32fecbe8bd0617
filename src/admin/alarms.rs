//! What an operator should look at, worst first.

use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::Admin;
use super::status::Status;
use crate::clock;

/// Each is also a label of `stockgate_alarm`.
pub const CODES: [&str; 12] = [
    "over",
    "ledger",
    "doubt_pause",
    "server_down",
    "no_items",
    "in_doubt",
    "records",
    "reload_failed",
    "paused",
    "shed",
    "busy",
    "shadow",
];
const CRITICAL: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
pub struct Alarm {
    pub level: String,
    pub code: String,
    pub message: String,
}

pub(super) fn raise(admin: &Admin, status: &Status) -> Vec<Alarm> {
    let mut found: Vec<(&str, String)> = Vec::new();
    let mut when = |is_so: bool, code, message: String| found.extend(is_so.then_some((code, message)));
    for (name, sale) in &status.sales {
        let (over, in_doubt) = (sale.totals.over, sale.totals.in_doubt);
        when(over > 0, "over", format!("{name}: {over} unit(s) taken beyond the total."));
        when(
            in_doubt > 0,
            "in_doubt",
            format!("{name}: {in_doubt} unit(s) in doubt. Check the shop's orders and resolve them."),
        );
        let is_unguarded = sale.item_count == 0 && sale.state != "closed";
        when(is_unguarded, "no_items", format!("{name} has no items, so it guards nothing. Load its stock."));
        when(sale.paused, "paused", format!("{name} is paused."));
        when(sale.shed > 0, "shed", format!("{name}: {}% of requests are being shed.", sale.shed));
    }
    for server in &status.servers {
        when(!server.up, "server_down", format!("The shop's server {} is down.", server.address));
    }
    let site = &status.site;
    when(status.ledger.why.is_some(), "ledger", status.ledger.why.clone().unwrap_or_default());
    let message = "Selling is paused because purchases keep ending in doubt. Check the shop, and the route's `sold`.";
    when(admin.gate.breaker.check(clock::now()).is_err(), "doubt_pause", message.into());
    let message = "The last reload failed, so the config on disk is not the one in use.";
    when(admin.last_reload_failed.load(Ordering::Relaxed), "reload_failed", message.into());
    let problem = status.records.as_ref().and_then(|records| records.problem.clone());
    when(problem.is_some(), "records", problem.unwrap_or_default());
    when(site.paused, "paused", "All sales are paused.".into());
    when(site.shed > 0, "shed", format!("{}% of all sale requests are being shed.", site.shed));
    when(site.busy, "busy", "Everyone but callbacks gets the busy page.".into());
    when(site.shadow, "shadow", "Shadow mode: everything is forwarded, and stock is not protected.".into());

    let rank = |code: &str| CODES.iter().position(|known| *known == code).unwrap_or(0);
    found.sort_by_key(|(code, _)| rank(code));
    let level = |code| if rank(code) < CRITICAL { "critical" } else { "warning" };
    found.into_iter().map(|(code, message)| Alarm { level: level(code).into(), code: code.into(), message }).collect()
}
