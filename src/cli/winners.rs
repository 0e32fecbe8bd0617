//! `stockgate winners`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::client::Client;
use crate::admin::reservations::{Listed, Shown};
use crate::php::urlencode;

pub const PARTIAL: &str = "the gate is out of touch with the ledger, so this list may be incomplete";
const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct WinnersArgs {
    /// Only this sale
    #[arg(long, value_name = "NAME")]
    sale: Option<String>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Keep printing winners as they come, even across restarts of the gate
    #[arg(short, long)]
    follow: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Csv,
    /// One object a line
    #[value(alias = "jsonl")]
    Json,
}

pub fn run(args: &WinnersArgs, client: &Client) -> anyhow::Result<()> {
    let is_csv = args.format == Format::Csv && !args.json;
    let (mut cursor, mut printed) = (String::new(), HashSet::new());
    let Listed { reservations: mut winners, partial, .. } = fetch(args, client, &mut cursor)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    if is_csv {
        writeln!(out, "at,sale,item,buyer,units,order,id")?;
    }
    loop {
        winners.retain(|winner| printed.insert(winner.id.clone()));
        if is_csv {
            write_csv(&mut out, &winners)?
        } else {
            write_json(&mut out, &winners)?
        }
        out.flush()?;
        if !args.follow {
            anyhow::ensure!(!partial, PARTIAL);
            return Ok(());
        }
        let mut has_complained = false;
        winners = loop {
            std::thread::sleep(POLL);
            match fetch(args, client, &mut cursor) {
                Ok(listed) => break listed.reservations,
                Err(_) if has_complained => {}
                Err(error) => has_complained = writeln!(std::io::stderr(), "waiting for the gate: {error:#}").is_ok(),
            }
        };
    }
}

/// Moves the cursor only if every page arrives.
fn fetch(args: &WinnersArgs, client: &Client, cursor: &mut String) -> anyhow::Result<Listed> {
    let (sale, mut next, mut winners) =
        (urlencode(args.sale.as_deref().unwrap_or_default()), cursor.clone(), Vec::new());
    loop {
        let page: Listed = client.get(&format!("/api/winners?sale={sale}&cursor={next}"))?;
        winners.extend(page.reservations);
        next = page.cursor.unwrap_or_default();
        if !page.more {
            *cursor = next;
            // Ids begin with the time of reserving.
            winners.sort_by(|a, b| a.id.cmp(&b.id));
            return Ok(Listed { reservations: winners, partial: page.partial, ..Listed::default() });
        }
    }
}

fn write_json(out: &mut impl Write, winners: &[Shown]) -> anyhow::Result<()> {
    winners.iter().try_for_each(|winner| Ok(writeln!(out, "{}", serde_json::to_string(winner)?)?))
}

fn write_csv(out: &mut impl Write, winners: &[Shown]) -> anyhow::Result<()> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    for Shown { at, sale, item, buyer, units, order, id, .. } in winners {
        let cells = [at.as_str(), sale, item, buyer, &units.to_string(), order.as_deref().unwrap_or_default(), id];
        rows.write_record(cells.map(as_text).iter().map(|cell| cell.as_bytes()))?;
    }
    Ok(out.write_all(&rows.into_inner()?)?)
}

/// A spreadsheet runs a cell that starts like a formula. Where it splits at semicolons, so does the text after one.
fn as_text(cell: &str) -> Cow<'_, str> {
    let is_formula = |text: &str| text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']);
    if !cell.split(';').any(is_formula) {
        return cell.into();
    }
    let parts = cell.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.into() });
    parts.collect::<Vec<_>>().join(";").into()
}
