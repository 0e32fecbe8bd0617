//! Value expressions: a source and its decoding steps, such as `param:data | base64 | json:*.id`.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use regex::bytes::Regex;

use super::path::Pattern;
use super::selector::{Key, Segment, Selector, Value, Values};
use super::{Unreadable, View, json, urldecode};

#[derive(Debug, Clone)]
pub struct Expr {
    source: Source,
    steps: Vec<Step>,
}

#[derive(Debug, Clone)]
enum Source {
    Param(Selector),
    Json(Selector),
    Cookie(Selector),
    /// `cookie:session_*`
    CookieFamily(String),
    Header(String),
    Path(Pattern),
    Const(String),
}

#[derive(Debug, Clone)]
enum Step {
    UrlDecode,
    Base64,
    Json(Selector),
    /// A token's claim, unverified.
    Jwt(Selector),
    Split(u8),
    /// The first group of the first match.
    Match(Regex),
    /// The array key that the last `*` stood for.
    Key,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parts = text.split('|').map(str::trim);
        let source = Source::parse(parts.next().unwrap_or_default())?;
        let mut expr = Self { source, steps: parts.map(Step::parse).collect::<Result<_, _>>()? };
        // A script that goes through an array's keys also meets those whose value is null.
        if expr.steps.iter().any(|step| matches!(step, Step::Key)) {
            expr.selectors().for_each(|selector| selector.keeps_nulls = true);
        }
        Ok(expr)
    }

    pub fn param(name: &str) -> Result<Self, String> {
        Ok(Self { source: Source::Param(Selector::field(name)?), steps: Vec::new() })
    }

    /// One value for each key, sorted by key.
    pub fn read<'a>(&self, view: &View<'a>) -> Result<Values<'a>, Unreadable> {
        let mut found = self.read_all(view)?;
        found.agree()?;
        Ok(found)
    }

    /// Every value that PHP could read, whether or not they agree.
    pub fn read_all<'a>(&self, view: &View<'a>) -> Result<Values<'a>, Unreadable> {
        let mut found = Values::default();
        match &self.source {
            Source::Param(selector) => view.params(selector, &mut found)?,
            Source::Json(selector) => view.json(selector, &mut found)?,
            Source::Cookie(selector) => view.cookies(selector, &mut found)?,
            Source::CookieFamily(prefix) => view.cookie_family(prefix.as_bytes(), &mut found)?,
            Source::Header(name) => view.header(name, &mut found)?,
            Source::Path(pattern) => {
                for path in view.paths() {
                    pattern.captures(path)?.try_for_each(|text| found.push(Key::new(), text.to_vec().into()))?;
                }
            }
            Source::Const(text) => found.push(Key::new(), text.as_bytes().to_vec().into())?,
        }
        self.decode(found)
    }

    /// What a cookie of a parameter's name would put in `$_REQUEST`, where `request_order` lets it.
    pub fn read_shadowing_cookies<'a>(&self, view: &View<'a>) -> Result<Values<'a>, Unreadable> {
        let mut found = Values::default();
        if let Source::Param(selector) = &self.source {
            view.cookies(selector, &mut found)?;
        }
        self.decode(found)
    }

    /// Whether a script is certain to find this parameter, with nothing else in its place: no array, and no null.
    pub fn is_surely_sent(&self, view: &View) -> bool {
        let Source::Param(selector) = &self.source else { return false };
        let exact = Selector { skips_arrays: false, ..selector.clone() };
        if !view.surely_has(&exact) {
            return false;
        }
        let with =
            |keeps_nulls| Self { source: Source::Param(Selector { keeps_nulls, ..exact.clone() }), steps: vec![] };
        let count =
            |expr: Self| Ok::<_, Unreadable>(expr.read_all(view)?.0.len() + expr.read_shadowing_cookies(view)?.0.len());
        count(with(true)).is_ok_and(|with_nulls| count(with(false)) == Ok(with_nulls))
    }

    /// As `read`, for a value that makes the gate look at less: a decoy in its place would hide the rest.
    pub fn read_surely<'a>(&self, view: &View<'a>) -> Result<Values<'a>, Unreadable> {
        let found = self.read(view)?;
        let is_decoy = matches!(self.source, Source::Param(_)) && !found.0.is_empty() && !self.is_surely_sent(view);
        if is_decoy { Err(Unreadable("A field is in a place where the shop may not read it.")) } else { Ok(found) }
    }

    /// Takes an array where it expects a value for no value, and not for a reason to refuse.
    pub fn skipping_arrays(mut self) -> Self {
        if let Source::Param(selector) | Source::Json(selector) | Source::Cookie(selector) = &mut self.source {
            selector.skips_arrays = true;
        }
        self
    }

    /// Whether `other` reads inside the array that this would find in the place of a value.
    pub fn is_continued_by(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Param(own), Source::Param(other)) | (Source::Json(own), Source::Json(other)) => {
                other.segments.len() > own.segments.len() && other.segments.starts_with(&own.segments)
            }
            _ => false,
        }
    }

    /// Whether the value comes from a place whose name suggests a session or a token, and is not a field inside it.
    pub fn reads_secret(&self) -> bool {
        match &self.source {
            _ if self.steps.iter().any(|step| matches!(step, Step::Json(_) | Step::Jwt(_))) => false,
            Source::Param(selector) | Source::Json(selector) | Source::Cookie(selector) => {
                matches!(selector.segments.last(), Some(Segment::Named(name)) if names_secret(name))
            }
            Source::CookieFamily(name) | Source::Header(name) => names_secret(name.as_bytes()),
            Source::Path(_) | Source::Const(_) => false,
        }
    }

    pub fn reads_body(&self) -> bool {
        matches!(self.source, Source::Param(_) | Source::Json(_))
    }

    /// Cookies included.
    pub fn reads_headers(&self) -> bool {
        matches!(self.source, Source::Cookie(_) | Source::CookieFamily(_) | Source::Header(_))
    }

    pub fn header_name(&self) -> Option<&str> {
        match &self.source {
            Source::Header(name) => Some(name),
            _ => None,
        }
    }

    pub fn wildcards(&self) -> usize {
        let source = match &self.source {
            Source::Param(selector) | Source::Json(selector) | Source::Cookie(selector) => selector.wildcards(),
            Source::CookieFamily(_) => 1,
            Source::Header(_) | Source::Path(_) | Source::Const(_) => 0,
        };
        let steps = self.steps.iter().map(|step| match step {
            Step::Json(path) | Step::Jwt(path) => path.wildcards(),
            Step::Split(_) => 1,
            _ => 0,
        });
        source + steps.sum::<usize>()
    }

    fn selectors(&mut self) -> impl Iterator<Item = &mut Selector> {
        let source = match &mut self.source {
            Source::Param(selector) | Source::Json(selector) | Source::Cookie(selector) => Some(selector),
            _ => None,
        };
        source.into_iter().chain(self.steps.iter_mut().filter_map(|step| match step {
            Step::Json(path) | Step::Jwt(path) => Some(path),
            _ => None,
        }))
    }

    fn decode<'a>(&self, mut values: Values<'a>) -> Result<Values<'a>, Unreadable> {
        for step in &self.steps {
            for value in std::mem::take(&mut values).0 {
                step.apply(value, &mut values)?;
            }
        }
        Ok(values)
    }
}

