//! Which requests a route is about. A guard matches whatever might reach its script; a grant matches only what must.

use http::Method;

use crate::php::path::{self, Pattern};
use crate::php::{Expr, Unreadable, View};

#[derive(Debug, Clone, Default)]
pub struct RouteMatcher {
    /// Any of; none means every path.
    pub paths: Vec<Pattern>,
    /// Folders whose other paths a server may hand to one of `paths`, as its index or front controller.
    pub folders: Vec<Pattern>,
    pub methods: Vec<Method>,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone)]
pub struct Condition {
    pub param: Expr,
    /// `*` is any value.
    pub any_of: Vec<String>,
}

impl RouteMatcher {
    /// Whether a guard could match, judged before the body is read.
    pub fn may_guard(&self, view: &View) -> bool {
        // A rewrite sends even a missing `.php` file to the index, but only conditions can tell it from a real one.
        let may_fall_back = || !self.conditions.is_empty() || path::split_script(view.path).is_none();
        self.allows(&view.head.method)
            && (self.paths.is_empty()
                || self.paths.iter().any(|pattern| pattern.covers(view.path))
                || self.folders.iter().any(|folder| folder.is_prefix_of(view.path) && may_fall_back()))
    }

    /// Whether any reading of the request meets each condition. Routers ignore case and drop punctuation.
    pub fn guards(&self, view: &View) -> Result<bool, Unreadable> {
        for Condition { param, any_of } in &self.conditions {
            let (values, cookies) = (param.read_all(view)?.0, param.read_shadowing_cookies(view)?.0);
            let is_wanted = |text: &[u8]| any_of.iter().any(|any| any == "*" || fold(any.as_bytes()).eq(fold(text)));
            if !values.iter().chain(&cookies).any(|value| is_wanted(&value.text)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every reading of the request matches.
    pub fn grants(&self, view: &View) -> bool {
        let holds = |Condition { param, any_of }: &Condition| {
            let is_wanted =
                |text: &[u8]| any_of.iter().any(|any| any == "*" || any.as_bytes().eq_ignore_ascii_case(text));
            param.read(view).is_ok_and(|values| values.0.first().is_some_and(|value| is_wanted(&value.text)))
        };
        self.allows(&view.head.method)
            && (self.paths.is_empty() || self.paths.iter().any(|pattern| pattern.is_prefix_of(view.path)))
            && self.conditions.iter().all(holds)
    }

    fn allows(&self, method: &Method) -> bool {
        let is = |wanted: &Method, given: &Method| wanted.as_str().eq_ignore_ascii_case(given.as_str());
        // Routers serve HEAD from their GET handlers.
        let stands_for = |wanted: &Method| is(wanted, method) || wanted == Method::GET && is(&Method::HEAD, method);
        self.methods.is_empty() || self.methods.iter().any(stands_for)
    }
}

fn fold(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
}
