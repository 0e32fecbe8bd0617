//! Writes standard error from a thread of its own, so that a reader who stalls cannot stall a request.

use std::io::{self, Write};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const MAX_BACKLOG: usize = 4 << 20;
/// Lets a busy gate's lines share one write and one wake-up.
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(2);
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { text: Vec::new(), dropped_lines: 0, is_writing: false });
static HAS_TEXT: Condvar = Condvar::new();
static IS_WRITTEN: Condvar = Condvar::new();

struct Backlog {
    text: Vec<u8>,
    dropped_lines: u64,
    is_writing: bool,
}

/// Takes one whole line with each write.
pub struct Lines;

/// Dropping it waits a moment for the last lines.
#[must_use]
pub struct Writer(());

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut backlog = BACKLOG.lock();
        if backlog.text.len() < MAX_BACKLOG {
            backlog.text.extend_from_slice(line);
        } else {
            backlog.dropped_lines += 1;
        }
        drop(backlog);
        HAS_TEXT.notify_one();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writer {
    pub(super) fn start() -> io::Result<Self> {
        std::thread::Builder::new().name("log".into()).spawn(write_backlog).map(|_| Self(()))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let is_behind = |backlog: &mut Backlog| backlog.is_writing || !backlog.text.is_empty();
        IS_WRITTEN.wait_while_for(&mut BACKLOG.lock(), is_behind, PATIENCE_AT_EXIT);
    }
}

fn write_backlog() {
    loop {
        let mut backlog = BACKLOG.lock();
        HAS_TEXT.wait_while(&mut backlog, |backlog| backlog.text.is_empty());
        let (text, dropped) = (std::mem::take(&mut backlog.text), std::mem::take(&mut backlog.dropped_lines));
        backlog.is_writing = true;
        drop(backlog);
        // There is nowhere to report a closed standard error, or its full disk.
        let _ = io::stderr().write_all(&text);
        if dropped > 0 {
            tracing::error!(lines = dropped, "standard error was not being read, so the log has a gap");
        }
        BACKLOG.lock().is_writing = false;
        IS_WRITTEN.notify_one();
        std::thread::sleep(PAUSE_BETWEEN_WRITES);
    }
}
