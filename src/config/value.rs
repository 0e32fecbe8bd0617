//! Single values. Each error says what to write instead.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use compact_str::CompactString;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::node::{Kind, Node};
use super::section::closest;
use crate::filter::IpRange;
use crate::php::Expr;
use crate::sale::{MAX_UNITS, Millis};

pub type Parsed<T> = Result<T, String>;

pub fn text(node: &Node) -> Parsed<String> {
    match &node.kind {
        Kind::Text(text) => Ok(text.clone()),
        Kind::List(_) => Err("write one value here, not a list".into()),
        Kind::Table(_) => Err("write one value here, not a table (a key with a dot in it needs quotes)".into()),
    }
}

pub fn within<T: FromStr + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Fn(&Node) -> Parsed<T> {
    move |node| {
        let number = text(node)?.trim().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("write a whole number from {} to {}", range.start(), range.end()))
    }
}

pub fn parse_units(text: &str) -> Parsed<u32> {
    let units = text.trim().parse().ok().filter(|units| *units <= MAX_UNITS);
    units.ok_or_else(|| format!("stock is a whole number from 0 to {MAX_UNITS}, not `{text}`"))
}

pub fn or_off<T>(parse: impl Fn(&Node) -> Parsed<T>) -> impl Fn(&Node) -> Parsed<Option<T>> {
    move |node| match text(node) {
        Ok(word) if word.eq_ignore_ascii_case("off") => Ok(None),
        _ => parse(node).map(Some).map_err(|why| format!("{why}, or \"off\"")),
    }
}

pub fn one_of<T: Copy>(choices: &'static [(&'static str, T)]) -> impl Fn(&Node) -> Parsed<T> {
    move |node| {
        let word = text(node)?;
        let names = choices.iter().map(|(name, _)| *name);
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        chosen.map(|(_, value)| *value).ok_or_else(|| match closest(&word, names.clone()) {
            Some(likely) => format!("did you mean \"{likely}\"?"),
            None => format!("write one of: {}", names.collect::<Vec<_>>().join(", ")),
        })
    }
}

pub fn duration(node: &Node) -> Parsed<Duration> {
    parse_duration(&text(node)?)
}

pub fn parse_duration(text: &str) -> Parsed<Duration> {
    const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 3650);
    let text = text.trim().to_lowercase();
    if text.parse::<f64>().is_ok() {
        return Err(format!("a duration needs a unit: \"{text}s\" or \"{text}ms\""));
    }
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().filter(|duration| duration.is_positive() && *duration <= LONGEST);
    duration
        .map(|duration| duration.unsigned_abs())
        .ok_or_else(|| "write a duration like \"500ms\", \"30s\" or \"5m\"".into())
}

pub fn size(node: &Node) -> Parsed<u64> {
    let size = text(node)?.parse::<bytesize::ByteSize>().ok().filter(|size| size.as_u64() >= 1024);
    size.map(|size| size.as_u64()).ok_or_else(|| "write a size of at least 1KiB, like \"1MiB\"".into())
}

pub fn time(node: &Node) -> Parsed<Millis> {
    let text = text(node)?;
    text.trim().parse().map(|time: Timestamp| time.as_millisecond()).map_err(|_| {
        match text.trim().parse::<jiff::civil::DateTime>() {
            Ok(local) => format!("the time needs its offset from UTC: {local}+08:00, say, or {local}Z"),
            Err(_) => "write a time like 2027-03-01T10:00:00+08:00".into(),
        }
    })
}

pub fn file_mode(node: &Node) -> Parsed<u32> {
    let mode = u32::from_str_radix(text(node)?.trim_start_matches("0o"), 8).ok().filter(|mode| *mode <= 0o777);
    mode.ok_or_else(|| "write octal permissions, like \"0660\"".into())
}

pub fn ip_range(node: &Node) -> Parsed<IpRange> {
    text(node)?.trim().parse()
}

pub fn expression(node: &Node) -> Parsed<Expr> {
    Expr::parse(&text(node)?)
}

pub fn name(node: &Node) -> Parsed<CompactString> {
    let name = text(node)?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=64).contains(&name.len()) {
        Ok(name.into())
    } else {
        Err("a name is 1 to 64 letters, digits, `-` and `_`".into())
    }
}

pub fn flag(node: &Node) -> Parsed<bool> {
    one_of(&[("true", true), ("false", false)])(node)
}

pub fn method(node: &Node) -> Parsed<http::Method> {
    text(node)?.to_uppercase().parse().map_err(|_| "write a method, like \"POST\"".into())
}

pub fn header_name(node: &Node) -> Parsed<http::HeaderName> {
    text(node)?.parse().map_err(|_| "write a header's name".into())
}
