//! The ledger's file: SQLite, with one row of JSON for each record.

use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use compact_str::{CompactString, format_compact};
use foldhash::HashMap;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, params};

use super::journal::Change;
use crate::sale::Entry;

const FORMAT: i64 = 1;
/// "SGat"
const APPLICATION_ID: i64 = 0x5347_6174;
const SCHEMA: &str = "
    CREATE TABLE records (id TEXT PRIMARY KEY, entry TEXT NOT NULL, crc INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);";
const WAY_OUT: &str = "Restore the whole state_dir from a backup. To forget every sale instead, remove it";
/// This note is in the file itself for as long as SQLite's log may hold changes that the file lacks.
const NEEDS_LOG: &str = "needs_log";

pub struct LedgerFile {
    connection: Connection,
    path: PathBuf,
    says_it_needs_log: bool,
}

impl LedgerFile {
    /// Also returns the gate's name. The file that holds it proves that a ledger once existed here.
    pub fn open(state_dir: &Path) -> anyhow::Result<(Self, CompactString)> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(state_dir).with_context(|| {
            format!("cannot create {}; set state_dir to a folder that this user may write", state_dir.display())
        })?;
        let (path, name_path) = (state_dir.join("ledger.db"), state_dir.join("gate.id"));
        if !path.exists() {
            ensure!(!name_path.exists(), "the ledger {} is missing. {WAY_OUT}", path.display());
            create(&path, state_dir).with_context(|| format!("cannot create the ledger {}", path.display()))?;
        }
        let connection = connect(&path).map_err(|error| explain(error, &path))?;
        let file = Self { connection, path, says_it_needs_log: false };
        if !name_path.exists() {
            let mut temporary = tempfile::NamedTempFile::new_in(state_dir)?;
            writeln!(temporary, "{}", new_name()?)?;
            publish(temporary, &name_path, state_dir)?;
        }
        let name = fs::read_to_string(&name_path).with_context(|| format!("cannot read {}", name_path.display()))?;
        Ok((file, name.trim().into()))
    }

    pub fn load(&self, mut put: impl FnMut(Entry), notes: &mut HashMap<String, String>) -> anyhow::Result<()> {
        let mut read = || -> anyhow::Result<()> {
            let verdict: String = self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            ensure!(verdict == "ok", "{verdict}");
            let mut select = self.connection.prepare("SELECT entry, crc FROM records")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let json = row.get_ref(0)?.as_bytes()?;
                ensure!(crc32fast::hash(json) == row.get::<_, u32>(1)?, "a record fails its checksum");
                put(serde_json::from_slice(json)?);
            }
            let mut select = self.connection.prepare("SELECT key, value FROM notes")?;
            *notes = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
            Ok(())
        };
        read().map_err(|error| anyhow!("the ledger {} is damaged ({error}). {WAY_OUT}", self.path.display()))
    }

    /// One transaction, and one sync.
    pub fn write(&mut self, changes: &[Change]) -> anyhow::Result<()> {
        if !self.says_it_needs_log {
            self.connection.execute("INSERT OR IGNORE INTO notes VALUES (?, '')", [NEEDS_LOG])?;
            self.empty_log()?;
            self.says_it_needs_log = true;
        }
        let transaction = self.connection.transaction()?;
        let mut put = transaction.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?)")?;
        for change in changes {
            match change {
                Change::Put(entry) => {
                    let json = entry.to_json()?;
                    put.execute(params![entry.id.as_str(), str::from_utf8(&json)?, crc32fast::hash(&json)])?
                }
                Change::Remove(id) => {
                    transaction.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id.as_str()])?
                }
                Change::Note(key, value) => {
                    transaction.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", params![key, value])?
                }
            };
        }
        drop(put);
        Ok(transaction.commit()?)
    }

    /// Until the next write, a copy of the file alone has every sale.
    pub fn stand_alone(&mut self) -> rusqlite::Result<()> {
        self.says_it_needs_log = false;
        // A checkpoint that is cut short could otherwise move the note's removal, and not the sales before it.
        self.empty_log()?;
        self.connection.execute("DELETE FROM notes WHERE key = ?", [NEEDS_LOG])?;
        self.empty_log()
    }

    /// SQLite does this by itself only every thousand pages.
    fn empty_log(&self) -> rusqlite::Result<()> {
        self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
    }
}

/// Built aside and then moved into place, so that a file without its tables is always a damaged one.
fn create(path: &Path, folder: &Path) -> anyhow::Result<()> {
    let temporary = tempfile::NamedTempFile::new_in(folder)?;
    let setup =
        format!("BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {SCHEMA} COMMIT;");
    Connection::open(temporary.path())?.execute_batch(&setup)?;
    publish(temporary, path, folder)
}

fn publish(temporary: tempfile::NamedTempFile, path: &Path, folder: &Path) -> anyhow::Result<()> {
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(path)?;
    Ok(fs::File::open(folder)?.sync_all()?)
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    // SQLite would take an empty file for a new database, and discard its log.
    ensure!(fs::metadata(path)?.len() > 0, "it is damaged (the file is empty). {WAY_OUT}");
    let log = path.with_extension("db-wal");
    let had_log = log.try_exists()?;
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Long enough for a killed gate's lock to go.
    connection.busy_timeout(Duration::from_secs(1))?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    ensure!(pragma("application_id")? == APPLICATION_ID, "it is damaged, or is not a stockgate ledger. {WAY_OUT}");
    match pragma("user_version")? {
        FORMAT => {}
        format => bail!("it has format {format} and this version reads {FORMAT}. Run a newer stockgate"),
    }
    ensure!(
        had_log || !connection.prepare("SELECT 1 FROM notes WHERE key = ?")?.exists([NEEDS_LOG])?,
        "its latest sales are in {0}, which is missing. Copy it from where the ledger came from. To go on without \
         those sales, which may then be sold again, create {0} as an empty file",
        log.display()
    );
    // SQLite would remove the log on closing. Before this line that is wanted: a refusal must leave none behind.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT;")?;
    Ok(connection)
}

fn explain(error: anyhow::Error, path: &Path) -> anyhow::Error {
    let path = path.display();
    match error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DatabaseBusy) => anyhow!("another gate is using {path}. Each needs a state_dir of its own"),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            anyhow!("the ledger {path} is damaged ({error}). {WAY_OUT}")
        }
        _ => anyhow!("cannot open the ledger {path}: {error}"),
    }
}

/// The host's name helps an operator find the gate, and the random part tells its gates apart.
fn new_name() -> anyhow::Result<CompactString> {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "gate".into());
    let host: String = host.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(16).collect();
    Ok(format_compact!("{host}-{:06x}", getrandom::u32()? >> 8))
}
