//! What to look for in the shop's replies.

use regex::bytes::Regex;

use super::section::Section;
use super::value;
use crate::php::Selector;
use crate::sale::{Extract, Place, ReplyMatcher, Test};

pub fn read_matchers(section: &Section, key: &'static str) -> Vec<ReplyMatcher> {
    let matchers = section.sections(key, read_reply_matcher);
    if matchers.is_empty() && key == "sold" && section.has(key) {
        section.error(key, "`sold` is empty", "describe the shop's reply to a written order");
    }
    matchers.into_iter().flatten().collect()
}

fn read_reply_matcher(section: &Section) -> Option<ReplyMatcher> {
    let statuses = section.list("status", |node| match value::within(100..=599)(node)? {
        500.. => Err("a 5xx reply proves nothing, since shops write the order and then fail".into()),
        status => Ok(status),
    });
    let place = read_place(section);
    let regex = |pattern: String| Regex::new(&pattern).map(Test::Matches).map_err(|error| error.to_string());
    let mut tests = [
        section.list("equals", |node| value::text(node).map(Test::Equals)),
        section.list("contains", |node| regex(regex::escape(&value::text(node)?))),
        section.list("matches", |node| regex(value::text(node)?)),
    ]
    .into_iter()
    .flatten();
    let first_tests = tests.next().unwrap_or_default();
    if tests.next().is_some() {
        let help = "use one of equals, contains and matches";
        section.error("status", "this matcher says two things at once", help);
    }
    if !["status", "json", "header", "cookie", "equals", "contains", "matches"].iter().any(|key| section.has(key)) {
        section.error(
            "status",
            "this matcher would match every reply",
            "write it like { json = \"code\", equals = 200 }",
        );
    }
    Some(ReplyMatcher { statuses: statuses.unwrap_or_default(), place, tests: first_tests })
}

fn read_place(section: &Section) -> Place {
    let places = [
        section.optional("json", |node| Selector::dotted(&value::text(node)?)).map(Place::Json),
        section.optional("header", value::header_name).map(Place::Header),
        section.optional("cookie", value::text).map(Place::Cookie),
    ];
    if places.iter().flatten().count() > 1 {
        section.error("json", "this names two places at once", "use one of json, header and cookie");
    }
    places.into_iter().flatten().next().unwrap_or(Place::Body)
}

pub fn read_extracts(section: &Section, key: &'static str) -> Vec<Extract> {
    section.sections(key, extract).into_iter().flatten().collect()
}

pub fn read_extract(section: &Section, key: &'static str) -> Option<Extract> {
    if section.has(key) { section.section(key, extract) } else { None }
}

fn extract(section: &Section) -> Option<Extract> {
    let place = read_place(section);
    if matches!(place, Place::Body) {
        section.require("matches", "json = \"PATH\", header = \"NAME\", or a regular expression with one group");
    }
    let pattern =
        section.optional("matches", |node| Regex::new(&value::text(node)?).map_err(|error| error.to_string()));
    Some(Extract { place, pattern })
}
