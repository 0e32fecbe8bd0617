//! The log, on standard error.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicI64, Ordering};

use super::stderr::{Lines, Writer};
use crate::config::Log;
use crate::sale::Millis;

pub fn start_logging(settings: Log) -> std::io::Result<Writer> {
    let log = tracing_subscriber::fmt().with_writer(|| Lines).with_max_level(settings.level).with_target(false);
    if settings.is_json {
        log.json().flatten_event(true).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
    Writer::start()
}

/// Lets one event through in each period, so that a crowd cannot flood the log.
pub struct Sampler {
    period: Millis,
    next: AtomicI64,
}

impl Sampler {
    pub const fn every_seconds(seconds: Millis) -> Self {
        Self { period: seconds * 1000, next: AtomicI64::new(0) }
    }

    pub fn is_due(&self, now: Millis) -> bool {
        let next = self.next.load(Ordering::Relaxed);
        now >= next && self.next.compare_exchange(next, now + self.period, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}
