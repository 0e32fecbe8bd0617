//! What tells one visitor's request from another's, for replies that are kept and given again.

use std::sync::LazyLock;

use http::{HeaderName, HeaderValue, header};
use regex::Regex;

use super::Rules;
use crate::php::{self, Head, SHORTEST_SECRET, names_secret};

/// Headers that differ between two clicks of one visitor. Any other might be what tells two visitors apart.
const VOLATILE_WORDS: &str =
    "-id|trace|baggage|cf-ray|cache-control|pragma|priority|time|nonce|-start|forwarded|real-ip|connection";

/// The headers that might tell one visitor from another.
pub fn telling_headers<'h>(rules: &Rules, head: &'h Head) -> impl Iterator<Item = (&'h HeaderName, &'h HeaderValue)> {
    head.headers.iter().filter(|(name, _)| !is_volatile(rules, name))
}

fn is_volatile(rules: &Rules, name: &HeaderName) -> bool {
    static WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(VOLATILE_WORDS).ok());
    let name = name.as_str();
    WORDS.as_ref().is_some_and(|words| words.is_match(name))
        && !names_secret(name.as_bytes())
        && !["user", "uid", "customer", "member"].iter().any(|word| name.contains(word))
        && !rules.config.reads_header(name)
}

/// A uid is only a claim. A session cookie or a token is something that another visitor cannot guess.
/// Other headers may be the same for all, as a CDN's key is, so they count only if the config knows visitors by them.
pub fn holds_secret(rules: &Rules, head: &Head) -> bool {
    let is_personal = |name: &HeaderName| name == header::AUTHORIZATION || rules.config.reads_header(name.as_str());
    let headers = head.headers.iter().filter(|(name, _)| is_personal(name));
    let headers = headers.map(|(name, value)| (name.as_str().as_bytes(), value.as_bytes()));
    let mut named = headers.chain(php::cookies(head.header(&header::COOKIE)));
    named.any(|(name, value)| value.len() >= SHORTEST_SECRET && names_secret(name))
}
