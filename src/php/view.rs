//! One request's variables, from every source that a script could read them.

use std::borrow::Cow;
use std::sync::OnceLock;

use http::header;
use percent_encoding::percent_decode;

use super::fields::Fields;
use super::form::{self, urldecode};
use super::name::{Name, forges_cookie_prefix};
use super::path::routed_segments;
use super::selector::{Key, Segment, Selector, Values};
use super::{Head, Outline, Unreadable, json, multipart};

/// Larger JSON is outlined once, rather than parsed for each expression.
const MAX_PARSED_WHOLE: usize = 1 << 20;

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
    pub(super) body: &'a [u8],
    fields: OnceLock<Result<Fields<'a>, Unreadable>>,
    outline: OnceLock<Result<Outline<'a>, Unreadable>>,
}

impl<'a> View<'a> {
    pub fn new(head: &'a Head, normal_path: &'a [u8], body: &'a [u8]) -> Self {
        let (path, path_query) = match normal_path.iter().position(|byte| matches!(byte, b'&' | b'?')) {
            Some(at) => (&normal_path[..at], &normal_path[at + 1..]),
            None => (normal_path, &[][..]),
        };
        // Nginx has made its rewrites before it speaks FastCGI.
        let path_query = if head.cgi.is_some() { &[] } else { path_query };
        let (other_paths, other_methods, has_path_pairs, has_json_params, fields, outline) = Default::default();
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
            fields,
            outline,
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
                && matches!(BodyKind::of(self.head), Ok(BodyKind::Form | BodyKind::Multipart))
                && self.fields().is_ok_and(|fields| fields.count > MAX)
    }

    pub(super) fn select_fields(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        let fields = self.fields()?;
        selector.select(fields.for_reading(selector.variable())?, |value| fields.decode(value), found)
    }

    /// From the query and the body. Frameworks read a form on any method, and merge JSON in.
    pub(super) fn params(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        for text in [self.query(), self.path_query] {
            select_urlencoded(text, selector, found)?;
        }
        for path in self.paths().filter(|_| self.has_path_pairs) {
            // Which segment starts the pairs is the router's business, so any may.
            let pairs = routed_segments(path).zip(routed_segments(path).skip(1));
            let pairs = pairs.map(|(name, value)| (last_word(name), value.strip_suffix(b".html").unwrap_or(value)));
            let mut in_path = Values::default();
            selector.select(pairs, Cow::Borrowed, &mut in_path)?;
            in_path.0.into_iter().try_for_each(|value| found.push(value.key, value.text.into_owned().into()))?;
        }
        if self.body.is_empty() {
            return Ok(());
        }
        match self.body_kind()? {
            BodyKind::Form => self.select_fields(selector, found)?,
            BodyKind::Multipart => return self.select_fields(selector, found),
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
        let outline = || self.outline.get_or_init(|| Outline::of(text)).as_ref().map_err(|reason| *reason);
        if text.len() > MAX_PARSED_WHOLE {
            return outline()?.select(selector, found);
        }
        if !json::might_hold(text, selector) {
            return Ok(());
        }
        match json::select(text, selector, &[], found) {
            // Other formats start with a brace too, as RTF does.
            Err(json::MALFORMED) if outline()?.lacks(selector) => Ok(()),
            selected => selected,
        }
    }

    pub(super) fn cookies(&self, selector: &Selector, found: &mut Values<'a>) -> Result<(), Unreadable> {
        selector.select(self.cookie_pairs(), |value| percent_decode(value).into(), found)?;
        // Browsers do repeat cookies, and PHP keeps the first.
        if selector.segments.len() == 1 {
            found.0.truncate(1);
        }
        Ok(())
    }

    /// Each cookie whose name starts so, under a key of its own.
    pub(super) fn cookie_family(&self, prefix: &[u8], found: &mut Values<'a>) -> Result<(), Unreadable> {
        self.cookie_pairs().try_for_each(|(name, value)| {
            let name = Name::parse(name).variable;
            match name.strip_prefix(prefix).and_then(|rest| Segment::Any.descend(&Key::new(), rest)) {
                Some(key) if found.0.iter().all(|earlier| earlier.key != key) => {
                    found.push(key, percent_decode(value).into())
                }
                _ => Ok(()),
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

    fn cookie_pairs(&self) -> impl Iterator<Item = form::Pair<'a>> {
        form::cookies(self.head.header(&header::COOKIE)).filter(|(name, _)| !forges_cookie_prefix(name))
    }

    pub(super) fn query(&self) -> &'a [u8] {
        self.head.target.query().unwrap_or_default()
    }

    pub(super) fn body_kind(&self) -> Result<BodyKind, Unreadable> {
        // Apache can be set to inflate it.
        if self.head.headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| is_compression(coding.as_bytes())) {
            return Err(Unreadable("The body is compressed."));
        }
        BodyKind::of(self.head)
    }

    /// For a body that is a form of either kind.
    pub(super) fn fields(&self) -> Result<&Fields<'a>, Unreadable> {
        let list = || match BodyKind::of(self.head)? {
            BodyKind::Multipart => multipart::fields(self.head.header(&header::CONTENT_TYPE), self.body),
            _ => Fields::urlencoded(self.body),
        };
        self.fields.get_or_init(list).as_ref().map_err(|reason| *reason)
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

pub(super) fn select_urlencoded<'a>(
    text: &'a [u8],
    selector: &Selector,
    found: &mut Values<'a>,
) -> Result<(), Unreadable> {
    if text.is_empty() {
        return Ok(());
    }
    selector.select(form::pairs(text).map(|(name, value)| (urldecode(name), value)), urldecode, found)
}
