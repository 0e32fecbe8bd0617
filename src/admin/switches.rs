//! Pause, shed, the busy page, and vouching for a gate.

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use super::failure::{Failure, Input, Reply};
use crate::sale::{Member, Switches, Transition, roster};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SwitchChange {
    pub sale: Option<String>,
    pub paused: Option<bool>,
    pub shed: Option<u8>,
    pub busy: Option<bool>,
}

pub(super) async fn change(State(admin): Shared, input: Input<SwitchChange>) -> Reply<Value> {
    let Json(SwitchChange { sale, paused, shed, busy }) = input?;
    if let Some(sale) = &sale {
        admin.sale(sale)?;
    }
    if (paused, shed, busy) == (None, None, None) {
        return Err(Failure::invalid("give `paused`, `shed` or `busy`"));
    }
    if shed.is_some_and(|percent| percent > 100) {
        return Err(Failure::invalid("`shed` is a percentage, from 0 to 100"));
    }
    if sale.is_some() && busy.is_some() {
        return Err(Failure::invalid("the busy page is for the whole site, not for one sale"));
    }
    let site = admin.gate.controls.load().site.clone();
    if sale.is_some() && (site.paused && paused == Some(false) || shed.is_some_and(|percent| percent < site.shed)) {
        return Err(Failure::conflict("that is set for all sales; change it without naming a sale"));
    }
    let set = |switches: &mut Switches| {
        switches.paused = paused.unwrap_or(switches.paused);
        switches.shed = shed.unwrap_or(switches.shed);
        switches.busy = busy.unwrap_or(switches.busy);
    };
    // "Resume" with no sale named means all of them, whichever way each was paused.
    let clear = |switches: &mut Switches| {
        switches.paused &= paused != Some(false);
        switches.shed = if shed.is_some() { 0 } else { switches.shed };
    };
    let ledger = &admin.gate.ledger;
    ledger
        .update(|book, now| {
            let others = Switches::all(book).filter(|other| sale.is_none() && !other.sale.is_empty());
            let cleared = others.filter_map(|other| Switches::change(book, &other.sale, clear, now));
            Transition::all(cleared.chain(Switches::change(book, sale.as_deref().unwrap_or_default(), set, now)))
        })
        .await?;
    if paused == Some(false) {
        admin.gate.breaker.reset();
    }
    admin.gate.refresh_controls();
    let action = match (paused, busy) {
        (Some(true), _) => "pause",
        (Some(false), _) => "resume",
        (None, Some(_)) => "busy",
        (None, None) => "shed",
    };
    tracing::info!(action, sale, shed, busy, "operator");
    Ok(Json(json!({})))
}

pub(super) async fn vouch(State(admin): Shared, Path(gate): Path<String>) -> Reply<Value> {
    let ledger = &admin.gate.ledger;
    if ledger.read(|book| book.get(&Member::id(&gate)).is_none()) {
        return Err(Failure::not_found(format!(
            "no gate named {gate} is on the roster; `stockgate status` lists them"
        )));
    }
    ledger.update(|book, now| roster::vouch(book, &gate, now)).await?;
    tracing::info!(action = "vouch", gate, "operator");
    Ok(Json(json!({})))
}
