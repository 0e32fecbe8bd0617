//! Counts outcomes as they arrive.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use http::StatusCode;

use super::summary::{Latencies, Percentiles, Summary};

pub enum Answer {
    Won,
    /// By the gate, with this code.
    Refused(String),
    /// Neither a win nor the gate's doing: the shop's own refusal, or an error page.
    Other(StatusCode),
}

#[derive(Default)]
pub struct Tally {
    winners: HashSet<u64>,
    refusals: BTreeMap<String, u64>,
    other_replies: BTreeMap<u16, u64>,
    errors: BTreeMap<String, u64>,
    winning_micros: Vec<u32>,
    losing_micros: Vec<u32>,
}

impl Tally {
    pub fn answered(&mut self, uid: u64, answer: Answer, latency: Duration) {
        let micros = u32::try_from(latency.as_micros()).unwrap_or(u32::MAX);
        match answer {
            Answer::Won => {
                self.winners.insert(uid);
                self.winning_micros.push(micros);
                return;
            }
            Answer::Refused(code) => *self.refusals.entry(code).or_default() += 1,
            Answer::Other(status) => *self.other_replies.entry(status.as_u16()).or_default() += 1,
        }
        self.losing_micros.push(micros);
    }

    pub fn failed(&mut self, reason: String) {
        *self.errors.entry(reason).or_default() += 1;
    }

    pub fn winners(&self) -> u64 {
        self.winners.len() as u64
    }

    pub fn finished(&self) -> u64 {
        (self.winning_micros.len() + self.losing_micros.len()) as u64 + self.errors.values().sum::<u64>()
    }

    pub fn summarise(mut self, buyers: u64, requests: u64, unsent: u64, elapsed: Duration) -> Summary {
        let interrupted = requests.saturating_sub(self.finished());
        if interrupted > 0 {
            self.errors.insert("interrupted".to_owned(), interrupted);
        }
        Summary {
            buyers,
            requests,
            unsent,
            seconds: elapsed.as_secs_f64(),
            winners: self.winners(),
            wins: self.winning_micros.len() as u64,
            refusals: self.refusals,
            other_replies: self.other_replies,
            errors: self.errors,
            latency_ms: Latencies {
                all: Percentiles::of([&self.winning_micros[..], &self.losing_micros[..]].concat()),
                winners: Percentiles::of(self.winning_micros),
                losers: Percentiles::of(self.losing_micros),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_for_every_request_and_keeps_winners_apart() {
        let mut tally = Tally::default();
        tally.answered(1, Answer::Won, Duration::from_millis(30));
        tally.answered(1, Answer::Won, Duration::from_millis(40));
        tally.answered(2, Answer::Refused("sold_out".to_owned()), Duration::from_millis(1));
        tally.answered(2, Answer::Other(StatusCode::BAD_GATEWAY), Duration::from_millis(2));
        tally.failed("timed out".to_owned());

        let summary = tally.summarise(3, 6, 0, Duration::from_secs(1));
        assert_eq!((summary.winners, summary.wins), (1, 2));
        assert_eq!((summary.refusals["sold_out"], summary.other_replies[&502]), (1, 1));
        assert_eq!((summary.errors["timed out"], summary.errors["interrupted"]), (1, 1));
        assert_eq!(summary.latency_ms.winners.unwrap().p50, 30.0);
        assert_eq!(summary.latency_ms.losers.unwrap().p99, 2.0);
    }
}
