//! The commands that steer a running sale, each one call of the admin API.

use std::io::Write;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::Value;

use super::client::Client;
use super::table;
use crate::admin::bans::{BanList, BanRequest, ShownBan};
use crate::admin::reservations::{Cancellation, Listed, Resolution};
use crate::admin::switches::SwitchChange;
use crate::php::urlencode;
use crate::sale::{BanKind, State};

#[derive(Subcommand)]
pub enum Steer {
    /// Make the running gate read its config again. A bad file changes nothing
    Reload,
    /// Stop selling; purchases get `paused`
    Pause(OneSale),
    /// Sell again
    Resume(OneSale),
    /// Turn away a share of sale requests; 0 stops it
    Shed {
        #[arg(value_parser = percent)]
        percent: u8,
        #[command(flatten)]
        which: OneSale,
    },
    /// Give everyone but callbacks the static busy page
    Busy { switch: Switch },
    /// Ban an address, a network or a buyer for a while
    Ban {
        #[command(flatten)]
        who: Who,
        #[arg(long = "for", value_name = "DURATION", default_value = "1h")]
        duration: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Lift a ban
    Unban(Who),
    /// List the bans in force
    Bans(AsJson),
    /// List the units in doubt
    Doubts {
        #[command(flatten)]
        which: OneSale,
        #[command(flatten)]
        format: AsJson,
    },
    /// Settle doubts, once you have looked at the shop's orders
    Resolve {
        /// As `stockgate doubts` lists them
        #[arg(required = true)]
        ids: Vec<String>,
        /// `sold` if the shop has the order; `released` puts the units back on sale
        #[arg(long = "as", value_name = "FATE")]
        fate: Fate,
    },
    /// Report that the shop cancelled an order, which puts its units back on sale
    #[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
    Cancel {
        /// The shop's order id
        #[arg(long, group = "which")]
        order: Option<String>,
        /// An id from `stockgate winners`
        #[arg(long, group = "which")]
        reservation: Option<String>,
        #[arg(long, group = "which")]
        buyer: Option<String>,
        #[arg(long)]
        item: Option<String>,
    },
    /// Stop waiting for a gate that is gone for good
    Vouch {
        /// As `stockgate status` names them
        #[arg(required = true)]
        gates: Vec<String>,
    },
    /// Move a sale that has left the config out of the ledger, into a file
    Archive { sale: String },
}

#[derive(Args)]
pub struct OneSale {
    /// Only this sale [default: all]
    #[arg(long, value_name = "NAME")]
    sale: Option<String>,
}

#[derive(Args)]
pub struct AsJson {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Who {
    /// An address, or a network such as 203.0.113.0/24
    address: Option<String>,
    /// A buyer's id
    #[arg(long)]
    buyer: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Fate {
    Sold,
    Released,
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%').parse().ok().filter(|percent| *percent <= 100).ok_or("write a percentage from 0 to 100")
}

pub fn run(command: Steer, client: &Client) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    let post = |path: &str| client.post::<Value>(path, &());
    let switch = |change: SwitchChange| client.post::<Value>("/api/switches", &change);
    let pause = |sale, paused| switch(SwitchChange { sale, paused: Some(paused), ..Default::default() });
    let said = match command {
        Steer::Reload => post("/api/reload").map(|_| "Reloaded.".into())?,
        Steer::Pause(which) => pause(which.sale, true).map(|_| "Paused.".into())?,
        Steer::Resume(which) => pause(which.sale, false).map(|_| "Resumed.".into())?,
        Steer::Shed { percent, which } => {
            switch(SwitchChange { sale: which.sale, shed: Some(percent), ..Default::default() })?;
            format!("Shedding {percent}% of sale requests.")
        }
        Steer::Busy { switch: position } => {
            switch(SwitchChange { busy: Some(position == Switch::On), ..Default::default() })?;
            format!("The busy page is {}.", if position == Switch::On { "on" } else { "off" })
        }
        Steer::Ban { who: Who { address, buyer }, duration, reason } => {
            let ban: ShownBan =
                client.post("/api/bans", &BanRequest { address, buyer, duration: Some(duration), reason })?;
            format!("Banned {} until {}.", ban.target, ban.until)
        }
        Steer::Unban(Who { address, buyer }) => {
            client.post::<Value>("/api/unban", &BanRequest { address, buyer, ..Default::default() })?;
            "Unbanned.".into()
        }
        Steer::Bans(AsJson { json: true }) => client.get::<Value>("/api/bans")?.to_string(),
        Steer::Bans(_) => return print_bans(&mut out, &client.get("/api/bans")?),
        Steer::Doubts { which, format } => {
            let doubts: Listed =
                client.get(&format!("/api/doubts?sale={}", urlencode(which.sale.unwrap_or_default())))?;
            match (format.json, doubts.reservations.is_empty()) {
                (true, _) => writeln!(out, "{}", serde_json::to_string(&doubts)?)?,
                (false, true) => writeln!(out, "No units are in doubt.")?,
                (false, false) => print_reservations(&mut out, &doubts)?,
            }
            anyhow::ensure!(!doubts.partial, super::winners::PARTIAL);
            return Ok(());
        }
        Steer::Resolve { ids, fate } => {
            let state = if fate == Fate::Sold { State::Sold } else { State::Released };
            for id in &ids {
                client.post::<Value>(&format!("/api/reservations/{}/resolve", urlencode(id)), &Resolution { state })?;
                writeln!(out, "{id} is {}.", state.name())?;
            }
            return Ok(());
        }
        Steer::Cancel { order, reservation, buyer, item } => {
            let which = Cancellation { order, reservation: reservation.map(Into::into), buyer, item };
            return print_reservations(&mut out, &client.post("/api/cancel", &which)?);
        }
        Steer::Vouch { gates } => {
            gates.iter().try_for_each(|gate| post(&format!("/api/gates/{}/vouch", urlencode(gate))).map(drop))?;
            format!("No longer waiting for {}.", gates.join(", "))
        }
        Steer::Archive { sale } => {
            let done = post(&format!("/api/sales/{}/archive", urlencode(&sale)))?;
            format!("Moved {} record(s) to {}.", done["records"], done["file"].as_str().unwrap_or_default())
        }
    };
    Ok(writeln!(out, "{said}")?)
}

fn print_bans(out: &mut impl Write, list: &BanList) -> anyhow::Result<()> {
    let row = |ban: &ShownBan| {
        let kind = if ban.kind == BanKind::Buyer { "buyer" } else { "address" };
        vec![kind.into(), ban.target.to_string(), ban.until.clone(), ban.reason.clone()]
    };
    Ok(table::print(out, &["kind", "target", "until", "reason"], 4, &list.bans.iter().map(row).collect::<Vec<_>>())?)
}

fn print_reservations(out: &mut impl Write, listed: &Listed) -> anyhow::Result<()> {
    let rows = listed.reservations.iter().map(|shown| {
        let cells = [
            &shown.id,
            &*shown.at,
            &shown.sale,
            &shown.item,
            &shown.buyer,
            shown.state.name(),
            &shown.units.to_string(),
        ];
        cells.map(String::from).into()
    });
    Ok(table::print(out, &["id", "at", "sale", "item", "buyer", "state", "units"], 6, &rows.collect::<Vec<_>>())?)
}
