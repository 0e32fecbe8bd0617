//! The result of a rehearsal, as text and as JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Summary {
    pub buyers: u64,
    pub requests: u64,
    /// Clicks left over at the time limit or at Ctrl-C.
    pub unsent: u64,
    pub seconds: f64,
    /// Buyers with at least one win.
    pub winners: u64,
    /// Winning replies. A winner's repeat click may get the first answer again.
    pub wins: u64,
    pub refusals: BTreeMap<String, u64>,
    pub other_replies: BTreeMap<u16, u64>,
    pub errors: BTreeMap<String, u64>,
    pub latency_ms: Latencies,
}

#[derive(Serialize)]
pub struct Latencies {
    pub winners: Option<Percentiles>,
    pub losers: Option<Percentiles>,
    pub all: Option<Percentiles>,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl Percentiles {
    /// Nearest-rank percentiles, in milliseconds.
    pub fn of(mut micros: Vec<u32>) -> Option<Self> {
        micros.sort_unstable();
        let at = |percent: usize| {
            let index = (micros.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(f64::from(*micros.get(index)?) / 1000.0)
        };
        Some(Self { p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buyers, requests, seconds, .. } = self;
        let rate = *requests as f64 / seconds;
        writeln!(f, "{buyers} buyers, {requests} requests in {seconds:.2} s ({rate:.0} a second)\n")?;

        writeln!(f, "{:>9}  winners", self.winners)?;
        if self.wins > self.winners {
            writeln!(f, "{:>9}  more winning replies to the same buyers", self.wins - self.winners)?;
        }
        for (code, count) in &self.refusals {
            writeln!(f, "{count:>9}  refused: {code}")?;
        }
        for (status, count) in &self.other_replies {
            writeln!(f, "{count:>9}  other replies: status {status}")?;
        }
        for (reason, count) in &self.errors {
            writeln!(f, "{count:>9}  errors: {reason}")?;
        }
        if self.unsent > 0 {
            writeln!(f, "{:>9}  not sent: stopped by --time-limit or Ctrl-C", self.unsent)?;
        }

        if self.latency_ms.all.is_none() {
            return Ok(());
        }
        writeln!(f, "\n{:<12}{:>10}{:>10}{:>10}{:>10}", "latency, ms", "p50", "p90", "p99", "max")?;
        for (who, latency) in [("winners", &self.latency_ms.winners), ("losers", &self.latency_ms.losers)] {
            if let Some(Percentiles { p50, p90, p99, max }) = latency {
                writeln!(f, "{who:<12}{p50:>10.1}{p90:>10.1}{p99:>10.1}{max:>10.1}")?;
            }
        }
        Ok(())
    }
}
