//! Waiting on a condition instead of on the clock.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(attempt) else { panic!("gave up waiting: {what}") };
    value
}

/// For a wait of seconds on a condition that costs work. The check's last complaint is the failure.
#[track_caller]
pub fn wait_to_pass(mut check: impl FnMut() -> Result<(), String>) {
    if poll_within(Duration::from_millis(250), || check().ok()).is_none()
        && let Err(complaint) = check()
    {
        panic!("{complaint}");
    }
}

pub fn poll<T>(attempt: impl FnMut() -> Option<T>) -> Option<T> {
    poll_within(Duration::from_millis(25), attempt)
}

fn poll_within<T>(longest_pause: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(1);
    while Instant::now() < deadline {
        if let Some(value) = attempt() {
            return Some(value);
        }
        thread::sleep(pause);
        pause = (pause * 2).min(longest_pause);
    }
    None
}
