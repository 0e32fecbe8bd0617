//! `stockgate check`.

use std::collections::HashSet;
use std::io::Write;

use super::table;
use crate::clock;
use crate::config::{Config, SETTINGS, Sources};
use crate::reconcile::orders;
use crate::sale::Phase;

pub fn run(sources: &Sources, reads_records: bool) -> anyhow::Result<()> {
    let (config, warnings) = sources.load()?;
    let (mut out, mut notes) = (std::io::stdout().lock(), std::io::stderr());
    if !warnings.is_empty() {
        writeln!(notes, "{warnings}\n")?;
    }
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_known = name == "STOCKGATE_CONFIG" || SETTINGS.iter().any(|setting| setting.variable() == name);
        if name.starts_with("STOCKGATE_") && !is_known {
            writeln!(notes, "warning: {name} is not a setting, and is ignored\n")?;
        }
    }
    for sale in &config.sales {
        let when = match (sale.schedule.phase(clock::now()), sale.schedule.opens, sale.schedule.closes) {
            (Phase::Upcoming, Some(opens), _) => format!("opens {}", clock::show(opens)),
            (Phase::Open, _, Some(closes)) => format!("open until {}", clock::show(closes)),
            (Phase::Closed, _, Some(closes)) => format!("closed since {}", clock::show(closes)),
            _ => "open".into(),
        };
        let units: u64 = sale
            .stock
            .iter()
            .map(|(_, units)| *units)
            .chain(sale.due_in_waves(i64::MAX).into_values())
            .map(u64::from)
            .sum();
        writeln!(out, "sale {}: {units} unit(s) of {} item(s), {when}", sale.name, sale.stock.len())?;
    }
    if reads_records {
        show_records(&mut out, &config)?;
    }
    Ok(writeln!(out, "The config is OK.")?)
}

/// Earlier orders too, so that the query can be tried before the sale.
fn show_records(out: &mut impl Write, config: &Config) -> anyhow::Result<()> {
    const NEWEST_SHOWN: usize = 10;
    let ids = config
        .sales
        .iter()
        .flat_map(|sale| sale.stock.iter().map(|(id, _)| id).chain(sale.parents.iter().map(|(id, _)| id)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut reading = runtime.block_on(orders::read(&config.records, ids.clone(), 0))?;
    let on_sale: HashSet<&str> = ids.map(|id| id.as_str()).collect();
    if let Some(problem) = reading.unguarded_variation(|id| on_sale.contains(id)) {
        anyhow::bail!(problem);
    }
    writeln!(out, "\nThe records have {} order line(s) of the config's items, from any time.", reading.rows.len())?;
    reading.rows.sort_by_key(|row| std::cmp::Reverse(row.created));
    let rows: Vec<Vec<String>> = (reading.rows.iter().take(NEWEST_SHOWN))
        .map(|row| {
            let (created, status) =
                (clock::show(row.created.unwrap_or(0).saturating_mul(1000)), format!("{:?}", row.status));
            let texts =
                [&*row.order_id, &created, &row.item, &row.buyer, &status.to_lowercase(), &row.quantity.to_string()];
            texts.map(|text| text.escape_debug().to_string()).into()
        })
        .collect();
    if rows.is_empty() {
        writeln!(out, "A wrong table gives no rows too. Place a test order, and look again.")?;
    } else {
        table::print(out, &["order", "created", "item", "buyer", "status", "units"], 5, &rows)?;
    }
    if !reading.unknown_statuses.is_empty() {
        writeln!(out, "The statuses {:?} are in no list, so they count as sold.", reading.unknown_statuses)?;
    }
    Ok(writeln!(out)?)
}
