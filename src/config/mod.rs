//! From a TOML file, variables and flags to one validated, immutable `Config`.

mod address;
mod filter;
mod limits;
mod log;
mod node;
mod overrides;
mod problem;
mod redis;
mod refusal;
mod route;
mod sale;
mod section;
mod upstream;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::redis::Redis;
pub use address::Address;
pub use filter::Filter;
pub use limits::{Limits, Rate};
pub use log::Log;
pub use overrides::{Override, SETTINGS, Setting, matcher_fields};
pub use problem::Report;
pub use refusal::{Code, Replacement, Replacements};
pub use route::{Action, Route};
pub use sale::Sale;
pub use upstream::{Pool, Protocol, Server, Upstream};
pub use value::{parse_duration, parse_units};

use self::problem::Problems;
use self::section::Section;
use crate::filter::IpSet;
use crate::php::Expr;

#[derive(Debug)]
pub struct Config {
    pub listen: Address,
    pub socket_mode: u32,
    pub control: Control,
    pub redis: Option<Redis>,
    pub leave_redis: bool,
    pub trusted_proxies: IpSet,
    pub shadow: bool,
    pub log: Log,
    pub threads: Option<usize>,
    pub retired_sales: Vec<String>,
    pub upstream: Upstream,
    pub buyer: Option<Expr>,
    pub filter: Filter,
    pub limits: Limits,
    pub sales: Vec<Arc<Sale>>,
    pub routes: Vec<Route>,
    pub refusals: Replacements,
}

/// What a command needs to reach a running gate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Control {
    pub admin: Address,
    pub state_dir: PathBuf,
}

/// Where settings come from. Kept, so that they can be read again.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    pub overrides: Vec<Override>,
}

impl Sources {
    /// The config and its warnings, or every mistake in it.
    pub fn load(&self) -> Result<(Config, Report), Report> {
        self.read(|root| {
            let config = Config::read(root);
            root.reject_unknown_keys();
            config
        })
    }

    /// Looks at nothing else, so that a half-edited file does not lock the operator out of a running gate.
    pub fn load_control(&self) -> Result<Control, Report> {
        self.read(Control::read).map(|(control, _)| control)
    }

    fn read<T>(&self, read: impl FnOnce(&Section) -> Option<T>) -> Result<(T, Report), Report> {
        let text = match &self.file {
            Some(file) => std::fs::read(file)
                .map(|bytes| decode(&bytes))
                .map_err(|error| Report::failure(format!("cannot read {}: {error}", file.display())))?,
            None => String::new(),
        };
        let problems = Problems::default();
        let value = node::parse(&text, &problems).and_then(|mut root| {
            overrides::apply(&self.overrides, &mut root, &problems);
            let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
            read(&Section::root(&root, folder, &problems))
        });
        let report = problems.into_report(self.file.as_deref(), &text);
        match value {
            Some(value) if !report.has_errors() => Ok((value, report)),
            _ => Err(report),
        }
    }
}

impl Control {
    fn read(root: &Section) -> Option<Self> {
        Some(Self {
            admin: root.or_default("admin", "127.0.0.1:9090", |node| Address::read(root, node))?,
            state_dir: root.or_default("state_dir", "/var/lib/stockgate", |node| root.path(node))?,
        })
    }
}

impl Config {
    /// Every expression that reads a buyer, an item or a quantity.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let orders = self.routes.iter().filter_map(|route| match &route.action {
            Action::Buy { order, .. } => Some(order),
            Action::Callback => None,
        });
        self.buyer.iter().chain(orders.flat_map(|order| order.expressions()))
    }

    /// Reads every part before giving up on any, so that all mistakes are reported together.
    fn read(root: &Section) -> Option<Self> {
        let listen = root.or_default("listen", "127.0.0.1:8080", |node| Address::read(root, node));
        let socket_mode = root.or_default("socket_mode", "0660", value::file_mode);
        let control = Control::read(root);
        let redis = Redis::read(root);
        let leave_redis = root.or_default("leave_redis", "false", value::flag);
        let trusted_proxies = root.list("trusted_proxies", value::ip_range);
        let shadow = root.or_default("shadow", "false", value::flag);
        let log = root.section("log", Log::read);
        let threads = root.optional("threads", value::within(1..=1024));
        let retired_sales = root.list("retired_sales", value::text).unwrap_or_default();
        let upstream = root.section("upstream", Upstream::read);
        let filter = root.section("filter", Filter::read);
        let limits = root.section("limits", Limits::read);
        let sales = sale::read_all(root);
        let buyer = root.section("buyer", |buyer| read_buyer(buyer, root.has("sale")));
        let front_controller = upstream.as_ref().and_then(|upstream| upstream.front_controller.as_deref());
        let mut numbers = 1..;
        let routes = root.sections("route", |route| Route::read(route, numbers.next()?, front_controller));
        let refusals = root.section("refusal", Replacements::read);

        let is_guarded = routes.iter().any(|route| route.as_ref().is_none_or(Route::is_guard));
        if root.has("sale") && !is_guarded {
            root.error("sale", "no route guards this sale", "add a [[route]] with action = \"buy\", or pass --path");
        }
        let pools = routes.iter().flatten().filter_map(|route| route.pool.as_ref());
        if pools.flat_map(|pool| &pool.servers).any(|server| server.protocol == Protocol::FastCgi)
            && upstream.as_ref().is_some_and(|upstream| upstream.root.as_os_str().is_empty())
        {
            root.error("upstream", "a route's FastCGI servers need `root`", "add root = \"/var/www/shop\" here");
        }
        if listen.is_some() && listen.as_ref() == control.as_ref().map(|control| &control.admin) {
            root.error("listen", "`listen` and `admin` are the same address", "give `admin` another port");
        }
        let loopback = || ["127.0.0.0/8", "::1"].iter().filter_map(|text| text.parse().ok()).collect();
        Some(Self {
            listen: listen?,
            socket_mode: socket_mode?,
            control: control?,
            redis,
            leave_redis: leave_redis?,
            trusted_proxies: trusted_proxies.unwrap_or_else(loopback).into_iter().collect(),
            shadow: shadow?,
            log: log?,
            threads,
            retired_sales,
            upstream: upstream?,
            buyer,
            filter: filter?,
            limits: limits?,
            sales,
            routes: routes.into_iter().collect::<Option<_>>()?,
            refusals: refusals?,
        })
    }
}

/// UTF-8, or whatever a byte order mark names.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn read_buyer(buyer: &Section, is_needed: bool) -> Option<Expr> {
    if !is_needed {
        return buyer.optional("from", value::expression);
    }
    let from = buyer.required("from", "[buyer] from = \"cookie:uid\", or pass --buyer", value::expression)?;
    if from.wildcards() > 0 {
        buyer.error("from", "a request has one buyer", "remove the `*`");
    }
    buyer.warn(
        "from",
        "the buyer's id is only a claim: a visitor can send any value",
        "stock is safe either way, but `max_per_buyer` holds only if the shop checks this value too",
    );
    Some(from)
}
