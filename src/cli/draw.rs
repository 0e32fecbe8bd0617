//! `stockgate draw verify`. It needs no gate and no config, so that any buyer can run it.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use hex::FromHex;

use crate::config::decode;
use crate::lobby::draw::Draw;
use crate::sale::pass::Entrant;
use crate::sale::queue::{commitment, shuffle};

#[derive(clap::Subcommand)]
pub enum DrawCommand {
    /// Recompute a queue's order from its published draw
    Verify {
        /// What /_stockgate/sales/NAME/draw gave after the opening; - for standard input
        file: PathBuf,
        /// The hash that the same address gave before the opening
        #[arg(long, value_name = "HASH")]
        commitment: Option<String>,
        /// Your own name in the draw, as the sale's page shows it
        #[arg(long, value_name = "NAME")]
        entrant: Option<String>,
    },
}

pub fn run(DrawCommand::Verify { file, commitment: promised, entrant }: DrawCommand) -> anyhow::Result<()> {
    let path = if file.as_os_str() == "-" { "/dev/stdin".into() } else { file };
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let draw: Draw = serde_json::from_str(&decode(&bytes)).context("this is not a published draw")?;
    let (Some(seed), Some(order)) = (&draw.seed, &draw.order) else {
        bail!("the draw has not been made yet. Keep its commitment: {}", draw.commitment);
    };
    let seed = <[u8; 32]>::from_hex(seed).context("the seed is not 64 hex digits")?;
    let entrants =
        order.iter().map(Entrant::from_hex).collect::<Result<Vec<_>, _>>().context("a name is not 24 hex digits")?;

    let is_promised = |hash: &String| hash.trim().eq_ignore_ascii_case(&commitment(&seed));
    ensure!(promised.iter().chain([&draw.commitment]).all(is_promised), "the seed is not the one that was promised");
    ensure!(entrants.iter().collect::<HashSet<_>>().len() == entrants.len(), "an entrant is in the draw twice");
    if let Some(place) = shuffle(&seed, &entrants).into_iter().zip(0..).position(|(index, place)| index != place) {
        bail!("the published order is not the one that the seed gives, from place {}", place + 1);
    }

    let mut out = std::io::stdout().lock();
    writeln!(out, "The order of {} entrant(s) is the one that the seed gives.", entrants.len())?;
    if let Some(name) = entrant {
        let place = order.iter().position(|other| other.eq_ignore_ascii_case(name.trim()));
        writeln!(out, "{name} drew place {}.", place.with_context(|| format!("{name} is not in the draw"))? + 1)?;
    }
    match promised {
        Some(_) => Ok(writeln!(out, "The seed is the one that was promised before the opening.")?),
        None => Ok(writeln!(
            out,
            "To show that the seed was fixed beforehand, pass --commitment with the hash that you kept."
        )?),
    }
}
