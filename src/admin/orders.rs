//! The shop's orders, reported by the shop itself.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::failure::{Input, Reply};
use crate::clock;
use crate::reconcile::orders::Row;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    orders: Vec<Row>,
}

pub(super) async fn report(State(admin): Shared, input: Input<Report>) -> Reply<Value> {
    let (Json(report), rules) = (input?, std::sync::Arc::clone(&admin.gate.rules()));
    admin.ensure_whole()?;
    // The report is newer than all that the ledger has, even what it learnt in this same millisecond.
    let (lines, findings) = admin.gate.take_in_orders(&rules, &report.orders, clock::now() + 1, None).await?;
    let (lines, changes) = (lines.len(), findings.changes.len());
    tracing::info!(action = "orders", lines, changes, "operator");
    Ok(Json(
        json!({"lines": lines, "counted": findings.is_counted.iter().filter(|is| **is).count(), "changes": changes}),
    ))
}
