//! One request's variables, from every source that a script could read them.

use std::borrow::Cow;
use std::sync::OnceLock;

use http::{Method, header};
use percent_encoding::percent_decode;

use super::form::{self, Pair, urldecode};
use super::name::{MAX_NESTING, Name};
use super::path::routed_segments;
use super::selector::{Key, Selector, Values};
use super::{Head, Unreadable, json, multipart};

/// What the Content-Type makes of a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    Form,
    Multipart,
    Json,
    Other,
}

impl BodyKind {
    pub fn of(head: &Head) -> Result<Self, Unreadable> {
        let mut types = head.headers.get_all(header::CONTENT_TYPE).iter();
        let content_type = types.next().map_or(&[][..], |value| value.as_bytes());
        if types.next().is_some() {
            return Err(Unreadable("The request has more than one Content-Type."));
        }
        let essence = content_type.split(|byte| b";, \t".contains(byte)).next().unwrap_or_default();
        Ok(if essence.eq_ignore_ascii_case(b"application/x-www-form-urlencoded") {
            Self::Form
        } else if essence.eq_ignore_ascii_case(b"multipart/form-data") {
            Self::Multipart
        } else if content_type.windows(4).any(|word| word.eq_ignore_ascii_case(b"json")) {
            Self::Json
        } else {
            Self::Other
        })
    }
}

pub struct View<'a> {
    pub head: &'a Head,
    /// Normalised, and without parameters injected into it.
    pub path: &'a [u8],
    /// With them, as a router that is given the whole path sees it.
    pub whole_path: &'a [u8],
    /// A rewrite to `index.php?s=$1` turns `/buy&id=1` into a parameter.
    path_query: &'a [u8],
    pub(super) other_paths: Vec<Vec<u8>>,
    pub(super) other_methods: Vec<Vec<u8>>,
    pub(super) has_path_pairs: bool,
    pub(super) has_json_params: bool,
    body: &'a [u8],
    parts: OnceLock<Result<Vec<Pair<'a>>, Unreadable>>,
}

impl<'a> View<'a> {
    pub fn new(head: &'a Head, normal_path: &'a [u8], body: &'a [u8]) -> Self {
        let (path, path_query) = match normal_path.iter().position(|byte| matches!(byte, b'&' | b'?')) {
            Some(at) => (&normal_path[..at], &normal_path[at + 1..]),
            None => (normal_path, &[][..]),
        };
        // Nginx has made its rewrites before it speaks FastCGI.
        let path_query = if head.cgi.is_some() { &[] } else { path_query };
        let (other_paths, other_methods, has_path_pairs, has_json_params, parts) = Default::default();
        Self {
            head,
            path,
            whole_path: normal_path,
            path_query,
            other_paths,
            other_methods,
            has_path_pairs,
            has_json_params,
            body,
            parts,
        }
    }

