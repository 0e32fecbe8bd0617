//! `[[route]]` and `[routing]`: which requests matter, and how to read them and their replies.

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};
use super::{Caching, CartLookup, Pool, Rate, Replacements, reply};
use crate::php::path::Pattern;
use crate::php::{Dialect, Expr};
use crate::sale::{Condition, Judge, OrderReader, RouteMatcher, Spelling};

#[derive(Debug, Default)]
pub struct Route {
    /// Tells the operator which route is meant.
    pub label: String,
    pub action: Action,
    /// Any of.
    pub matchers: Vec<RouteMatcher>,
    pub order: OrderReader,
    pub judge: Judge,
    /// The paths of a batch's parts.
    pub parts: Option<Expr>,
    /// The rows of the cart that a checkout takes, if not all.
    pub rows: Option<Expr>,
    pub email: Option<Expr>,
    /// A checkout's own, in place of `[cart]`.
    pub cart: Option<CartLookup>,
    pub caching: Caching,
    pub pool: Option<Pool>,
    pub limit: Option<Rate>,
    pub refusals: Replacements,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Buy,
    Cart,
    Checkout,
    Deny,
    Callback,
    Cache,
}

const ACTIONS: &[(&str, Action)] = &[
    ("buy", Action::Buy),
    ("cart", Action::Cart),
    ("checkout", Action::Checkout),
    ("deny", Action::Deny),
    ("callback", Action::Callback),
    ("cache", Action::Cache),
];

impl Route {
    pub fn is_guard(&self) -> bool {
        matches!(self.action, Action::Buy | Action::Cart | Action::Checkout | Action::Deny)
    }

    /// `Some(None)` is a route that is switched off.
    pub(super) fn read(section: &Section, number: usize, front_controller: Option<&str>) -> Option<Option<Self>> {
        let action = section.required("action", "action = \"buy\"", value::one_of(ACTIONS));
        if action.is_none() && section.has("action") {
            section.ignore_other_keys();
        }
        let words = |key| section.list(key, |node| Ok(value::text(node).unwrap_or_default())).unwrap_or_default();
        let name = if section.has("name") { words("name") } else { words("path") };
        let label = format!("#{number}: {}", [words("action"), name].concat().join(" "));
        let mut route = Self { label, action: action.unwrap_or_default(), ..Self::default() };

        let others = section.sections("any", |other| Some(read_matcher(other, front_controller)));
        if others.is_empty()
            || ["path", "params", "methods", "unless", "unless_posted"].iter().any(|key| section.has(key))
        {
            route.matchers.push(read_matcher(section, front_controller));
        }
        route.matchers.extend(others.into_iter().flatten());
        match route.action {
            Action::Buy => {
                section.require("item", "item = \"param:id\", or pass --item");
                (route.order, route.judge) = (read_order(section, false), read_judge(section, Action::Buy));
            }
            Action::Cart => {
                (route.order, route.judge) = (read_order(section, true), read_judge(section, Action::Cart));
                route.parts = section.optional("parts", value::expression);
            }
            Action::Checkout => {
                route.judge = read_judge(section, Action::Checkout);
                route.rows = section.optional("rows", value::expression);
                route.email = section.optional("email", value::expression);
                route.cart = if section.has("cart") { Some(section.section("cart", CartLookup::read)?) } else { None };
            }
            Action::Cache => route.caching = Caching::read(section).unwrap_or_default(),
            Action::Deny | Action::Callback => {}
        }
        if !matches!(route.action, Action::Deny | Action::Cache) {
            route.pool = Pool::read(section);
        }
        let limit = match route.action {
            Action::Buy | Action::Cart | Action::Checkout => {
                section.or_default("limit", "off", value::or_off(Rate::read))
            }
            Action::Deny | Action::Callback | Action::Cache => Some(None),
        };
        let refusals = section.section("refusal", Replacements::read);
        let is_enabled = section.or_default("enabled", "true", value::flag);
        action?;
        Some(is_enabled?.then_some(Self { limit: limit?, refusals: refusals?, ..route }))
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
    let [conditions, unless] = ["params", "unless"].map(|key| section.map(key, read_condition));
    let methods = section.list("methods", value::method).unwrap_or_default();
    let unless_posted = section.list("unless_posted", value::text).unwrap_or_default();
    let folders = paths.iter().filter_map(folder).collect();
    RouteMatcher { folders, paths, methods, conditions, unless, unless_posted }
}

fn read_condition(name: &str, node: &Node) -> Parsed<Condition> {
    let any_of: Vec<String> = node.elements().iter().map(value::text).collect::<Parsed<_>>()?;
    let param = Expr::param(name)?;
    Ok(Condition {
        param: if any_of.iter().any(|wanted| wanted == "*") { param } else { param.skipping_arrays() },
        any_of,
    })
}

fn read_order(section: &Section, is_for_cart: bool) -> OrderReader {
    let items = section.list("item", value::expression).unwrap_or_default();
    let quantities = section.list("quantity", value::expression).unwrap_or_default();
    if quantities.len() > 1 && quantities.len() != items.len() {
        section.error(
            "quantity",
            "`item` and `quantity` are lists of different lengths",
            "give one quantity, or one for each item",
        );
    }
    let all: Vec<Expr> = items.iter().chain(&quantities).cloned().collect();
    // Where another spelling reads inside the array, or the checkout counts again, an array is no reason to refuse.
    let tolerant = |expr: &Expr| match is_for_cart || all.iter().any(|other| expr.is_continued_by(other)) {
        true => expr.clone().skipping_arrays(),
        false => expr.clone(),
    };
    let spelling = |(index, item): (usize, &Expr)| {
        let quantity = quantities.get(index).or(quantities.first());
        if quantity.is_some_and(|quantity| quantity.wildcards() > item.wildcards()) {
            section.error("quantity", "`quantity` has more `*` than `item`", "each `*` pairs a quantity with an item");
        }
        Spelling { item: tolerant(item), quantity: quantity.map(tolerant) }
    };
    OrderReader { spellings: items.iter().enumerate().map(spelling).collect(), is_for_cart }
}

fn read_judge(section: &Section, action: Action) -> Judge {
    let can_fail = action == Action::Checkout && section.has("failed");
    let (sold, refused) = (reply::read_matchers(section, "sold"), reply::read_matchers(section, "refused"));
    if action == Action::Cart {
        return Judge { sold, refused, ..Judge::default() };
    }
    section.require("sold", "sold = { json = \"code\", equals = 200 }, the reply to a written order, or pass --sold");
    if !section.has("refused") && !can_fail {
        let help = "add refused = { ... } for the replies that prove no order was written";
        section.warn("sold", "without `refused`, every unit that the shop turns down stays in doubt", help);
    }
    let failed = if can_fail { reply::read_matchers(section, "failed") } else { Vec::new() };
    Judge { sold, refused, failed, order_id: reply::read_extracts(section, "order_id") }
}

pub(super) fn read_dialect(section: &Section) -> Option<Dialect> {
    let sources = |key| section.list(key, |node| Ok(value::expression(node)?.skipping_arrays())).unwrap_or_default();
    let (path_from, method_from) = (sources("path_from"), sources("method_from"));
    let [path_pairs, json_params] =
        ["path_pairs", "json_params"].map(|key| section.or_default(key, "false", value::flag));
    Some(Dialect { path_from, method_from, has_path_pairs: path_pairs?, has_json_params: json_params? })
}
