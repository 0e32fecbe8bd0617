//! Commands, flags and exit codes: 0 for success, 1 for a failure, 2 for a mistake in the command line.

mod check;
mod client;
mod rehearse;
mod settings;
mod status;
mod table;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::settings::{AllSettings, Target};
use crate::config::Report;
use crate::{server, telemetry};

/// A flash-sale admission proxy for unmodified PHP shops
#[derive(Parser)]
#[command(name = "stockgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gate, until TERM or INT
    Run(AllSettings),
    /// Report every mistake in the settings, changing nothing
    Check(AllSettings),
    /// Show the running gate's stock
    Status {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Stop waiting for a gate that is gone for good
    Vouch {
        /// As `stockgate status` names them
        #[arg(required = true)]
        gates: Vec<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Send a crowd of buyers to a URL, placing real orders
    Rehearse(rehearse::Args),
}

pub fn main() -> ExitCode {
    let Err(error) = execute(Cli::parse().command) else { return ExitCode::SUCCESS };
    // `stockgate status | head` is no failure.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let prefix = if error.is::<Report>() { "" } else { "error: " };
    let _ = writeln!(std::io::stderr(), "{prefix}{error:#}");
    ExitCode::FAILURE
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Run(settings) => {
            let (config, _warnings) = settings.sources.load()?;
            telemetry::start_logging();
            server::run(config)
        }
        Command::Vouch { gates, target } => {
            let client = client::Client::new(&target.sources)?;
            gates.iter().try_for_each(|gate| client.post(&format!("/api/gates/{gate}/vouch"), &()).map(drop))
        }
        Command::Check(settings) => check::run(&settings.sources),
        Command::Status { json, target } => status::run(&client::Client::new(&target.sources)?, json),
        Command::Rehearse(args) => rehearse::run(args),
    }
}
