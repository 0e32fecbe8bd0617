//! The two clocks that rules are given the time from.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use crate::sale::{Millis, millis};

/// The wall clock, for schedules and for what is stored.
pub fn now() -> Millis {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// A clock that never jumps, for what lives and dies with this process.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// RFC 3339, in UTC.
pub fn show(time: Millis) -> String {
    jiff::Timestamp::from_millisecond(time).map(|time| time.to_string()).unwrap_or_default()
}
