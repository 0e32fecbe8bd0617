//! `stockgate rehearse`: sends a bounded crowd of distinct buyers to a URL and reports how they fared.

mod click;
mod connection;
mod crowd;
mod summary;
mod tally;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::value_parser;
use indicatif::{ProgressBar, ProgressStyle};

use self::crowd::Crowd;
use crate::config::parse_duration;

/// Every answer's latency is kept, so this bounds memory too.
const MAX_REQUESTS: u64 = 10_000_000;

/// Open files besides the connections: the standard streams, the runtime's own and the resolver's.
const SPARE_FILES: u64 = 64;

#[derive(Debug, clap::Args)]
#[command(after_help = "A rehearsal places REAL ORDERS. Aim it only at a shop that you run, ideally a staging copy.")]
pub struct Args {
    /// What a click on Buy requests. `{uid}` here, in a header or in the body becomes the buyer's id
    url: String,

    /// Distinct buyers
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=MAX_REQUESTS))]
    buyers: u64,

    /// Clicks by each buyer, sent together
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=MAX_REQUESTS))]
    clicks: u64,

    /// Requests under way at once
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u64).range(1..=50_000))]
    connections: u64,

    /// The first buyer's id; the others count up from it
    #[arg(long, value_name = "ID", default_value_t = 1, value_parser = value_parser!(u64).range(..=u64::MAX - MAX_REQUESTS))]
    first_uid: u64,

    /// A header, as `Name: value`. It replaces a default of the same name, such as `Cookie: uid={uid}`
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,

    /// The request's body: a form, unless a Content-Type header says otherwise
    #[arg(short = 'd', long, value_name = "TEXT")]
    body: Option<String>,

    /// The request's method [default: GET, or POST with a body]
    #[arg(short = 'X', long)]
    method: Option<String>,

    /// Give each buyer an address of its own in X-Forwarded-For
    #[arg(long)]
    forwarded_for: bool,

    /// Text in the shop's body or Location header that marks a win [default: any status below 400 does]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    win: Option<String>,

    /// Send nothing more after this long
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    time_limit: Duration,

    /// How long a buyer waits for an answer
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    timeout: Duration,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let requests = args.buyers * args.clicks;
    ensure!(requests <= MAX_REQUESTS, "a rehearsal is at most {MAX_REQUESTS} requests: lower --buyers or --clicks");
    allow_connections(args.connections.min(requests))?;

    // One thread, so that a rehearsal on the shop's own machine leaves it the other cores.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let crowd = runtime.block_on(Crowd::gather(&args))?;
    writeln!(io::stderr(), "Sending {} buyers to {}. This places real orders.", args.buyers, args.url)?;
    let summary = runtime.block_on(crowd.rush(progress_bar(requests)?));

    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&summary)?)?;
    } else {
        write!(io::stdout(), "{summary}")?;
    }
    if args.win.is_none() && summary.wins > 0 {
        writeln!(io::stderr(), "Many shops refuse with status 200. Use --win TEXT to tell that from an order.")?;
    }
    ensure!(summary.latency_ms.all.is_some(), "no request got an answer");
    Ok(())
}

fn allow_connections(connections: u64) -> anyhow::Result<()> {
    let needed = connections + SPARE_FILES;
    let allowed = rlimit::increase_nofile_limit(needed).context("cannot raise the limit on open files")?;
    ensure!(allowed >= needed, "only {allowed} files may be open: lower --connections or raise `ulimit -Hn`");
    Ok(())
}

fn progress_bar(requests: u64) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} clicks, {elapsed} {msg}")?;
    Ok(ProgressBar::new(requests).with_style(style))
}

#[cfg(test)]
impl Args {
    fn parse(arguments: &[&str]) -> Self {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("rehearse").no_binary_name(true));
        clap::FromArgMatches::from_arg_matches(&command.try_get_matches_from(arguments).unwrap()).unwrap()
    }
}
