//! Paths as a web server resolves them, and patterns that no spelling of a path gets around.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::Unreadable;

/// Decodes once, merges slashes and resolves dot segments, as Nginx does.
pub fn normalise(raw: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    let mut previous = 0;
    let is_normal = raw.iter().all(|&byte| {
        let is_plain = byte != b'%' && byte != 0 && !(previous == b'/' && matches!(byte, b'/' | b'.'));
        previous = byte;
        is_plain
    });
    if is_normal && raw.starts_with(b"/") {
        return Ok(Cow::Borrowed(raw));
    }
    let decoded: Cow<[u8]> = percent_decode(raw).into();
    if decoded.contains(&0) {
        return Err(Unreadable("The path holds a NUL byte."));
    }
    let mut path = Vec::with_capacity(decoded.len() + 1);
    let mut is_folder = true;
    for segment in decoded.split(|&byte| byte == b'/') {
        is_folder = matches!(segment, b"" | b"." | b"..");
        if segment == b".." {
            path.truncate(memchr::memrchr(b'/', &path).ok_or(Unreadable("The path leaves the site's root."))?);
        } else if !is_folder {
            path.push(b'/');
            path.extend_from_slice(segment);
        }
    }
    if is_folder {
        path.push(b'/');
    }
    Ok(Cow::Owned(path))
}

/// Splits a normal path into its first `.php` script and the PATH_INFO after it.
pub fn split_script(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
    ends.map(|end| path.split_at(end)).find(|(script, _)| is_script(script))
}

fn is_script(name: &[u8]) -> bool {
    name.last_chunk::<4>().is_some_and(|ending| ending.eq_ignore_ascii_case(b".php"))
}

pub fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty())
}

/// The start of a path, compared without case. `*` stands for a segment or a part of one, and a first `**` for any number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    segments: Vec<Box<[u8]>>,
    starts_anywhere: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('?') {
            return Err("a path has no query; match parameters with `params = { name = \"value\" }`".into());
        }
        if !text.starts_with('/') {
            return Err(format!("a path starts with a slash: \"/{text}\""));
        }
        let rest = text.strip_prefix("/**/");
        let path = normalise(rest.unwrap_or(text).as_bytes()).map_err(|reason| reason.0)?;
        if segments(&path).any(|segment| memchr::memchr_iter(b'*', segment).count() > 1) {
            return Err("a segment has one `*` at most, and `/**/` only comes first".into());
        }
        Ok(Self { segments: segments(&path).map(Box::from).collect(), starts_anywhere: rest.is_some() })
    }

    pub fn wildcards(&self) -> usize {
        self.segments.iter().filter(|segment| &***segment == b"*").count()
    }

    /// The letters that every path it matches must have, in any sense of matching.
    pub fn letter_set(&self) -> u64 {
        self.segments.iter().fold(0, |set, segment| set | letter_set(segment))
    }

    /// The folder whose other paths a server may hand to this script, if it is an index.
    pub fn index_folder(&self) -> Option<Self> {
        let (last, folder) = self.segments.split_last()?;
        last.eq_ignore_ascii_case(b"index.php").then(|| Self { segments: folder.to_vec(), ..*self })
    }

    /// Whether the path is this one or lies below it. For granting something.
    pub fn is_prefix_of(&self, path: &[u8]) -> bool {
        self.starts(path).any(|path| {
            let mut given = segments(path);
            self.segments.iter().all(|wanted| given.next().is_some_and(|given| segment_is(wanted, given)))
        })
    }

    /// Whether the path is just this one.
    pub fn is(&self, path: &[u8]) -> bool {
        self.is_prefix_of(path) && (self.starts_anywhere || segments(path).count() == self.segments.len())
    }

    /// Whether a router could take the path for this one. For guarding something.
    pub fn covers(&self, path: &[u8]) -> bool {
        let wanted = self.segments.iter().flat_map(|wanted| letters(wanted));
        if is_intricate(path) {
            has_in_order(wanted, path)
        } else {
            self.readings(path).next().is_some() || may_be_stripped_to(wanted, path)
        }
    }

    /// Everything that a router could take the first `*` to stand for.
    pub fn captures<'p>(&self, path: &'p [u8]) -> Result<impl Iterator<Item = &'p [u8]>, Unreadable> {
        if self.covers(path) && (is_intricate(path) || self.readings(path).next().is_none()) {
            return Err(Unreadable("The path cannot be read with certainty."));
        }
        let readings = (!is_intricate(path)).then(|| self.readings(path));
        Ok(readings.into_iter().flatten().filter(|text| !text.eq_ignore_ascii_case(b"index.php")))
    }

    /// What the first `*` stood for (empty without one), in each way that this fits the path or its PATH_INFO.
    fn readings<'p>(&self, path: &'p [u8]) -> impl Iterator<Item = &'p [u8]> {
        let may_differ = self.wildcards() > 0 || path.contains(&b'|');
        std::iter::once(Reading::Loose).chain(may_differ.then_some(Reading::Literal)).flat_map(move |reading| {
            let path_info = std::iter::once(path).filter_map(|path| Some(split_script(path)?.1));
            self.starts(path).chain(path_info).filter_map(move |path| self.capture_from_start(path, reading))
        })
    }

    fn starts<'p>(&self, path: &'p [u8]) -> impl Iterator<Item = &'p [u8]> {
        let later = if self.starts_anywhere { path.get(1..).unwrap_or_default() } else { &[] };
        std::iter::once(path).chain(memchr::memchr2_iter(b'/', b'|', later).map(move |at| &later[at..]))
    }

    fn capture_from_start<'p>(&self, path: &'p [u8], reading: Reading) -> Option<&'p [u8]> {
        let is_loose = reading == Reading::Loose;
        let mut given =
            path.split(|&byte| byte == b'/' || is_loose && byte == b'|').filter(|segment| !segment.is_empty());
        let mut captured = None;
        for (index, wanted) in self.segments.iter().enumerate() {
            let is_last = index + 1 == self.segments.len();
            let fits = |given: &[u8]| segment_is(wanted, given) || may_be_routed_to(wanted, given, is_last);
            // Routers skip the front controller's name.
            let segment = given.find(|given| !is_script(given) || (!is_loose || &**wanted != b"*") && fits(given))?;
            if !fits(segment) {
                return None;
            }
            if &**wanted == b"*" {
                captured.get_or_insert(segment);
            }
        }
        Some(captured.unwrap_or_default())
    }
}

