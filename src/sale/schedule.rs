//! When a sale is open.

use serde::{Deserialize, Serialize};

use super::Millis;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub opens: Option<Millis>,
    pub closes: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Upcoming,
    Open,
    Closed,
}

impl Schedule {
    pub fn phase(&self, now: Millis) -> Phase {
        if self.opens.is_some_and(|opens| now < opens) {
            Phase::Upcoming
        } else if self.closes.is_some_and(|closes| now >= closes) {
            Phase::Closed
        } else {
            Phase::Open
        }
    }
}
