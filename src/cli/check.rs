//! `stockgate check`.

use std::io::Write;

use crate::clock;
use crate::config::{SETTINGS, Sources};
use crate::sale::Phase;

pub fn run(sources: &Sources) -> anyhow::Result<()> {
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
    Ok(writeln!(out, "The config is OK.")?)
}