/// What a router makes of a path that has `|` or a script's name in it.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// `|` parts segments, and a script's name is skipped.
    Loose,
    /// A `*` takes its segment whatever that holds.
    Literal,
}

/// Trying every reading of such a path would take quadratic time, and no shop's URL is like it.
fn is_intricate(path: &[u8]) -> bool {
    const MAX_MARKS: usize = 64;
    path.len() > MAX_MARKS
        && (path.len() > 4096 || path.iter().filter(|byte| b"/|.; ".contains(byte)).count() > MAX_MARKS)
}

pub fn routed_segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|byte| matches!(byte, b'/' | b'|')).filter(|segment| !segment.is_empty())
}

fn segment_is(wanted: &[u8], given: &[u8]) -> bool {
    let Some(star) = wanted.iter().position(|&byte| byte == b'*') else { return wanted.eq_ignore_ascii_case(given) };
    let (start, end) = (&wanted[..star], &wanted[star + 1..]);
    given.len() >= start.len() + end.len()
        && given[..start.len()].eq_ignore_ascii_case(start)
        && given[given.len() - end.len()..].eq_ignore_ascii_case(end)
}

/// Routers drop punctuation, and a suffix such as `.html`. A script's name is a file's, and keeps its own.
fn may_be_routed_to(wanted: &[u8], given: &[u8], is_last: bool) -> bool {
    let starts_suffix = |byte: &u8| is_last && matches!(byte, b'.' | b';' | b' ');
    if is_script(wanted) {
        let Some((name, rest)) = given.split_at_checked(wanted.len()) else { return false };
        return name.eq_ignore_ascii_case(wanted) && rest.first().is_none_or(starts_suffix);
    }
    let mut rest = given.iter();
    letters(wanted).next().is_some()
        && letters(wanted).all(|letter| rest.find(|byte| is_letter(byte)).map(u8::to_ascii_lowercase) == Some(letter))
        && rest.find(|byte| is_letter(byte) || starts_suffix(byte)).is_none_or(starts_suffix)
}

