//! One MariaDB server for the whole run, with a database for each shop.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Endpoint;
use super::process::{Folder, Process, is_root, program, run};

static SERVER: LazyLock<MariaDb> = LazyLock::new(|| MariaDb::start(&[]));

pub struct Database {
    pub name: String,
}

impl Database {
    pub fn create(schema: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed));
        SERVER.query(&format!("CREATE DATABASE {name}; USE {name}; {schema}"));
        Self { name }
    }

    pub fn socket(&self) -> PathBuf {
        SERVER.socket.clone()
    }

    pub fn query(&self, sql: &str) -> Vec<Vec<String>> {
        SERVER.query(&format!("USE {}; {sql}", self.name))
    }
}

pub struct MariaDb {
    socket: PathBuf,
    client: PathBuf,
    _process: Process,
    _folder: Folder,
}

impl MariaDb {
    pub fn start(arguments: &[String]) -> Self {
        let folder = Folder::new();
        let (socket, data) = (folder.join("mariadb.sock"), folder.join("data"));
        fs::create_dir(&data).unwrap();
        let mut command = program("mariadbd");
        // Without grant tables it starts on an empty folder, which saves the seconds of mariadb-install-db.
        command
            .args(["--no-defaults", "--skip-grant-tables", "--skip-networking", "--max-connections=500"])
            .args(["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--innodb-use-native-aio=0"])
            .arg(format!("--datadir={}", data.display()))
            .arg(format!("--tmpdir={}", folder.path().display()))
            .arg(format!("--socket={}", socket.display()))
            .args(is_root().then_some("--user=root"))
            .args(arguments);
        let mut process = Process::spawn(&mut command, folder.join("mariadb.log"));
        process.wait_until_listening(&Endpoint::Unix(socket.clone()));
        Self { socket, client: program("mariadb").get_program().into(), _process: process, _folder: folder }
    }

    fn query(&self, sql: &str) -> Vec<Vec<String>> {
        let mut client = std::process::Command::new(&self.client);
        client.args(["--no-defaults", "--batch", "--skip-column-names", "--user=root", "--execute", sql]);
        let rows = run(client.arg("--socket").arg(&self.socket)).succeeded().stdout;
        rows.lines().map(|row| row.split('\t').map(String::from).collect()).collect()
    }
}
