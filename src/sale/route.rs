//! Which requests a route is about. A guard matches whatever might reach its script; a grant matches only what must.

use http::Method;

use crate::php::path::{self, Pattern, letters, may_be_stripped_to};
use crate::php::{Expr, NESTED, Unreadable, View};

#[derive(Debug, Clone, Default)]
pub struct RouteMatcher {
    /// Any of; none means every path.
    pub paths: Vec<Pattern>,
    /// Folders whose other paths a server may hand to one of `paths`, as its index or front controller.
    pub folders: Vec<Pattern>,
    pub methods: Vec<Method>,
    pub conditions: Vec<Condition>,
    /// It does not match if all of these certainly hold.
    pub unless: Vec<Condition>,
    /// A guard does not match if the body of a POST certainly fills one of these fields.
    pub unless_posted: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Condition {
    pub param: Expr,
    /// `*` stands for any text.
    pub any_of: Vec<String>,
}

impl RouteMatcher {
    /// The letters that a request's paths must have for it to match.
    pub fn letter_set(&self) -> u64 {
        self.paths.iter().chain(&self.folders).map(Pattern::letter_set).reduce(|a, b| a & b).unwrap_or(0)
    }

    pub fn reads_params(&self) -> bool {
        !self.conditions.is_empty() || !self.unless.is_empty() || !self.unless_posted.is_empty()
    }

    /// Whether a guard's path and method match, which is all that can be told without the body.
    pub fn may_guard(&self, view: &View) -> bool {
        // A rewrite sends even a missing `.php` file to the index, but only conditions can tell it from a real one.
        // With FastCGI, Nginx has already said which script runs.
        let names_no_script = || [view.path, view.whole_path].iter().any(|path| path::split_script(path).is_none());
        let may_fall_back = || view.head.cgi.is_none() && (!self.conditions.is_empty() || names_no_script());
        (self.methods.is_empty() || view.methods().any(|method| self.allows(method)))
            && (self.paths.is_empty()
                || view.paths().any(|path| self.covers(path))
                || self.folders.iter().any(|folder| folder.is_prefix_of(view.path) && may_fall_back()))
    }

    pub fn covers(&self, path: &[u8]) -> bool {
        self.paths.iter().any(|pattern| pattern.covers(path))
    }

    /// Whether any reading of the request meets each condition.
    pub fn may_meet_conditions(&self, view: &View) -> Result<bool, Unreadable> {
        for condition in &self.conditions {
            if !condition.may_hold(view)? {
                return Ok(false);
            }
        }
        if self.unless_posted.iter().any(|field| view.surely_posts(field)) {
            return Ok(false);
        }
        Ok(self.unless.is_empty() || !self.unless.iter().all(|condition| condition.exempts(view)))
    }

    /// Whether every reading of the request matches.
    pub fn grants(&self, view: &View) -> bool {
        self.may_grant(view)
            && self.conditions.iter().all(|condition| condition.must_hold(view, <[u8]>::to_ascii_lowercase))
            && (self.unless.is_empty() || self.unless.iter().any(|condition| condition.may_hold(view) == Ok(false)))
    }

    /// Whether a grant's path and method match.
    pub fn may_grant(&self, view: &View) -> bool {
        let falls_back = |folder: &Pattern| folder.is_prefix_of(view.path) && path::split_script(view.path).is_none();
        (self.methods.is_empty() || view.methods().all(|method| self.allows(method)))
            && (self.paths.is_empty()
                || self.paths.iter().any(|pattern| pattern.is_prefix_of(view.path))
                || self.folders.iter().any(falls_back))
    }

    /// As `grants`, but not for what lies below the path: `/` must not stand for the whole site.
    pub fn is_exactly(&self, view: &View) -> bool {
        (self.paths.is_empty() || self.paths.iter().chain(&self.folders).any(|pattern| pattern.is(view.path)))
            && self.grants(view)
    }

    fn allows(&self, method: &[u8]) -> bool {
        let is = |wanted: &Method| wanted.as_str().as_bytes().eq_ignore_ascii_case(method);
        // Routers serve HEAD from their GET handlers.
        self.methods.iter().any(|wanted| is(wanted) || wanted == Method::GET && is(&Method::HEAD))
    }
}

impl Condition {
    /// Routers ignore case and drop punctuation.
    fn may_hold(&self, view: &View) -> Result<bool, Unreadable> {
        let found = self.param.read_all(view).and_then(|values| Ok((values, self.param.read_shadowing_cookies(view)?)));
        let (values, cookies) = match found {
            // An array is present too. Only a condition that takes any value does not skip it.
            Err(NESTED) => return Ok(true),
            found => found?,
        };
        let may_become =
            |text: &[u8]| self.any_of.iter().any(|wanted| may_be_stripped_to(letters(wanted.as_bytes()), text));
        let mut texts = values.0.iter().chain(&cookies.0).map(|value| &*value.text);
        Ok(texts.any(|text| self.wants(text, |text| letters(text).collect()) || may_become(text)))
    }

    /// Lifting a guard takes the very bytes, in a place where every script reads them.
    fn exempts(&self, view: &View) -> bool {
        self.param.is_surely_sent(view) && self.must_hold(view, <[u8]>::to_vec)
    }

    fn must_hold(&self, view: &View, fold: fn(&[u8]) -> Vec<u8>) -> bool {
        let (Ok(values), Ok(cookies)) = (self.param.read(view), self.param.read_shadowing_cookies(view)) else {
            return false;
        };
        !values.0.is_empty() && values.0.iter().chain(&cookies.0).all(|value| self.wants(&value.text, fold))
    }

    fn wants(&self, text: &[u8], fold: impl Fn(&[u8]) -> Vec<u8>) -> bool {
        let text = fold(text);
        self.any_of.iter().any(|glob| fits_glob(glob.split('*').map(|piece| fold(piece.as_bytes())), &text))
    }
}

/// `pieces` are what stands between a pattern's stars.
fn fits_glob(mut pieces: impl DoubleEndedIterator<Item = Vec<u8>>, text: &[u8]) -> bool {
    let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(&first[..])) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let skip_past = |rest: &'_ [u8], piece: Vec<u8>| Some(memchr::memmem::find(rest, &piece)? + piece.len());
    let Some(middle) = rest.strip_suffix(&last[..]) else { return false };
    pieces.try_fold(0, |at, piece| Some(at + skip_past(&middle[at..], piece)?)).is_some()
}
