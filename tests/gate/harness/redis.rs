//! A Redis server or Sentinel that saves nothing unless told to.

use std::path::PathBuf;

use redis::{Connection, FromRedisValue};
use rustix::process::Signal;

use super::process::{Folder, Process, program};
use super::wait::PATIENCE;
use super::{Port, wait_until};

/// The tests' own login, so that they can lock the default user.
const OWN_USER: &str = "user tests on >tests ~* &* +@all";

pub struct Redis {
    process: Option<Process>,
    program: &'static str,
    pub port: Port,
    folder: Folder,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With more lines of `redis.conf`.
    pub fn start_with(settings: &str) -> Self {
        Self::new("redis-server", &format!("save \"\"\nrepl-diskless-sync-delay 0\n{settings}"))
    }

    /// A Sentinel that alone decides on the master `shop`. Returns once it knows a replica to promote.
    pub fn start_sentinel(master: &Port, more_settings: &str) -> Self {
        let settings = format!(
            "sentinel monitor shop 127.0.0.1 {} 1\nsentinel down-after-milliseconds shop 2000\n\
             sentinel failover-timeout shop 4000\n{more_settings}",
            master.number()
        );
        let sentinel = Self::new("redis-sentinel", &settings);
        wait_until("Sentinel to find the replica", || sentinel.query::<String>("INFO sentinel").contains("slaves=1"));
        sentinel
    }

    pub fn start_idle_sentinel() -> Self {
        Self::new("redis-sentinel", "")
    }

    /// Returns once it has the master's data.
    pub fn follow(&self, master: &Self) {
        self.run(&format!("REPLICAOF 127.0.0.1 {}", master.port.number()));
        self.wait_until_linked();
    }

    pub fn wait_until_linked(&self) {
        wait_until("the replica's link", || self.info("master_link_status").as_deref() == Some("up"));
    }

    pub fn wait_until_master(&self) {
        // Sentinel cuts off every client of the replica that it promotes.
        let info = || redis::cmd("INFO").arg("replication").query::<String>(&mut self.try_connect()?);
        wait_until("the promotion", || info().is_ok_and(|info| info.contains("role:master")));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts from the last `SAVE`, or empty.
    pub fn resume(&mut self) {
        let mut command = program(self.program);
        command.arg(self.folder.join("redis.conf")).current_dir(self.folder.path());
        let process = self.process.insert(Process::spawn(&mut command, self.folder.join("redis.log")));
        process.wait_until_listening(&self.port.endpoint());
        wait_until("Redis to load", || redis::cmd("PING").exec(&mut self.connect()).is_ok());
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running Redis")
    }

    pub fn signal(&self, signal: Signal) {
        self.process().signal(signal);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.port)
    }

    #[track_caller]
    pub fn run(&self, command: &str) {
        self.query::<redis::Value>(command);
    }

    /// Sends a command whose words are separated by spaces.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<_> = command.split(' ').collect();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connect()).expect(command)
    }

    pub fn info(&self, field: &str) -> Option<String> {
        let info: String = self.query("INFO");
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).map(String::from)
    }

    fn new(program: &'static str, settings: &str) -> Self {
        let (port, folder) = (Port::claim(), Folder::new());
        folder.write("redis.conf", format!("bind 127.0.0.1\nport {}\n{OWN_USER}\n{settings}\n", port.number()));
        let mut redis = Self { process: None, program, port, folder };
        redis.resume();
        redis
    }

    fn connect(&self) -> Connection {
        self.try_connect().unwrap()
    }

    fn try_connect(&self) -> redis::RedisResult<Connection> {
        let client = redis::Client::open(format!("redis://tests:tests@{}", self.port))?;
        let connection = client.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        Ok(connection)
    }
}
