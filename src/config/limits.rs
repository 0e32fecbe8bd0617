//! `[limits]`: rates, and the bounds on everything else.

use std::time::Duration;

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed, or_off, parse_duration, within};

/// With less than this, even a lone upload would find the gate busy.
const LARGEST_REQUEST_BUFFER: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Limits {
    pub per_buyer: Option<Rate>,
    pub per_ip: Option<Rate>,
    pub max_keys: usize,
    pub unresolved_per_ip: Option<u32>,
    pub doubts_in_a_row: Option<u32>,
    pub doubt_pause: Duration,
    pub line_wait: Duration,
    pub max_line: usize,
    pub repeat_window: Duration,
    pub max_body: u64,
    pub max_upload: u64,
    pub client_timeout: Duration,
    pub reader_timeout: Duration,
    pub max_connections: usize,
    pub max_buffered: usize,
    pub cache_size: u64,
}

impl Limits {
    pub(super) fn read(section: &Section) -> Option<Self> {
        let per_buyer = section.or_default("per_buyer", "1/2s burst 3", or_off(Rate::read));
        let per_ip = section.or_default("per_ip", "10/s burst 20", or_off(Rate::read));
        let max_keys = section.or_default("max_keys", "262144", within(16..=100_000_000));
        let unresolved_per_ip = section.or_default("unresolved_per_ip", "20", or_off(within(1..=1_000_000)));
        let doubts_in_a_row = section.or_default("doubts_in_a_row", "10", or_off(within(1..=1_000_000)));
        let doubt_pause = section.or_default("doubt_pause", "30s", value::duration);
        let line_wait = section.or_default("line_wait", "25s", value::duration);
        let max_line = section.or_default("max_line", "10000", within(1..=1_000_000));
        let repeat_window = section.or_default("repeat_window", "10s", value::duration);
        let max_body = section.or_default("max_body", "1MiB", value::size);
        let max_upload = section.or_default("max_upload", "256MiB", value::size);
        let client_timeout = section.or_default("client_timeout", "10s", value::duration);
        let reader_timeout = section.or_default("reader_timeout", "60s", value::duration);
        let max_buffered = section.or_default("max_buffered", "128MiB", value::size);
        let max_connections = section.or_default("max_connections", "20000", within(1..=10_000_000));
        let cache_size = section.or_default("cache_size", "32MiB", value::size);
        Some(Self {
            cache_size: cache_size?,
            per_buyer: per_buyer?,
            per_ip: per_ip?,
            max_keys: max_keys?,
            unresolved_per_ip: unresolved_per_ip?,
            doubts_in_a_row: doubts_in_a_row?,
            doubt_pause: doubt_pause?,
            line_wait: line_wait?,
            max_line: max_line?,
            repeat_window: repeat_window?,
            max_body: max_body?,
            max_upload: max_upload?.max(max_body?),
            client_timeout: client_timeout?,
            reader_timeout: reader_timeout?,
            max_connections: max_connections?,
            max_buffered: usize::try_from(max_buffered?).unwrap_or(usize::MAX).max(LARGEST_REQUEST_BUFFER),
        })
    }
}

/// One request for each `interval`, and up to `burst` at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub interval: Duration,
    pub burst: u32,
}

impl Rate {
    pub(super) fn read(node: &Node) -> Parsed<Self> {
        Self::parse(&value::text(node)?)
            .ok_or_else(|| "write a rate like \"10/s\", \"1/5s\" or \"100/m burst 20\"".into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let positive = |text: &str| text.trim().parse::<u32>().ok().filter(|number| *number > 0);
        let text = text.to_lowercase();
        let (count, rest) = text.split_once('/')?;
        let (period, burst) = rest.split_once("burst").unwrap_or((rest, count));
        let period = period.trim();
        let one = if period.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        let period = parse_duration(&format!("{one}{period}")).ok()?;
        Some(Self { interval: period / positive(count)?, burst: positive(burst)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_read_as_written() {
        let rate = |millis, burst| Some(Rate { interval: Duration::from_millis(millis), burst });
        assert_eq!(Rate::parse("1/2s burst 3"), rate(2000, 3));
        assert_eq!(Rate::parse("100/m"), rate(600, 100));
        assert_eq!(Rate::parse("10 / second"), rate(100, 10));
        for text in ["10", "0/s", "1/5", "1/s burst 0"] {
            assert_eq!(Rate::parse(text), None, "{text}");
        }
    }
}
