//! A shop from `tests/shops` on a PHP-FPM and a database of its own.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::database::Database;
use super::process::{Folder, Process, program};
use super::{Endpoint, Port, wait_until};

const SCHEMA: &str =
    "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, buyer VARCHAR(200), item VARCHAR(64), quantity INT)";
/// As many as the gate's default `max_in_flight`.
const WORKERS: usize = 16;
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shop");

pub struct Shop {
    fpm: Option<Process>,
    endpoint: Endpoint,
    root: PathBuf,
    database: Database,
    folder: Folder,
    port: Option<Port>,
}

/// A request that reached PHP.
#[derive(Debug, Deserialize)]
pub struct Arrival {
    pub method: String,
    pub query: String,
    pub buyer: String,
}

#[derive(Debug)]
pub struct Order {
    pub buyer: String,
    pub item: String,
    pub quantity: i64,
}

/// Stalls the requests that name it, until it is released or dropped.
pub struct Hold(File);

impl Shop {
    pub fn start() -> Self {
        Self::start_fixture("plain")
    }

    pub fn start_fixture(name: &str) -> Self {
        Self::new(name, Some(Port::claim()))
    }

    /// `examples/shop`, whose orders only `sql` can read.
    pub fn start_example() -> Self {
        let shop = Self::start_fixture(EXAMPLE);
        shop.sql(include_str!("../../../examples/shop/schema.sql"));
        shop
    }

    pub fn start_on_unix_socket() -> Self {
        Self::new("plain", None)
    }

    /// Kills PHP-FPM. Its address stays reserved for `resume`.
    pub fn stop(&mut self) {
        self.fpm = None;
        wait_until("the workers to exit", || self.endpoint.try_connect().is_err());
    }

    pub fn resume(&mut self) {
        let mut command = program("php-fpm[0-9.]*");
        command.args(["--nodaemonize", "--force-stderr", "--allow-to-run-as-root", "--fpm-config"]);
        command.arg(self.folder.write("fpm.conf", self.fpm_config()));
        let fpm = self.fpm.insert(Process::spawn(&mut command, self.folder.join("fpm.log")));
        fpm.wait_until_listening(&self.endpoint);
    }

    pub fn process(&self) -> &Process {
        self.fpm.as_ref().expect("a running PHP-FPM")
    }

    pub fn port(&self) -> &Port {
        self.port.as_ref().expect("a shop on TCP")
    }

    pub fn fastcgi(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The shop as an entry of `upstream.servers`.
    pub fn url(&self) -> String {
        self.endpoint.url("fastcgi")
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A file in the folder where the shop's scripts keep their state.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// What `echo.php` reports as `shop`.
    pub fn name(&self) -> &str {
        &self.database.name
    }

    /// Stalls requests with `stall=NAME` or `stall_after=NAME` in their query.
    pub fn hold(&self, name: &str) -> Hold {
        let file = File::create(self.folder.join(&format!("hold-{name}"))).unwrap();
        file.lock().unwrap();
        Hold(file)
    }

    pub fn requests(&self) -> Vec<Arrival> {
        let log = fs::read_to_string(self.folder.join("requests.jsonl")).unwrap_or_default();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        wait_until(&format!("{count} requests to reach PHP"), || self.requests().len() >= count);
    }

    /// For `--database`.
    pub fn database_url(&self) -> String {
        format!("mysql://root@localhost/{}?socket={}", self.database.name, self.database.socket().display())
    }

    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        self.database.query(sql)
    }

    pub fn orders(&self) -> Vec<Order> {
        let rows = self.database.query("SELECT buyer, item, quantity FROM orders ORDER BY id");
        let order =
            |row: Vec<String>| Order { buyer: row[0].clone(), item: row[1].clone(), quantity: row[2].parse().unwrap() };
        rows.into_iter().map(order).collect()
    }

    #[track_caller]
    pub fn wait_for_orders(&self, count: usize) {
        wait_until(&format!("{count} orders"), || self.orders().len() >= count);
    }

    /// The buyer of each order, oldest first.
    pub fn buyers(&self) -> Vec<String> {
        self.orders().into_iter().map(|order| order.buyer).collect()
    }

    pub fn distinct_buyers(&self) -> usize {
        self.buyers().into_iter().collect::<HashSet<_>>().len()
    }

    pub fn units_ordered(&self, item: &str) -> i64 {
        self.orders().iter().filter(|order| order.item == item).map(|order| order.quantity).sum()
    }

    fn new(fixture: &str, port: Option<Port>) -> Self {
        let folder = Folder::new();
        let endpoint = port.as_ref().map_or_else(|| Endpoint::Unix(folder.join("fpm.sock")), Port::endpoint);
        let (root, database) = (fixtures().join(fixture), Database::create(SCHEMA));
        let mut shop = Self { fpm: None, endpoint, root, database, folder, port };
        shop.resume();
        shop
    }

    fn fpm_config(&self) -> String {
        let (state, listen) = (self.folder.path().display(), self.endpoint.to_string());
        let prepend = if self.root == Path::new(EXAMPLE) { PathBuf::new() } else { fixtures().join("prepend.php") };
        format!(
            r#"[global]
error_log = "{state}/fpm.log"
[shop]
listen = "{listen}"
pm = static
pm.max_children = {WORKERS}
; Scripts of any name run, so that only the gate keeps uploads from running.
security.limit_extensions =
env[SHOP_STATE] = "{state}"
env[SHOP_DATABASE] = "{database}"
env[SHOP_DATABASE_SOCKET] = "{socket}"
env[SHOP_DSN] = "mysql:unix_socket={socket};dbname={database}"
env[SHOP_DB_USER] = root
php_admin_value[auto_prepend_file] = "{prepend}"
php_admin_value[upload_tmp_dir] = "{state}"
php_admin_value[post_max_size] = 64M
php_admin_value[upload_max_filesize] = 64M
php_admin_value[output_buffering] = 0
php_admin_value[display_errors] = 0
php_admin_value[log_errors] = 1
; Cookies reach $_REQUEST, as they do in a PHP without a php.ini.
php_admin_value[request_order] = GPC
"#,
            listen = listen.trim_start_matches("unix:"),
            database = self.database.name,
            socket = self.database.socket().display(),
            prepend = prepend.display(),
        )
    }
}

impl Hold {
    pub fn release(self) {
        self.0.unlock().unwrap();
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shops")
}
