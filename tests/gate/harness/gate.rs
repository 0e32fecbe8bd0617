//! The built `stockgate` binary, with a config file and a state folder of its own.

use std::env;
use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;

use super::process::{Folder, Process};
use super::wait::poll;
use super::{Endpoint, Finished, Port, Reply, Request, Server, get, run, wait_until};

const CONFIG: &str = "stockgate.toml";

pub struct Gate {
    process: Option<Process>,
    listen: Endpoint,
    admin: Port,
    folder: Folder,
    _port: Option<Port>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub struct Counts {
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    pub in_doubt: u64,
}

impl Gate {
    /// Starts a gate. The harness supplies `listen`, `admin` and `state_dir`.
    pub fn start(config: impl Display) -> Self {
        let mut gate = Self::stopped(config);
        gate.resume();
        gate
    }

    pub fn start_on_unix_socket(config: impl Display) -> Self {
        let mut gate = Self::new(config, None);
        gate.resume();
        gate
    }

    /// Starts it in its folder, through a command that ends by executing its arguments, such as `prlimit`.
    pub fn start_under(wrapper: &[&str], config: impl Display) -> Self {
        let mut gate = Self::stopped(config);
        gate.resume_under(wrapper);
        gate
    }

    /// A gate that is configured, but not running yet.
    pub fn stopped(config: impl Display) -> Self {
        Self::new(config, Some(Port::claim()))
    }

    pub fn configure(&self, config: impl Display) {
        let own = format!("listen = \"{}\"\nadmin = \"{}\"\nstate_dir = \"state\"\n", self.listen, self.admin);
        self.write(CONFIG, format!("{own}{config}"));
    }

    /// Writes a file beside the config.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.folder.write(name, contents)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Runs the gate on its config file and whatever state it has.
    pub fn resume(&mut self) {
        self.launch(&mut self.command(&["run"]));
    }

    /// The same with no room for any file to grow, until `Process::limit_file_size` makes some.
    pub fn resume_on_full_disk(&mut self) {
        self.resume_under(&["prlimit", "--fsize=0:"]);
    }

    fn resume_under(&mut self, wrapper: &[&str]) {
        let (run, mut command) = (self.command(&["run"]), Command::new(wrapper[0]));
        command.args(&wrapper[1..]).arg(run.get_program()).args(run.get_args()).current_dir(self.folder.path());
        for (name, _) in run.get_envs() {
            command.env_remove(name);
        }
        self.launch(&mut command);
    }

    /// Runs the gate by a command of the test's making.
    pub fn launch(&mut self, command: &mut Command) {
        let process = self.process.insert(Process::spawn(command, self.folder.join("gate.log")));
        process.wait_until_listening(&self.admin.endpoint());
        process.wait_until_listening(&self.listen);
        assert_eq!(self.admin().send(get("/livez")).status, 200);
    }

    /// Runs a gate that must refuse to start, and returns its complaint.
    #[track_caller]
    pub fn fail_to_start(&self) -> String {
        let log = self.write("failure.log", "");
        assert!(!Process::spawn(&mut self.command(&["run"]), log.clone()).wait_for_exit().success());
        fs::read_to_string(log).unwrap()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running gate")
    }

    pub fn resident_bytes(&self) -> usize {
        self.process().resident_bytes()
    }

    /// `None` lifts the limit again.
    pub fn limit_open_files(&self, limit: Option<u64>) {
        self.process.as_ref().expect("a running gate").limit_open_files(limit);
    }

    pub fn signal(&self, signal: Signal) {
        self.process().signal(signal);
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.take().expect("a running gate").wait_for_exit()
    }

    /// TERM, which must end in a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait_for_exit().success());
    }

    #[track_caller]
    pub fn restart_with(&mut self, config: impl Display) {
        self.stop();
        self.configure(config);
        self.resume();
    }

    /// The binary with no arguments, and none of the caller's `STOCKGATE_*` variables. `TEST_GATE_BIN` names
    /// another build.
    pub fn binary() -> Command {
        let mut command = Command::new(env::var_os("TEST_GATE_BIN").unwrap_or(env!("CARGO_BIN_EXE_stockgate").into()));
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("STOCKGATE_")) {
            command.env_remove(name);
        }
        command
    }

    /// `stockgate ARGUMENTS -c FILE`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Self::binary();
        command.args(arguments).arg("-c").arg(self.path(CONFIG));
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Finished {
        run(&mut self.command(arguments))
    }

    pub fn admin(&self) -> Endpoint {
        self.admin.endpoint()
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.path("state/admin.token")).unwrap().trim().to_owned()
    }

    /// What `status --json` prints, without the cost of a process.
    pub fn status(&self) -> Value {
        self.api(get("/api/sales")).json()
    }

    pub fn api(&self, request: Request) -> Reply {
        self.admin().send(request.header("Authorization", format!("Bearer {}", self.token())))
    }

    pub fn sale_state(&self, sale: &str) -> String {
        self.status()["sales"][sale]["state"].as_str().unwrap().into()
    }

    pub fn counts(&self, item: &str) -> Counts {
        let status = self.status();
        let counts = status["sales"].as_object().unwrap().values().find_map(|sale| sale["items"].get(item));
        Counts::deserialize(counts.unwrap_or_else(|| panic!("no item {item} in {status}"))).unwrap()
    }

    /// Waits, because a settlement may follow the reply.
    #[track_caller]
    pub fn expect_counts(&self, item: &str, expected: Counts) {
        poll(|| (self.counts(item) == expected).then_some(()));
        assert_eq!(self.counts(item), expected);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("gate.log")).unwrap()
    }

    #[track_caller]
    pub fn expect_log(&self, text: &str) {
        wait_until(&format!("{text:?} in the log"), || self.log().to_lowercase().contains(&text.to_lowercase()));
    }

    fn new(config: impl Display, port: Option<Port>) -> Self {
        let folder = Folder::new();
        let listen = port.as_ref().map_or_else(|| Endpoint::Unix(folder.join("http.sock")), Port::endpoint);
        let gate = Self { process: None, listen, admin: Port::claim(), folder, _port: port };
        gate.configure(config);
        gate
    }
}

impl Server for Gate {
    fn endpoint(&self) -> Endpoint {
        self.listen.clone()
    }
}

/// Reads as `Counts::available(2).sold(1)`. What is not named is 0.
impl Counts {
    pub fn available(available: u64) -> Self {
        Self { available, ..Self::default() }
    }

    pub fn held(self, held: u64) -> Self {
        Self { held, ..self }
    }

    pub fn sold(self, sold: u64) -> Self {
        Self { sold, ..self }
    }

    pub fn in_doubt(self, in_doubt: u64) -> Self {
        Self { in_doubt, ..self }
    }
}
