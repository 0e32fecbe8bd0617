//! `stockgate explain`.

use std::io::Write;

use super::client::Client;
use super::curl::Curl;
use crate::admin::explain::Described;
use crate::config::Sources;
use crate::gate::{Explanation, Gate};
use crate::store::Ledger;

pub fn run(curl: Curl, sources: &Sources) -> anyhow::Result<()> {
    let (request, mut out) = (curl.describe()?, std::io::stdout().lock());
    let request_line = format!("{} {}", request.method, request.target);
    let explanation = match Client::new(sources).ok().filter(Client::is_reachable) {
        Some(client) => client.post("/api/explain", &request)?,
        None if sources.file.is_none() => anyhow::bail!("no running gate was found; name its config with -c"),
        None => {
            writeln!(out, "No running gate was found, so this is by the config alone, with nothing sold.\n")?;
            by_config(request, sources)?
        }
    };
    writeln!(out, "request  {request_line}")?;
    writeln!(out, "route    {}", explanation.route.as_deref().unwrap_or("none"))?;
    for item in &explanation.items {
        writeln!(out, "item     {} x {} (sale {}, {} available)", item.item, item.units, item.sale, item.available)?;
    }
    if explanation.items.is_empty() {
        writeln!(out, "item     none on sale")?;
    }
    writeln!(out, "buyer    {}", explanation.buyer.as_deref().unwrap_or("none"))?;
    writeln!(out, "verdict  {}: {}", explanation.verdict, explanation.detail)?;
    if explanation.shadow {
        writeln!(out, "\nShadow mode is on, so it is forwarded whatever the verdict.")?;
    }
    Ok(())
}

/// A gate of its own, on a ledger that is thrown away.
fn by_config(request: Described, sources: &Sources) -> anyhow::Result<Explanation> {
    let ((config, _warnings), scratch) = (sources.load()?, tempfile::tempdir()?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let gate = Gate::new(config, Ledger::open(scratch.path(), None)?)?;
        gate.ledger.start_selling(|| gate.rules().config.clone()).await;
        let visit = request.into_visit(&gate.rules().config)?;
        Ok(gate.explain(visit).await)
    })
}
