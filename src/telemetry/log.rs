//! The log, on standard error.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::config::Log;
use crate::sale::Millis;

pub fn start_logging(settings: Log) {
    let log = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(settings.level)
        .with_target(false)
        // Reporting a failed write would panic when standard error is closed or its disk is full.
        .log_internal_errors(false);
    if settings.is_json {
        log.json().flatten_event(true).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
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