impl Source {
    fn parse(text: &str) -> Result<Self, String> {
        const SOURCES: &str = "param:, json:, cookie:, header:, path: or const:";
        let Some((kind, name)) = text.split_once(':') else {
            return Err(format!("`{text}` has no source; try \"param:{text}\" (the sources are {SOURCES})"));
        };
        let name = name.trim();
        Ok(match kind.trim() {
            "param" => Self::Param(Selector::field(name)?),
            "json" => Self::Json(Selector::dotted(name)?),
            "cookie" => match name.strip_suffix('*') {
                Some(prefix) => Self::CookieFamily(prefix.replace(['.', ' '], "_")),
                None => Self::Cookie(Selector::field(name)?),
            },
            "header" => match http::HeaderName::try_from(name) {
                Ok(name) if super::is_cgi_header_name(&name) => Self::Header(name.as_str().into()),
                _ => return Err(format!("`{name}` is not a header name of letters, digits and dashes")),
            },
            "path" => match Pattern::parse(name)? {
                pattern if pattern.wildcards() == 1 => Self::Path(pattern),
                _ => return Err("a path source has one `*`, like \"path:/goods/*/buy\"".into()),
            },
            "const" => Self::Const(name.into()),
            other => return Err(format!("`{other}:` is not a source; use {SOURCES}")),
        })
    }
}

