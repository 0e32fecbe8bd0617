//! Read-only queries on the shop's MySQL or MariaDB.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, SslOpts, Value};

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_ROWS: usize = 2_000_000;

pub struct Database(Opts);

/// A query's result as text. Column names are in lower case.
#[derive(Debug, Default)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }
}

impl Database {
    /// The error never repeats the URL, which holds a password.
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let Ok(options) = Opts::from_url(&url.replacen("mariadb://", "mysql://", 1)) else {
            bail!(
                "write the database like mysql://USER:PASSWORD@HOST:3306/NAME, and add ?require_ssl=true for TLS. \
                 In the password, write # as %23, / as %2F and ? as %3F"
            );
        };
        let tls = options.ssl_opts().cloned().map(trusting_the_system);
        // The library would otherwise ask the server for its socket's path and try that too.
        Ok(Self(OptsBuilder::from_opts(options).ssl_opts(tls).prefer_socket(false).into()))
    }

    /// A prepared statement is one statement, and the session cannot write, so a mistaken query changes nothing.
    pub async fn query(&self, sql: &str) -> anyhow::Result<Table> {
        let run = async {
            let mut connection = Conn::new(self.0.clone()).await.map_err(|error| {
                // Each of the library's layers repeats the one below it.
                anyhow!("cannot connect to the shop's database: {}", anyhow!(error).root_cause())
            })?;
            // The server's own default may show uncommitted orders, or lock the shop out of the rows that were read.
            connection.query_drop("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
            connection.query_drop(limits()).await?;
            connection.query_drop("START TRANSACTION READ ONLY").await?;
            let mut result =
                connection.exec_iter(sql.trim().trim_end_matches(';'), ()).await.context("the query failed")?;
            let columns = result.columns_ref().iter().map(|column| column.name_str().to_lowercase()).collect();
            let mut table = Table { columns, rows: Vec::new() };
            while let Some(row) = result.next().await? {
                anyhow::ensure!(table.rows.len() < MAX_ROWS, "the query gives more than {MAX_ROWS} rows");
                table.rows.push(row.unwrap().into_iter().map(text).collect());
            }
            let _ = connection.disconnect().await;
            Ok(table)
        };
        tokio::time::timeout(PATIENCE, run).await.context("the shop's database did not answer within a minute")?
    }
}

pub fn is_missing_table(error: &anyhow::Error) -> bool {
    const ER_NO_SUCH_TABLE: u16 = 1146;
    matches!(error.downcast_ref(), Some(mysql_async::Error::Server(error)) if error.code == ER_NO_SUCH_TABLE)
}

/// The library knows only public authorities, and hosted databases have their own. It would fail on one odd certificate.
fn trusting_the_system(tls: SslOpts) -> SslOpts {
    let certificates = rustls_native_certs::load_native_certs().certs.into_iter();
    let usable = certificates.filter(|certificate| rustls::RootCertStore::empty().add(certificate.clone()).is_ok());
    tls.with_root_certs(usable.map(|certificate| certificate.to_vec().into()).collect())
}

/// A query goes on after its client has left, so the server must end it too, or slow ones would pile up in the shop's
/// database. Its own `sql_select_limit` would drop orders without a word. MariaDB reads only the first comment, and
/// MySQL only the second.
fn limits() -> String {
    let (rows, seconds, millis) = (MAX_ROWS + 1, PATIENCE.as_secs(), PATIENCE.as_millis());
    format!(
        "SET SESSION sql_select_limit = {rows} /*M!100101 , max_statement_time = {seconds} */ \
         /*!50708 , max_execution_time = {millis} */"
    )
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::NULL => None,
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        other => Some(other.as_sql(true).trim_matches('\'').to_owned()),
    }
}
