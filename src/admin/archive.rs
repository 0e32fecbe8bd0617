//! Moves a finished sale out of the ledger, into a file of its own.

use std::io::{BufWriter, Write};
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use serde_json::{Value, json};

use super::Shared;
use super::failure::{Failure, Reply};
use crate::clock;
use crate::sale::{Book, Entry, Transition};

const REMOVED_AT_ONCE: usize = 5000;

pub(super) async fn archive(State(admin): Shared, Path(sale): Path<String>) -> Reply<Value> {
    let ledger = &admin.gate.ledger;
    if admin.sale(&sale).is_ok() {
        let why = format!("\"{sale}\" is still in the config, which would stock it afresh; remove it and reload first");
        return Err(Failure::conflict(why));
    }
    admin.ensure_whole()?;
    // Stock comes last, so that a run that is cut short can be repeated.
    let mut entries: Vec<Arc<Entry>> =
        ledger.read(|book| book.starting_with("").filter(|entry| entry.sale() == Some(&sale)).cloned().collect());
    entries.sort_by_key(|entry| entry.stock().is_some());
    if entries.is_empty() || sale.is_empty() {
        return Err(Failure::not_found(format!("the ledger has nothing of a sale named {sale:?}")));
    }
    if entries.iter().any(|entry| entry.reservation().is_some_and(|held| held.state.is_unresolved())) {
        return Err(Failure::conflict("units of this sale are still held or in doubt; `stockgate doubts` lists them"));
    }

    let folder = admin.gate.rules().config.control.state_dir.join("archive");
    let (name, written) = (format!("{sale}-{}.jsonl", clock::now()), entries.clone());
    let file = tokio::task::spawn_blocking(move || write(&folder, &name, &written)).await;
    let file = file.map_err(Failure::internal)?.map_err(Failure::internal)?;
    for chunk in entries.chunks(REMOVED_AT_ONCE) {
        // A record that has changed since it was written out stays.
        let unchanged = |book: &Book, _| {
            Transition::all(
                chunk.iter().filter(|entry| book.get(&entry.id) == Some(entry)).map(|entry| Transition::delete(entry)),
            )
        };
        ledger.update(unchanged).await?;
    }
    tracing::info!(action = "archive", sale, records = entries.len(), file = %file.display(), "operator");
    Ok(Json(json!({"file": file, "records": entries.len()})))
}

fn write(folder: &FilePath, name: &str, entries: &[Arc<Entry>]) -> std::io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
    writeln!(out, "{}", json!({"format": 1}))?;
    for entry in entries {
        serde_json::to_writer(&mut out, entry)?;
        writeln!(out)?;
    }
    let (file, path) = (out.into_inner()?, folder.join(name));
    file.as_file().sync_all()?;
    file.persist_noclobber(&path)?;
    std::fs::File::open(folder)?.sync_all()?;
    Ok(path)
}
