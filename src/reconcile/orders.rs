//! Turns the shop's order rows into lines of the sale.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, bail};
use compact_str::CompactString;
use mysql_async::Value;
use serde::{Deserialize, Serialize};

use super::database::is_missing_table;
use super::{Database, Table};
use crate::config::Records;
use crate::filter::network_of;
use crate::sale::party::email_pseudonym;
use crate::sale::records::{CLOCK_SLACK, OrderLine, OrderStatus};
use crate::sale::{ItemKey, MAX_UNITS, Millis, buyer_id};

/// One line of one order, from the query or the admin API.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    #[serde(deserialize_with = "text_or_number")]
    pub order_id: CompactString,
    #[serde(deserialize_with = "text_or_number")]
    pub item: CompactString,
    /// The product of which `item` is a variation.
    #[serde(default, deserialize_with = "text_or_number")]
    pub parent: CompactString,
    #[serde(default = "one")]
    pub quantity: u32,
    pub status: OrderStatus,
    /// In seconds since 1970.
    pub created: Option<i64>,
    #[serde(default, deserialize_with = "text_or_number")]
    pub buyer: CompactString,
    #[serde(default)]
    pub email: String,
    pub address: Option<IpAddr>,
}

fn one() -> u32 {
    1
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<CompactString, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text.into()),
        serde_json::Value::Number(number) => Ok(number.to_string().into()),
        _ => Err(serde::de::Error::custom("expected a string or a number")),
    }
}

/// An item, and the time in which the shop's orders of it belong to the sale.
pub struct OnSale {
    pub item: ItemKey,
    pub from: Millis,
    pub until: Option<Millis>,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub rows: Vec<Row>,
    /// Statuses that the config does not list. Their orders count as sold, which is the safe side.
    pub unknown_statuses: BTreeSet<String>,
}

impl Reading {
    /// A cart lists a variation by its own id, so a parent on sale does not guard it.
    pub fn unguarded_variation(&self, is_on_sale: impl Fn(&str) -> bool) -> Option<String> {
        let is_on_sale = |id: &str| is_on_sale(&id.to_ascii_lowercase());
        let Row { item, parent, .. } =
            self.rows.iter().find(|row| !is_on_sale(&row.item) && is_on_sale(&row.parent))?;
        Some(format!(
            "Item {parent:?} is ordered as its variation {item:?}, which nothing guards. Add it to `families`."
        ))
    }
}

/// Runs the query for these items, from `since` on.
pub async fn read(
    records: &Records,
    ids: impl Iterator<Item = &CompactString>,
    since: Millis,
) -> anyhow::Result<Reading> {
    let (url, queries) = records.source().context("[records] has no `database` or no `query`")?;
    let ids: Vec<String> = ids.map(|id| Value::from(id.as_str()).as_sql(false)).collect();
    let since = ((since - CLOCK_SLACK) / 1000).max(0).to_string();
    let (ids, database) = (if ids.is_empty() { "NULL".into() } else { ids.join(",") }, Database::new(url)?);
    let mut table = Ok(Table::default());
    for query in queries {
        table = database.query(&query.replace("${since}", &since).replace("${items}", &ids)).await;
        if !table.as_ref().is_err_and(is_missing_table) {
            break;
        }
    }
    parse(records, &table?)
}

fn parse(records: &Records, table: &Table) -> anyhow::Result<Reading> {
    if let Some(missing) =
        ["order_id", "item", "quantity", "status", "created"].iter().find(|name| table.column(name).is_none())
    {
        bail!("the query gives no column named `{missing}`; it needs order_id, item, quantity, status and created");
    }
    let mut reading = Reading::default();
    for cells in &table.rows {
        let cell = |name: &str| table.column(name).and_then(|at| cells[at].as_deref()).unwrap_or_default().trim();
        let number = |name: &str, unit: &str| {
            let order = cell("order_id");
            cell(name)
                .parse::<f64>()
                .ok()
                .with_context(|| format!("order {order:?}: `{name}` is {:?}, not {unit}", cell(name)))
        };
        let known = records.status(cell("status"));
        if known.is_none() {
            reading.unknown_statuses.insert(cell("status").into());
        }
        let Some(status) = known.unwrap_or(Some(OrderStatus::Sold)) else { continue };
        reading.rows.push(Row {
            order_id: cell("order_id").into(),
            item: cell("item").into(),
            parent: cell("parent").into(),
            quantity: number("quantity", "a number")?.ceil() as u32,
            status,
            created: Some(number("created", "seconds since 1970; use UNIX_TIMESTAMP()")? as i64),
            buyer: cell("buyer").into(),
            email: cell("email").into(),
            address: cell("address").parse().ok(),
        });
    }
    Ok(reading)
}

/// One line for each order and sale item.
pub fn lines(rows: &[Row], on_sale: impl Fn(&str) -> Option<OnSale>, now: Millis) -> Vec<OrderLine> {
    let mut lines: BTreeMap<(ItemKey, &str), OrderLine> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.quantity > 0 && !row.order_id.is_empty()) {
        let find = |id: &str| on_sale(&id.trim().to_ascii_lowercase());
        let Some(OnSale { item, from, until }) = find(&row.item).or_else(|| find(&row.parent)) else { continue };
        let created = row.created.map_or(now, |seconds| seconds.saturating_mul(1000).clamp(0, Millis::MAX / 2));
        let line = lines.entry((item.clone(), &row.order_id)).or_insert_with(|| OrderLine {
            order: row.order_id.clone(),
            item,
            units: 0,
            status: row.status,
            created,
            // Guests are customer 0.
            buyer: buyer_id(row.buyer.as_bytes()).ok().flatten().filter(|id| id != "0"),
            email: email_pseudonym(row.email.as_bytes()),
            address: row.address.map(network_of),
            // The records keep whole seconds.
            is_during_sale: created + 999 >= from && until.is_none_or(|until| created < until),
        });
        line.units = line.units.saturating_add(row.quantity).min(MAX_UNITS);
    }
    lines.into_values().collect()
}
