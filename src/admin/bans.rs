//! Bans of addresses, networks and buyers.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use axum::Json;
use axum::extract::State;
use compact_str::{CompactString, format_compact};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use super::failure::{Failure, Input, Reply};
use crate::clock;
use crate::config::parse_duration;
use crate::filter::IpRange;
use crate::sale::{Ban, BanKind, buyer_id, millis};

const MAX_REASON: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BanRequest {
    pub address: Option<String>,
    pub buyer: Option<String>,
    #[serde(rename = "for")]
    pub duration: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BanList {
    pub bans: Vec<ShownBan>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShownBan {
    pub kind: BanKind,
    pub target: CompactString,
    pub until: String,
    pub reason: String,
}

impl From<&Ban> for ShownBan {
    fn from(ban: &Ban) -> Self {
        Self { kind: ban.kind, target: ban.target.clone(), until: clock::show(ban.until), reason: ban.reason.clone() }
    }
}

impl BanRequest {
    fn target(&self) -> Result<(BanKind, CompactString), Failure> {
        match (&self.address, &self.buyer) {
            (Some(address), None) => {
                Ok((BanKind::Address, one_spelling(address.trim().parse().map_err(Failure::invalid)?)))
            }
            (None, Some(buyer)) => match buyer_id(buyer.as_bytes()) {
                Ok(Some(id)) => Ok((BanKind::Buyer, id)),
                _ => Err(Failure::invalid("that is not a buyer's id")),
            },
            _ => Err(Failure::invalid("name either an address or a buyer")),
        }
    }
}

/// So that `unban` finds a ban however either was written.
fn one_spelling(range: IpRange) -> CompactString {
    let (first, last, host_bits): (IpAddr, IpAddr, _) = match range {
        IpRange::V4(first, last) => {
            (Ipv4Addr::from(first).into(), Ipv4Addr::from(last).into(), (first ^ last).count_ones())
        }
        IpRange::V6(first, last) => {
            (Ipv6Addr::from(first).into(), Ipv6Addr::from(last).into(), (first ^ last).count_ones())
        }
    };
    let prefix = if first.is_ipv4() { 32 } else { 128 } - host_bits as u8;
    match IpNet::new(first, prefix) {
        _ if first == last => format_compact!("{first}"),
        Ok(network) if (network.network(), network.broadcast()) == (first, last) => format_compact!("{network}"),
        _ => format_compact!("{first}-{last}"),
    }
}

pub(super) async fn list(State(admin): Shared) -> Json<BanList> {
    Json(BanList { bans: admin.gate.ledger.read(|book| Ban::in_force(book, clock::now()).map(Into::into).collect()) })
}

pub(super) async fn impose(State(admin): Shared, input: Input<BanRequest>) -> Reply<ShownBan> {
    let Json(request) = input?;
    let (kind, target) = request.target()?;
    let duration = parse_duration(request.duration.as_deref().unwrap_or("1h")).map_err(Failure::invalid)?;
    let reason = request.reason.unwrap_or_default().chars().filter(|c| !c.is_control()).take(MAX_REASON).collect();
    let ban = Ban { kind, target, until: clock::now() + millis(duration), reason };
    admin.gate.ledger.update(|book, now| ban.impose(book, now)).await?;
    admin.gate.refresh_controls();
    let shown = ShownBan::from(&ban);
    tracing::info!(
        action = "ban",
        ?kind,
        who = shown.target.as_str(),
        until = shown.until,
        reason = shown.reason,
        "operator"
    );
    Ok(Json(shown))
}

pub(super) async fn lift(State(admin): Shared, input: Input<BanRequest>) -> Reply<Value> {
    let (kind, target) = input?.target()?;
    if admin.gate.ledger.update(|book, now| Ban::lift(book, kind, &target, now)).await?.is_none() {
        return Err(Failure::not_found(format!("there is no ban on exactly {target}; `stockgate bans` lists them")));
    }
    admin.gate.refresh_controls();
    tracing::info!(action = "unban", ?kind, who = target.as_str(), "operator");
    Ok(Json(json!({})))
}
