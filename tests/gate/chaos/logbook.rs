//! What happened: counted over all sales, and in order for each.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<String, u64>>);

pub struct Logbook<'a> {
    tally: &'a Tally,
    lines: Mutex<String>,
}

impl<'a> Logbook<'a> {
    pub fn new(tally: &'a Tally) -> Self {
        Self { tally, lines: Mutex::default() }
    }

    pub fn count(&self, what: impl Display, times: u64) {
        *self.tally.0.lock().entry(what.to_string()).or_default() += times;
    }

    /// With the time as the gates log it.
    pub fn note(&self, what: impl Display) {
        self.lines.lock().push_str(&format!("{:.6} {what}\n", jiff::Timestamp::now()));
    }
}

impl Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.lock().iter().try_for_each(|(what, count)| writeln!(formatter, "{count:>7}  {what}"))
    }
}

impl Display for Logbook<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.lock().fmt(formatter)
    }
}