/// Shops strip tags and leftover escapes, each by rules of its own, so any part of a text that has them may vanish.
pub fn may_be_stripped_to(wanted: impl Iterator<Item = u8>, text: &[u8]) -> bool {
    let is_escape = |at: usize| text.get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    memchr::memchr2_iter(b'<', b'%', text).any(|at| text[at] == b'<' || is_escape(at)) && has_in_order(wanted, text)
}

fn has_in_order(mut wanted: impl Iterator<Item = u8>, text: &[u8]) -> bool {
    let mut given = letters(text);
    wanted.all(|letter| given.any(|other| other == letter))
}

/// One bit for each letter or digit in the text. Some share a bit.
pub fn letter_set(text: &[u8]) -> u64 {
    letters(text).fold(0, |set, letter| set | 1 << (letter % 43))
}

/// What is left of a name once a router has dropped its punctuation and case.
pub fn letters(text: &[u8]) -> impl Iterator<Item = u8> + Clone {
    text.iter().filter(|byte| is_letter(byte)).map(u8::to_ascii_lowercase)
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, raw: &str) -> bool {
        Pattern::parse(pattern).unwrap().covers(&normalise(raw.as_bytes()).unwrap())
    }

    #[test]
    fn every_spelling_of_a_script_is_covered() {
        for raw in ["//buy.php", "/%62uy.php", "/x%2f..%2fbuy.php", "/./buy.php/", "/BUY.php/x.php"] {
            assert!(covers("/buy.php", raw), "{raw}");
        }
        for raw in ["/buy.phpx", "/old/buy.php", "/buy", "/"] {
            assert!(!covers("/buy.php", raw), "{raw}");
        }
    }

    #[test]
    fn a_routed_path_is_covered_behind_its_front_controller() {
        for raw in ["/shop/order/buy.html", "/shop/index.php/order/buy", "/public/index.php/shop/order/buy/x"] {
            assert!(covers("/shop/order/buy", raw), "{raw}");
        }
        assert!(!covers("/shop/order/buy", "/shop/order/buy-later"));
    }

    #[test]
    fn a_router_may_drop_punctuation_and_tags() {
        for raw in ["/api/Buy|Add", "/.buy_/add.html", "/x/y/buy/add%0A", "/b<i a='>'>uy/add"] {
            assert!(covers("/**/buy/add", raw), "{raw}");
        }
        assert!(!covers("/**/buy/add", "/buy/address") && !covers("/buy/add", "/api/buy/add"));
    }

    #[test]
    fn a_percent_sign_hides_nothing_unless_it_begins_an_escape() {
        assert!(covers("/buy/add", "/b%2541uy/add"));
        assert!(!covers("/buy/add", "/news/busy-days-50%25-off-and-a-deal"));
    }

    #[test]
    fn a_wildcard_takes_a_segment_that_could_be_skipped_or_split() {
        let pattern = Pattern::parse("/goods/*/buy").unwrap();
        let first = |path: &'static str| pattern.captures(path.as_bytes()).unwrap().next();
        assert_eq!(first("/index.php/goods/7.php/buy"), Some(&b"7.php"[..]));
        assert_eq!(first("/goods/7|x/buy"), Some(&b"7|x"[..]));
        assert!(covers("/pay_*_now", "/pay_a|b_now"));
    }

    #[test]
    fn a_path_of_a_million_separators_is_judged_in_one_pass() {
        let (pattern, slashes) = (Pattern::parse("/**/buy/add").unwrap(), "/".repeat(1_000_000));
        assert!(!pattern.covers(slashes.as_bytes()));
        assert!(pattern.covers(format!("{slashes}buy/add").as_bytes()));
    }

    #[test]
    fn paths_that_leave_the_root_are_unreadable() {
        assert!(normalise(b"/a/../../etc").is_err());
        assert!(normalise(b"/a%00.php").is_err());
        assert_eq!(normalise(b"/a/b/..").unwrap(), &b"/a/"[..]);
    }
}
