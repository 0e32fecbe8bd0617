//! What the shop's reply proves about an order.

use compact_str::CompactString;
use http::{HeaderMap, HeaderName, StatusCode, header};
use regex::bytes::Regex;

use crate::php::{self, Selector, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Sold,
    /// No order was written.
    Refused,
    /// A checkout failed, and may have left an order that can still be paid.
    Failed,
    Unknown,
}

/// A whole reply, with its body decoded.
pub struct Reply<'a> {
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Reply<'_> {
    pub fn matches(&self, any_of: &[ReplyMatcher]) -> bool {
        any_of.iter().any(|matcher| matcher.matches(self))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Judge {
    pub sold: Vec<ReplyMatcher>,
    pub refused: Vec<ReplyMatcher>,
    pub failed: Vec<ReplyMatcher>,
    pub order_id: Vec<Extract>,
}

/// Where a reply has some value.
#[derive(Debug, Clone)]
pub struct Extract {
    pub place: Place,
    /// Each match's first group, or all of it, is a value.
    pub pattern: Option<Regex>,
}

impl Extract {
    /// In order of appearance, or `None` if the body is not the JSON that it should be.
    pub fn all(&self, reply: &Reply) -> Option<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        let mut take = |text: Option<&[u8]>| match (text, &self.pattern) {
            (Some(text), Some(pattern)) => {
                let matches = pattern.captures_iter(text).filter_map(|found| found.get(1).or(found.get(0)));
                values.extend(matches.map(|found| found.as_bytes().to_vec()));
            }
            (text, _) => values.extend(text.map(|text| text.trim_ascii().to_vec())),
        };
        self.place.visit(reply, &mut take).then_some(values)
    }
}

impl Judge {
    pub fn order_id(&self, reply: &Reply) -> Option<CompactString> {
        const LONGEST: usize = 64;
        let found = self.order_id.iter().filter_map(|extract| extract.all(reply)).flatten();
        // Shops say 0 for "no order".
        let is_id =
            |id: &CompactString| (1..=LONGEST).contains(&id.len()) && id != "0" && !id.contains(char::is_control);
        found.filter_map(|id| CompactString::from_utf8(id).ok()).find(is_id)
    }

    pub fn verdict(&self, reply: &Reply) -> Verdict {
        // Real shops write the order and then fail.
        if reply.status.is_server_error() {
            return Verdict::Unknown;
        }
        match (reply.matches(&self.sold), reply.matches(&self.refused)) {
            (true, false) => Verdict::Sold,
            (false, true) => Verdict::Refused,
            (false, false) if reply.matches(&self.failed) => Verdict::Failed,
            _ => Verdict::Unknown,
        }
    }

    /// For an add to a cart, which sells nothing: `Unknown` keeps the hold. A wrong guess costs little, because the
    /// checkout counts again.
    pub fn cart_verdict(&self, reply: &Reply) -> Verdict {
        match self.verdict(reply) {
            Verdict::Refused => Verdict::Refused,
            Verdict::Unknown if !self.sold.is_empty() && !reply.status.is_server_error() => Verdict::Refused,
            _ => Verdict::Unknown,
        }
    }
}

#[derive(Debug, Clone)]
pub struct ReplyMatcher {
    /// Any of; none means any status.
    pub statuses: Vec<u16>,
    pub place: Place,
    /// Any of; none means that the place only has to exist.
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone)]
pub enum Place {
    Body,
    Json(Selector),
    Header(HeaderName),
    Cookie(String),
}

#[derive(Debug, Clone)]
pub enum Test {
    Equals(String),
    Matches(Regex),
}

impl ReplyMatcher {
    pub fn matches(&self, reply: &Reply) -> bool {
        let passes = |text: &[u8]| {
            self.tests.iter().any(|test| match test {
                Test::Equals(wanted) => wanted.as_bytes() == text.trim_ascii(),
                Test::Matches(regex) => regex.is_match(text),
            })
        };
        let mut found = false;
        (self.statuses.is_empty() || self.statuses.contains(&reply.status.as_u16()))
            && self.place.visit(reply, &mut |text| found |= self.tests.is_empty() || text.is_some_and(passes))
            && found
    }
}

impl Place {
    /// Calls `found` with each text at this place, or `None` for a JSON array or object. False if the body is not the
    /// JSON that it should be.
    pub fn visit(&self, reply: &Reply, found: &mut dyn FnMut(Option<&[u8]>)) -> bool {
        let mut body = reply.body;
        // Each PHP file that was saved with a byte order mark prints one.
        while let Some(rest) = body.trim_ascii_start().strip_prefix(b"\xEF\xBB\xBF") {
            body = rest;
        }
        match self {
            Self::Body => found(Some(body)),
            // Lossy, because a shop in GBK still spells its codes in ASCII.
            Self::Json(path) => {
                let text = String::from_utf8_lossy(body);
                return json::walk(text.as_bytes(), path, &mut |_, leaf| found(leaf.map(str::as_bytes))).is_ok();
            }
            Self::Header(name) => reply.headers.get_all(name).iter().for_each(|value| found(Some(value.as_bytes()))),
            Self::Cookie(wanted) => {
                let set = reply.headers.get_all(header::SET_COOKIE).iter();
                set.filter_map(|line| php::cookies(line.as_bytes()).next())
                    // PHP clears a cookie by setting it to "deleted".
                    .filter(|(name, value)| *name == wanted.as_bytes() && *value != b"deleted")
                    .for_each(|(_, value)| found(Some(value)));
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_clear_match_settles() {
        let code = |wanted: &str| ReplyMatcher {
            statuses: Vec::new(),
            place: Place::Json(Selector::dotted("code").unwrap()),
            tests: vec![Test::Equals(wanted.into())],
        };
        let judge = Judge { sold: vec![code("200")], refused: vec![code("400")], ..Judge::default() };
        for (status, body, verdict) in [
            (200, r#"{"code":200}"#, Verdict::Sold),
            (200, "\u{feff}\n{\"code\":\"200\"}", Verdict::Sold),
            (200, r#"{"code":400}"#, Verdict::Refused),
            (500, r#"{"code":400}"#, Verdict::Unknown),
            (200, r#"{"code":400,"code":200}"#, Verdict::Unknown),
            (200, r#"{"code":400} Fatal error"#, Verdict::Unknown),
            (200, "", Verdict::Unknown),
        ] {
            let reply = Reply { status: status.try_into().unwrap(), headers: &HeaderMap::new(), body: body.as_bytes() };
            assert_eq!(judge.verdict(&reply), verdict, "{body}");
        }
    }
}