impl Step {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "urldecode" => Ok(Self::UrlDecode),
            None if text == "base64" => Ok(Self::Base64),
            Some(("json", path)) => Ok(Self::Json(Selector::dotted(path.trim())?)),
            None if text == "key" => Ok(Self::Key),
            Some(("jwt", path)) => Ok(Self::Jwt(Selector::dotted(path.trim())?)),
            Some(("split", mark)) if mark.len() == 1 => Ok(Self::Split(mark.as_bytes()[0])),
            Some(("match", pattern)) => Regex::new(pattern).map(Self::Match).map_err(|error| error.to_string()),
            _ => Err(format!(
                "`{text}` is not a step; use urldecode, base64, json:PATH, jwt:PATH, split:, match:REGEX or key"
            )),
        }
    }

    fn apply(&self, value: Value, out: &mut Values) -> Result<(), Unreadable> {
        match self {
            Self::Key => {
                let last = value.last_key()?.to_vec();
                out.push(value.key, last.into())
            }
            // A form's unused field.
            _ if value.text.is_empty() => Ok(()),
            Self::Split(mark) => value.text.split(|byte| byte == mark).enumerate().try_for_each(|(index, part)| {
                out.push(
                    Segment::Any.descend(&value.key, index.to_string().as_bytes()).unwrap_or_default(),
                    part.to_vec().into(),
                )
            }),
            Self::Match(pattern) => {
                let found = pattern.captures(&value.text).and_then(|found| found.get(1).or(found.get(0)));
                found.map_or(Ok(()), |found| out.push(value.key, found.as_bytes().to_vec().into()))
            }
            Self::Jwt(selector) => {
                let claims =
                    value.text.split(|&byte| byte == b'.').nth(1).map(|part| BASE64_URL_SAFE_NO_PAD.decode(part));
                claims.and_then(Result::ok).map_or(Ok(()), |claims| json::select(&claims, selector, &value.key, out))
            }
            Self::UrlDecode => out.push(value.key, Cow::Owned(urldecode(&value.text).into_owned())),
            Self::Base64 => out.push(value.key, Cow::Owned(base64_decode(&value.text)?)),
            Self::Json(selector) => json::select(&value.text, selector, &value.key, out),
        }
    }
}

/// A secret is known by its looks: this long, under a name that `names_secret`.
pub const SHORTEST_SECRET: usize = 16;

pub fn names_secret(name: &[u8]) -> bool {
    let holds = |word: &str| name.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
    ["sess", "token", "sid", "auth"].into_iter().any(holds)
}

