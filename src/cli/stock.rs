//! `stockgate stock`: preheat and change a sale's totals.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};

use super::client::Client;
use super::sheet::{self, Numbers, Totals};
use super::table;
use crate::admin::status::Status;
use crate::admin::stock::{StockReport, StockRequest};
use crate::config::{Sources, parse_units};
use crate::php::number;
use crate::php::urlencode;
use crate::reconcile::Database;

const CHANGES_SHOWN: usize = 50;

#[derive(Args)]
pub struct StockArgs {
    #[command(subcommand)]
    change: Change,
    /// The sale [default: the only one]
    #[arg(long, global = true, value_name = "NAME")]
    sale: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(Subcommand)]
enum Change {
    /// Set totals from a sheet or from the shop's database, all or nothing. Repeating it refills nothing
    Load {
        /// A CSV file with the columns `item` and `stock`
        #[arg(required_unless_present = "query", conflicts_with = "query")]
        sheet: Option<PathBuf>,
        /// A read-only query that gives `item` and `stock`. Items that have begun to sell keep their totals
        #[arg(long, value_name = "SQL")]
        query: Option<String>,
        /// mysql://USER:PASSWORD@HOST:3306/NAME [default: `database` under [records]]
        #[arg(long, value_name = "URL", env = "STOCKGATE_DATABASE", hide_env_values = true)]
        database: Option<String>,
    },
    /// Set an item's total, which includes what is already sold
    Set {
        item: String,
        #[arg(value_parser = parse_units)]
        total: u32,
    },
    /// Add units to an item's total, or take some away
    Add {
        item: String,
        #[arg(allow_negative_numbers = true)]
        units: i64,
    },
    /// Take an item out of the sale, so that it is ordinary trade again
    Remove { item: String },
}

pub fn run(args: StockArgs, sources: &Sources) -> anyhow::Result<()> {
    let client = Client::new(sources)?;
    let before_waves = matches!(args.change, Change::Load { .. });
    let mut request = StockRequest { dry_run: args.dry_run, before_waves, ..StockRequest::default() };
    match args.change {
        Change::Load { sheet: Some(path), .. } => {
            let read = std::fs::read(&path).map_err(anyhow::Error::from).and_then(|bytes| sheet::parse(&bytes));
            request.totals = read.with_context(|| path.display().to_string())?;
        }
        Change::Load { query, database, .. } => {
            let configured = || sources.load().ok()?.0.records.database.map(|url| url.0);
            let url =
                database.or_else(configured).context("name the shop's database with --database, or under [records]")?;
            request.totals = client.block_on(from_database(&url, &query.unwrap_or_default()))?;
            // The shop's column is what is left, and stops being a total at the first sale.
            request.keep_started = true;
        }
        Change::Set { item, total } => request.totals = [(item, total)].into(),
        Change::Add { item, units } => request.add = [(item, units)].into(),
        Change::Remove { item } => request.remove = vec![item],
    }
    let sale = args.sale.map_or_else(|| only_sale(&client), Ok)?;
    print(&client.post(&format!("/api/sales/{}/stock", urlencode(&sale)), &request)?, args.dry_run)
}

fn only_sale(client: &Client) -> anyhow::Result<String> {
    let status: Status = client.get("/api/sales?limit=0")?;
    match &status.sales.keys().collect::<Vec<_>>()[..] {
        [only] => Ok(only.to_string()),
        [] => bail!("the config has no sale; add a [[sale]] with a name, and reload"),
        names => bail!("name the sale with --sale; the config has {names:?}"),
    }
}

async fn from_database(url: &str, query: &str) -> anyhow::Result<Totals> {
    let table = Database::new(url)?.query(query).await?;
    let (Some(item), Some(stock)) = (table.column("item"), table.column("stock")) else {
        bail!("the query must give columns named `item` and `stock`: SELECT id AS item, quantity AS stock ...");
    };
    let rows =
        table.rows.into_iter().zip(1..).map(|(mut cells, row)| {
            (row, cells[item].take().unwrap_or_default(), cells[stock].take().unwrap_or_default())
        });
    sheet::totals(rows.collect(), Numbers::Plain)
}

fn print(report: &StockReport, is_dry_run: bool) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    let shown = |total: Option<u32>| total.map_or("-".into(), |total| total.to_string());
    let rows: Vec<_> = (report.changes.iter().take(CHANGES_SHOWN))
        .map(|change| {
            vec![change.item.to_string(), shown(change.before), shown(change.after), change.taken.to_string()]
        })
        .collect();
    if !rows.is_empty() {
        table::print(&mut out, &["item", "total before", "total after", "taken"], 1, &rows)?;
    }
    if report.changes.len() > rows.len() {
        writeln!(out, "... and {} more", report.changes.len() - rows.len())?;
    }
    let verb = if is_dry_run { "would change" } else { "changed" };
    writeln!(out, "{} item(s) {verb}, {} unchanged.", report.changes.len(), report.unchanged)?;
    if !report.kept.is_empty() {
        writeln!(
            out,
            "{} item(s) have begun to sell and keep their totals; `stock set` changes those.",
            report.kept.len()
        )?;
    }
    let over = report.changes.iter().filter(|change| change.after.is_some_and(|total| change.taken > total.into()));
    if let count @ 1.. = over.count() {
        writeln!(out, "Warning: for {count} item(s), more units are already taken than the new total.")?;
    }
    let ids = || report.changes.iter().filter(|change| change.after.is_some()).map(|change| &change.item);
    let is_number = |id: &str| number::canonical(id.as_bytes()).is_some();
    let has_numbers = ids().any(|id| is_number(id));
    if let Some(id) = ids().find(|id| !is_number(id) && (has_numbers || id.bytes().all(|byte| byte.is_ascii_digit()))) {
        writeln!(out, "Warning: {id} is matched as text. If the shop's ids are numbers, write the plain number.")?;
    }
    if report.changes.iter().any(|change| change.after.is_none()) {
        writeln!(out, "A removed item is ordinary trade: the gate no longer limits its orders.")?;
    }
    Ok(())
}
