//! `stockgate status`.

use std::io::{BufWriter, Write};

use super::client::Client;
use super::table;
use crate::admin::status::Status;

pub fn run(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let json = client.get("/api/sales")?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    if as_json {
        out.write_all(&json)?;
        writeln!(out)?;
        return Ok(out.flush()?);
    }
    let status: Status = serde_json::from_slice(&json)?;
    let mut rows = Vec::new();
    for (name, sale) in &status.sales {
        for (id, item) in &sale.items {
            let counts = [item.total, item.available, item.held, item.sold, item.in_doubt, item.over];
            let names = [name.to_string(), sale.state.clone(), id.to_string()];
            rows.push(names.into_iter().chain(counts.map(|count| count.to_string())).collect());
        }
    }
    let heading = ["sale", "state", "item", "total", "available", "held", "sold", "in doubt", "over"];
    table::print(&mut out, &heading, 3, &rows)?;
    if !status.ledger.gates.is_empty() {
        writeln!(out, "\nGates: {} (this is {})", status.ledger.gates.join(", "), status.ledger.gate)?;
    }
    if let Some(why) = &status.ledger.why {
        writeln!(out, "\n{why}")?;
    }
    let requests = status.requests.iter().filter(|(_, count)| **count > 0);
    let requests: Vec<String> = requests.map(|(outcome, count)| format!("{count} {outcome}")).collect();
    if !requests.is_empty() {
        writeln!(out, "\nRequests: {}", requests.join(", "))?;
    }
    Ok(out.flush()?)
}
