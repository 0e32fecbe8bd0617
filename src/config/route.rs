//! `[[route]]`: which requests matter, and how to read them and their replies.

use http::{HeaderName, Method};
use regex::bytes::Regex;

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};
use super::{Pool, Rate, Replacements};
use crate::php::path::Pattern;
use crate::php::{Expr, Selector};
use crate::sale::{Condition, Extract, Judge, OrderReader, Place, ReplyMatcher, RouteMatcher, Test};

#[derive(Debug)]
pub struct Route {
    /// Tells the operator which route is meant.
    pub label: String,
    pub pool: Option<Pool>,
    pub matcher: RouteMatcher,
    pub action: Action,
    pub limit: Option<Rate>,
    pub refusals: Replacements,
}

#[derive(Debug)]
pub enum Action {
    Buy { order: OrderReader, judge: Judge },
    Callback,
}

type ActionReader = fn(&Section) -> Option<Action>;
const ACTIONS: &[(&str, ActionReader)] = &[("buy", read_buy), ("callback", |_| Some(Action::Callback))];

impl Route {
    pub fn is_guard(&self) -> bool {
        matches!(self.action, Action::Buy { .. })
    }

    pub(super) fn read(section: &Section, number: usize, front_controller: Option<&str>) -> Option<Self> {
        let read_action = section.required("action", "action = \"buy\"", value::one_of(ACTIONS));
        if read_action.is_none() && section.has("action") {
            section.ignore_other_keys();
        }
        let matcher = read_matcher(section, front_controller);
        let action = read_action.unwrap_or(read_buy)(section).filter(|_| read_action.is_some());
        let limit = section.or_default("limit", "off", value::or_off(Rate::read));
        let refusals = section.section("refusal", Replacements::read);
        let pool = Pool::read(section);
        let words = |key| section.list(key, |node| Ok(value::text(node).unwrap_or_default())).unwrap_or_default();
        let label = format!("#{number}: {}", [words("action"), words("path")].concat().join(" "));
        Some(Self { label, pool, matcher, action: action?, limit: limit?, refusals: refusals? })
    }
}

fn read_matcher(section: &Section, front_controller: Option<&str>) -> RouteMatcher {
    if !section.has("params") {
        section.require("path", "path = \"/buy.php\", or pass --path");
    }
    let paths = section.list("path", |node| Pattern::parse(&value::text(node)?)).unwrap_or_default();
    let front_controller = front_controller.and_then(|script| Pattern::parse(script).ok());
    let folder = |path: &Pattern| {
        if Some(path) == front_controller.as_ref() { Pattern::parse("/").ok() } else { path.index_folder() }
    };
    let conditions = section.map("params", |name, node| {
        let any_of = node.elements().iter().map(value::text).collect::<Parsed<_>>()?;
        Ok(Condition { param: Expr::param(name)?, any_of })
    });
    let methods = section.list("methods", method).unwrap_or_default();
    RouteMatcher { folders: paths.iter().filter_map(folder).collect(), paths, methods, conditions }
}

fn method(node: &Node) -> Parsed<Method> {
    value::text(node)?.to_uppercase().parse().map_err(|_| "write a method, like \"POST\"".into())
}

fn read_buy(section: &Section) -> Option<Action> {
    let item = section.required("item", "item = \"param:id\", or pass --item", value::expression);
    let quantity = section.optional("quantity", value::expression);
    if let (Some(item), Some(quantity)) = (&item, &quantity)
        && quantity.wildcards() > item.wildcards()
    {
        section.error("quantity", "`quantity` has more `*` than `item`", "each `*` pairs a quantity with an item");
    }
    section.require("sold", "sold = { json = \"code\", equals = 200 }, the reply to a written order, or pass --sold");
    let order_id = section.sections("order_id", read_extract).into_iter().flatten().collect();
    let judge = Judge { sold: read_matchers(section, "sold"), refused: read_matchers(section, "refused"), order_id };
    if !section.has("refused") {
        let help = "add refused = { ... } for the replies that prove no order was written";
        section.warn("sold", "without `refused`, every unit that the shop turns down stays in doubt", help);
    }
    Some(Action::Buy { order: OrderReader { item: item?, quantity }, judge })
}

fn read_matchers(section: &Section, key: &'static str) -> Vec<ReplyMatcher> {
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
    let header = |node: &Node| HeaderName::try_from(value::text(node)?).map_err(|error| error.to_string());
    let places = [
        section.optional("json", |node| Selector::dotted(&value::text(node)?)).map(Place::Json),
        section.optional("header", header).map(Place::Header),
        section.optional("cookie", value::text).map(Place::Cookie),
    ];
    if places.iter().flatten().count() > 1 {
        section.error("json", "this names two places at once", "use one of json, header and cookie");
    }
    places.into_iter().flatten().next().unwrap_or(Place::Body)
}

fn read_extract(section: &Section) -> Option<Extract> {
    let place = read_place(section);
    if matches!(place, Place::Body) {
        section.require("matches", "json = \"order_id\", or a regular expression with one group");
    }
    let pattern =
        section.optional("matches", |node| Regex::new(&value::text(node)?).map_err(|error| error.to_string()));
    Some(Extract { place, pattern })
}