    /// Every path by which the request might be routed.
    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        let cgi =
            self.head.cgi.iter().flat_map(|cgi| cgi.paths()).filter(|path| !path.is_empty() && *path != self.path);
        let whole = (self.whole_path.len() > self.path.len()).then_some(self.whole_path);
        std::iter::once(self.path).chain(whole).chain(cgi).chain(self.other_paths.iter().map(Vec::as_slice))
    }

    /// Every method that the request might be taken for.
    pub fn methods(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(self.head.method.as_str().as_bytes())
            .chain(self.other_methods.iter().map(|method| method.trim_ascii()))
    }

    /// Whether PHP would stop reading before the last field, and so see less than the gate did.
    pub fn has_too_many_fields(&self) -> bool {
        const MAX: usize = super::selector::MAX_VALUES;
        let too_many = |text: &[u8], separator| text.len() > MAX && memchr::memchr_iter(separator, text).count() >= MAX;
        too_many(self.query(), b'&')
            || too_many(self.head.header(&header::COOKIE), b';')
            || self.body.len() > MAX
                && match BodyKind::of(self.head) {
                    Ok(BodyKind::Form) => too_many(self.body, b'&'),
                    Ok(BodyKind::Multipart) => self.parts().is_ok_and(|parts| parts.len() > MAX),
                    _ => false,
                }
    }

    /// Whether every script would find the variable in a POST's body, and not `empty()`. The readers below answer the
    /// opposite question, so they also see decoys that a script never does.
    pub fn surely_posts(&self, variable: &str) -> bool {
        let is_filled = |text: &[u8]| {
            !text.contains(&b'<') && text.iter().any(|byte| byte.is_ascii_alphanumeric() && *byte != b'0')
        };
        let fills = |name: &[u8], value: &[u8]| {
            let Name { variable: given, keys } = Name::parse(name);
            let is_array = (1..=MAX_NESTING).contains(&keys.len());
            (*given == *variable.as_bytes()).then(|| is_array || keys.is_empty() && is_filled(value))
        };
        let all = |fields: Vec<bool>| !fields.is_empty() && !fields.contains(&false);
        if self.head.method != Method::POST || self.has_too_many_fields() {
            return false;
        }
        match self.body_kind() {
            Ok(BodyKind::Form) => all(form::pairs(self.body)
                .filter_map(|(name, value)| fills(&urldecode(name), &urldecode(value)))
                .collect()),
            Ok(BodyKind::Multipart) => self
                .parts()
                .is_ok_and(|parts| all(parts.iter().filter_map(|(name, value)| fills(name, value)).collect())),
            Ok(BodyKind::Json) if self.is_plain_json() => {
                // As in PHP, the last duplicate wins.
                match &serde_json::from_slice::<serde_json::Value>(self.body).unwrap_or_default()[variable] {
                    serde_json::Value::Array(list) => !list.is_empty(),
                    serde_json::Value::Object(map) => !map.is_empty(),
                    serde_json::Value::String(text) => is_filled(text.as_bytes()),
                    other => other.as_u64().is_some_and(|number| number > 0),
                }
            }
            _ => false,
        }
    }

    /// Whether every script would find a value here: in the real query, or in a POST's own body.
    pub(super) fn surely_has(&self, selector: &Selector) -> bool {
        let mut found = Values::default();
        let in_body = match self.body_kind() {
            _ if self.head.method != Method::POST => Ok(()),
            Ok(BodyKind::Form) => select_urlencoded(self.body, selector, &mut found),
            Ok(BodyKind::Multipart) => self.select_parts(selector, &mut found),
            Ok(BodyKind::Json) if self.has_json_params && self.is_plain_json() => {
                json::select(self.body, selector, &[], &mut found)
            }
            _ => Ok(()),
        };
        let in_query = select_urlencoded(self.query(), selector, &mut found);
        in_body.and(in_query).is_ok() && !found.0.is_empty() && !self.has_too_many_fields()
    }

    fn is_plain_json(&self) -> bool {
        self.head.header(&header::CONTENT_TYPE).starts_with(b"application/json")
    }

    fn select_parts(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        selector.select(self.parts()?.iter().map(|&(name, value)| (Cow::Borrowed(name), value)), Cow::Borrowed, found)
    }

    /// From the query and the body. Frameworks read a form on any method, and merge JSON in.
    pub(super) fn params(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        for text in [self.query(), self.path_query] {
            select_urlencoded(text, selector, found)?;
        }
        for path in self.paths().filter(|_| self.has_path_pairs) {
            // Which segment starts the pairs is the router's business, so any may.
            let pairs = routed_segments(path).zip(routed_segments(path).skip(1));
            let pairs =
                pairs.map(|(name, value)| (last_word(name).into(), value.strip_suffix(b".html").unwrap_or(value)));
            let mut in_path = Values::default();
            selector.select(pairs, Cow::Borrowed, &mut in_path)?;
            in_path.0.into_iter().try_for_each(|value| found.push(value.key, value.text.into_owned().into()))?;
        }
        if self.body.is_empty() {
            return Ok(());
        }
        match self.body_kind()? {
            BodyKind::Form => select_urlencoded(self.body, selector, found)?,
            BodyKind::Multipart => return self.select_parts(selector, found),
            BodyKind::Json | BodyKind::Other => {}
        }
        self.json(selector, found)
    }

    /// A script can decode `php://input` whatever the Content-Type says.
    pub(super) fn json(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        if self.body.is_empty() {
            return Ok(());
        }
        self.body_kind()?;
        // Some scripts strip a byte order mark first.
        let text = self.body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(self.body);
        if json::might_hold(text, selector) { json::select(text, selector, &[], found) } else { Ok(()) }
    }

    pub(super) fn cookies(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        let cookies = form::cookies(self.head.header(&header::COOKIE));
        let cookies = cookies.map(|(name, value)| (Cow::Borrowed(name), value));
        selector.select(cookies, |value| percent_decode(value).into(), found)?;
        // Browsers do repeat cookies, and PHP keeps the first.
        if selector.segments.len() == 1 {
            found.0.truncate(1);
        }
        Ok(())
    }

    /// Each cookie whose name starts so, under a key of its own.
    pub(super) fn cookie_family(&self, prefix: &[u8], found: &mut Values<'a>) -> Result<(), Unreadable> {
        form::cookies(self.head.header(&header::COOKIE)).try_for_each(|(name, value)| {
            let name = Name::parse(name).variable;
            let is_first = !found.0.iter().any(|earlier| *earlier.key == *name);
            if name.starts_with(prefix) && is_first {
                found.push(Key::from_slice(&name), percent_decode(value).into())
            } else {
                Ok(())
            }
        })
    }

    /// `name` is in lower case, with dashes. Some servers give `X_User` the variable of `X-User`.
    pub(super) fn header(&self, name: &str, found: &mut Values<'a>) -> Result<(), Unreadable> {
        for (given, value) in &self.head.headers {
            let given = given.as_str();
            if given.len() == name.len()
                && given.bytes().zip(name.bytes()).all(|(a, b)| a == b || (a, b) == (b'_', b'-'))
            {
                found.push(Key::new(), Cow::Borrowed(value.as_bytes()))?;
                if given != name {
                    return Err(Unreadable("A header's name has underscores where dashes are expected."));
                }
            }
        }
        Ok(())
    }

    fn query(&self) -> &'a [u8] {
        self.head.target.query().unwrap_or_default()
    }

    fn body_kind(&self) -> Result<BodyKind, Unreadable> {
        // Apache can be set to inflate it.
        if self.head.headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| is_compression(coding.as_bytes())) {
            return Err(Unreadable("The body is compressed."));
        }
        BodyKind::of(self.head)
    }

    fn parts(&self) -> Result<&[Pair<'a>], Unreadable> {
        let parts = self.parts.get_or_init(|| multipart::fields(self.head.header(&header::CONTENT_TYPE), self.body));
        parts.as_deref().map_err(|reason| *reason)
    }
}

