//! Child processes and folders that never outlive the tests.

use std::env;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use regex::Regex;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, kill_process_group, prlimit};

use super::Endpoint;
use super::wait::{wait_for, wait_until};

/// Finds a program by a pattern for its name. A missing one fails the test, since a skipped test proves nothing.
pub fn program(pattern: &str) -> Command {
    let name = Regex::new(&format!("^(?:{pattern})$")).unwrap();
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .chain(["/usr/sbin", "/usr/local/sbin", "/usr/libexec"].map(PathBuf::from))
        .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
        .find(|entry| name.is_match(&entry.file_name().to_string_lossy()));
    Command::new(found.unwrap_or_else(|| panic!("{pattern} is not installed; scripts/test installs it")).path())
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[derive(Debug)]
pub struct Finished {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.success, "the command failed:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(!self.success, "the command succeeded:\n{}", self.text());
        self
    }
}

/// Runs a command that ends by itself.
pub fn run(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A server and its workers. A failing test prints the end of its log.
pub struct Process {
    child: Child,
    log: PathBuf,
    killer: Option<Cleanup>,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).process_group(0);
        let child = command.spawn().unwrap();
        let killer = Some(Cleanup::new(r#"kill -KILL "-$0""#, &child.id().to_string()));
        Self { child, log, killer }
    }

    #[track_caller]
    pub fn wait_until_listening(&mut self, endpoint: &Endpoint) {
        wait_until(&format!("a listener on {endpoint}"), || {
            assert!(self.exit_status().is_none(), "the server for {endpoint} exited");
            endpoint.try_connect().is_ok()
        });
    }

    pub fn resident_bytes(&self) -> usize {
        self.memory("VmRSS:")
    }

    /// Leaves out the program's own pages, which the kernel drops and reads back as it likes.
    pub fn anonymous_bytes(&self) -> usize {
        self.memory("RssAnon:")
    }

    fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
    }

    pub fn limit_open_files(&self, limit: Option<u64>) {
        self.limit(Resource::Nofile, limit);
    }

    /// Counts the entries of a folder under `/proc/PID`: `fd` for descriptors, `task` for threads.
    pub fn count(&self, folder: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{folder}", self.child.id())).unwrap().count()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its workers too.
    pub fn pause_for(&self, pause: Duration) {
        kill_process_group(Pid::from_child(&self.child), Signal::STOP).unwrap();
        thread::sleep(pause);
        kill_process_group(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }

    /// A full disk that needs no root: writes beyond this offset fail, in every file. `None` makes room again.
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        self.limit(Resource::Fsize, bytes);
    }

    #[track_caller]
    pub fn wait_for_exit(mut self) -> ExitStatus {
        wait_for("the process to exit", || self.exit_status())
    }

    fn limit(&self, resource: Resource, limit: Option<u64>) {
        let maximum = getrlimit(resource).maximum;
        prlimit(Some(Pid::from_child(&self.child)), resource, Rlimit { current: limit.or(maximum), maximum }).unwrap();
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.killer.take());
        let _ = self.child.wait();
        if thread::panicking() {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

/// A temporary folder.
pub struct Folder {
    path: PathBuf,
    _remover: Cleanup,
}

impl Folder {
    pub fn new() -> Self {
        let path = tempfile::Builder::new().prefix("stockgate-test-").tempdir().unwrap().keep();
        // The second try is for a server that was still writing when the tests ended.
        let remover = Cleanup::new(r#"rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#, path.to_str().unwrap());
        Self { path, _remover: remover }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::write(&path, contents).unwrap();
        path
    }
}

/// A shell command that runs when its input closes: on drop, and also when the tests end without unwinding.
struct Cleanup(Child);

impl Cleanup {
    fn new(script: &str, argument: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read line; {script}"), argument]);
        // A group of its own keeps it clear of the Ctrl-C that it has to clean up after.
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Self(shell.spawn().unwrap())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.wait();
    }
}
