//! Commands, flags and exit codes: 0 for success, 1 for a failure, 2 for a mistake in the command line.

mod check;
mod client;
mod curl;
mod draw;
mod explain;
mod init;
mod manuals;
mod rehearse;
mod settings;
pub mod sheet;
mod status;
mod steer;
mod stock;
mod table;
mod winners;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::client::Client;
use self::settings::{AllSettings, Target};
use crate::config::{Report, Sources};
use crate::{server, telemetry};

/// A flash-sale admission proxy for unmodified PHP shops
#[derive(Parser)]
#[command(name = "stockgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Command {
    /// Write a starting config, and say what to change in Nginx
    Init(Box<init::Args>),
    /// Run the gate, until TERM or INT. HUP reloads the config
    Run(AllSettings),
    /// Report every mistake in the settings, changing nothing
    Check {
        /// Also run the [records] query, and show what it finds
        #[arg(long)]
        records: bool,
        #[command(flatten)]
        settings: AllSettings,
    },
    /// Show the route, items, buyer and verdict of a request, changing nothing
    Explain(Box<curl::Curl>),
    /// Send a crowd of buyers to a URL, placing real orders
    Rehearse(rehearse::Args),
    /// Show the running gate's stock and alarms
    Status(status::StatusArgs),
    /// Load or change a sale's totals
    Stock(stock::StockArgs),
    /// List who won, in order
    Winners(winners::WinnersArgs),
    /// Check a queue's draw
    #[command(subcommand)]
    Draw(draw::DrawCommand),
    #[command(flatten)]
    Steer(steer::Steer),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages to a folder
    Man { folder: PathBuf },
}

pub fn main() -> ExitCode {
    let Cli { command, target } = Cli::parse();
    let Err(error) = execute(command, target.sources) else { return ExitCode::SUCCESS };
    // `stockgate status | head` is no failure.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let prefix = if error.is::<Report>() || error.to_string().starts_with("error: ") { "" } else { "error: " };
    let _ = writeln!(std::io::stderr(), "{prefix}{error:#}");
    ExitCode::FAILURE
}

fn execute(command: Command, target: Sources) -> anyhow::Result<()> {
    match command {
        Command::Init(args) => init::run(&args, &target),
        Command::Run(settings) => {
            server::survive_file_size_limit()?;
            let sources = settings.over(target);
            let (config, warnings) = sources.load()?;
            let _log = telemetry::start_logging(config.log)?;
            warnings.log_warnings();
            server::run(config, sources)
        }
        Command::Check { records, settings } => check::run(&settings.over(target), records),
        Command::Explain(curl) => explain::run(*curl, &target),
        Command::Rehearse(args) => rehearse::run(args),
        Command::Status(args) => status::run(&args, &Client::new(&target)?),
        Command::Stock(args) => stock::run(args, &target),
        Command::Winners(args) => winners::run(&args, &Client::new(&target)?),
        Command::Draw(command) => draw::run(command),
        Command::Steer(command) => steer::run(command, &Client::new(&target)?),
        Command::Completions { shell } => manuals::print_completions(Cli::command(), shell),
        Command::Man { folder } => manuals::write_man_pages(Cli::command(), &folder),
    }
}
