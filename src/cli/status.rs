//! `stockgate status`.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use clap::Args;

use super::client::Client;
use super::table;
use crate::admin::status::{ItemStatus, Status};
use crate::php::urlencode;

const ITEMS_SHOWN: usize = 30;

#[derive(Args)]
pub struct StatusArgs {
    /// Print JSON, with every item, instead of a table
    #[arg(long)]
    json: bool,
    /// Only this sale
    #[arg(long, value_name = "NAME")]
    sale: Option<String>,
    /// Only items whose id holds this text
    #[arg(long, value_name = "TEXT")]
    item: Option<String>,
    /// List every item, not only the busiest of each sale
    #[arg(long)]
    all: bool,
}

pub fn run(args: &StatusArgs, client: &Client) -> anyhow::Result<()> {
    let [sale, item] = [&args.sale, &args.item].map(|text| urlencode(text.as_deref().unwrap_or_default()));
    let limit = if args.json || args.all { String::new() } else { format!("&limit={ITEMS_SHOWN}") };
    let json = client.get_bytes(&format!("/api/sales?sale={sale}&item={item}{limit}"))?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    if args.json {
        out.write_all(&json)?;
        writeln!(out)?;
    } else {
        print(&mut out, &serde_json::from_slice(&json)?)?;
    }
    Ok(out.flush()?)
}

fn print(out: &mut impl Write, status: &Status) -> std::io::Result<()> {
    let mut rows = Vec::new();
    for (name, sale) in &status.sales {
        let mut row = |label: String, item: &ItemStatus| {
            let counts = [item.total, item.available, item.held, item.sold, item.in_doubt, item.over];
            let names = [name.to_string(), sale.state.clone(), label];
            rows.push(names.into_iter().chain(counts.map(|count| count.to_string())).collect());
        };
        let mut items: Vec<_> = sale.items.iter().collect();
        items.sort_by_key(|(id, _)| id.parse::<u64>().ok());
        items.into_iter().for_each(|(id, item)| row(id.to_string(), item));
        if sale.item_count != 1 {
            row(format!("(all {})", sale.item_count), &sale.totals);
        }
    }
    let heading = ["sale", "state", "item", "total", "available", "held", "sold", "in doubt", "over"];
    table::print(out, &heading, 3, &rows)?;
    if !status.ledger.gates.is_empty() {
        writeln!(out, "\nGates: {} (this is {})", status.ledger.gates.join(", "), status.ledger.gate)?;
    }
    print_counts(out, "Requests", &status.requests)?;
    print_counts(out, "Would refuse", &status.would_refuse)?;
    status.alarms.iter().try_for_each(|alarm| writeln!(out, "\n{}: {}", alarm.level, alarm.message))
}

fn print_counts(out: &mut impl Write, title: &str, counts: &BTreeMap<String, u64>) -> std::io::Result<()> {
    let counts = counts.iter().filter(|(_, count)| **count > 0);
    let counts: Vec<String> = counts.map(|(outcome, count)| format!("{count} {outcome}")).collect();
    if counts.is_empty() { Ok(()) } else { writeln!(out, "\n{title}: {}", counts.join(", ")) }
}