/// PHP skips what is not in the alphabet. `-` and `_` stay, to fail: a script may or may not translate them first.
fn base64_decode(text: &[u8]) -> Result<Vec<u8>, Unreadable> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let kept: Vec<u8> =
        text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte)).collect();
    LENIENT.decode(kept).map_err(|_| Unreadable("A field is not plain base64."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::php::{Head, Target};

    const FORM: &str = "content-type: application/x-www-form-urlencoded";

    fn read(expr: &str, query: &'static str, header: &'static str, body: &str) -> Result<String, Unreadable> {
        let headers = header.split_once(": ").map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let target = Target::Raw { path: "/goods/7/buy".into(), query: Some(query.into()) };
        let head = Head::new(http::Method::POST, target, headers.into_iter().collect(), [127, 0, 0, 1].into());
        let expr = Expr::parse(expr).unwrap();
        let values = expr.read(&View::new(&head, head.target.path(), body.as_bytes()))?;
        Ok(values.0.iter().map(|value| String::from_utf8_lossy(&value.text)).collect::<Vec<_>>().join(","))
    }

    #[test]
    fn reads_each_source() {
        assert_eq!(read("param:goods_id", "a=1&%67oods.id=%37", "", "").unwrap(), "7");
        assert_eq!(read("param:id", "id=7", FORM, "id=7").unwrap(), "7");
        assert_eq!(read("param:id", "", "", r#"{"id":7}"#).unwrap(), "7");
        assert_eq!(read("param:rows[*][id]", "rows[a][id]=7&rows[a][n]=1&rows[b][id]=8", "", "").unwrap(), "7,8");
        assert_eq!(read("param:ids[]", "ids[]=7&ids[]=7", "", "").unwrap(), "7,7");
        assert_eq!(read("param:ids[]", "ids=7", "", "").unwrap(), "7");
        assert_eq!(read("json:rows.*.id", "", "", r#"{"rows":[{"id":"7"},{"id":8.0}]}"#).unwrap(), "7,8.0");
        assert_eq!(read("cookie:uid", "", "cookie: a=1; uid=%37+; uid=8", "").unwrap(), "7+");
        assert_eq!(read("cookie:n_* | key", "", "cookie: n_7=1; n.8=1; n_7=2; m_9=1", "").unwrap(), "7,8");
        assert_eq!(read("json:qty.* | key", "", "", r#"{"qty":{"7":1,"8":null}}"#).unwrap(), "7,8");
        assert_eq!(read("cookie:__Host-id", "", "cookie: _.Host-id=8; __Host-id=7", "").unwrap(), "7");
        assert_eq!(read("header:X-User", "", "x-user: 7", "").unwrap(), "7");
        assert_eq!(read("path:/goods/*/buy", "", "", "").unwrap(), "7");
        assert_eq!(
            read("param:d | urldecode | base64 | json:*.id", "d=W3siaWQiOjd9XQ%253D%253D", "", "").unwrap(),
            "7"
        );
    }

    #[test]
    fn never_guesses_between_readings() {
        for (expr, query, header, body) in [
            ("param:id", "id=7&id=8", "", ""),
            ("param:id", "id=7&+id%00x=8", "", ""),
            ("param:id", "id=7", FORM, "id=8"),
            ("param:id", "id=7", "", r#"{"id":8}"#),
            ("param:id", "id[]=7", "", ""),
            ("param:n[]", "n[]=1&n=1&n[]=50", "", ""),
            ("param:n[]", "n[5]=1&n[]=50", "", ""),
            ("json:id", "", "", r#"{"id":7,"\u0069d":8}"#),
            ("json:id", "", "", r#"{"id":[7]}"#),
            ("json:id", "", "", r#"{"id":7"#),
            ("cookie:uid", "", "cookie: uid=7; uid[]=8", ""),
            ("header:X-User", "", "x_user: 7", ""),
            ("json:qty.* | key", "", "", r#"{"qty":{"7\u00008":1}}"#),
            ("param:qty[*] | key", "", FORM, &format!("qty[{}7]=1", "0".repeat(200))),
            ("param:ids[]", "", FORM, &format!("ids[]=7&ids[]{}[=", "[a]".repeat(63))),
        ] {
            assert!(read(expr, query, header, body).is_err(), "{expr} {query} {body}");
        }
    }
}