/// Routers find a pair's name with `\w+`, so `-id/7` sets `id`.
fn last_word(segment: &[u8]) -> &[u8] {
    segment.rsplit(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next().unwrap_or_default()
}

/// Clients also misuse Content-Encoding for a character set, which is harmless.
fn is_compression(coding: &[u8]) -> bool {
    let coding = String::from_utf8_lossy(coding).to_ascii_lowercase();
    ["gzip", "deflate", "br", "zstd"].iter().any(|name| coding.contains(name))
}

fn select_urlencoded<'a>(text: &'a [u8], selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
    if text.is_empty() {
        return Ok(());
    }
    selector.select(form::pairs(text).map(|(name, value)| (urldecode(name), value)), urldecode, found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::php::Target;

    fn posts(method: Method, content_type: &'static str, body: &str) -> bool {
        let headers = [(header::CONTENT_TYPE, http::HeaderValue::from_static(content_type))].into_iter().collect();
        let head = Head::new(method, Target::split("/?goods=7".into()), headers, [127, 0, 0, 1].into());
        View::new(&head, b"/", body.as_bytes()).surely_posts("goods")
    }

    #[test]
    fn a_field_is_surely_posted_only_where_no_script_could_miss_it() {
        let (form, json) = ("application/x-www-form-urlencoded", "application/json");
        for (kind, body) in [(form, "goods=7"), (form, "goods[0][id]=7"), (json, r#"{"goods":[{"id":7}]}"#)] {
            assert!(posts(Method::POST, kind, body), "{body}");
            assert!(!posts(Method::GET, kind, body), "{body}");
        }
        let unseen = "a=1&".repeat(1001) + "goods=7";
        for body in ["", "goods=0", "goods=7&goods=", r#"{"goods":7}"#, &unseen] {
            assert!(!posts(Method::POST, form, body), "{body}");
        }
        for body in [r#"{"goods":7,"goods":[]}"#, r#"{"goods":null}"#, r#"{"goods":7"#, "[7]"] {
            assert!(!posts(Method::POST, json, body), "{body}");
        }
        assert!(!posts(Method::POST, "text/plain; json", r#"{"goods":7}"#));
    }
}
