//! From a TOML file, variables and flags to one validated, immutable `Config`.

mod address;
mod ask;
pub mod buyer;
mod caching;
mod cart;
mod consistency;
mod filter;
mod limits;
mod lobby;
mod log;
mod node;
mod overrides;
mod preset;
mod problem;
mod records;
mod redis;
mod refusal;
mod reply;
mod route;
mod sale;
mod section;
mod text_file;
mod upstream;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::redis::Redis;
pub use address::Address;
pub use ask::Ask;
pub use caching::Caching;
pub use cart::CartLookup;
pub use filter::Filter;
pub use limits::{Limits, Rate};
pub use lobby::{Captcha, Lobby};
pub use log::Log;
pub use overrides::{Override, SETTINGS, Setting, matcher_fields};
pub use preset::PRESETS;
pub use problem::Report;
pub use records::Records;
pub use refusal::{Code, Replacement, Replacements};
pub use route::{Action, Route};
pub use sale::Sale;
pub use text_file::{decode, read_text};
pub use upstream::{Pool, Protocol, Server, Upstream};
pub use value::{parse_duration, parse_units};

use self::buyer::Buyer;
use self::node::{Node, Origin};
use self::problem::Problems;
use self::section::Section;
use crate::filter::IpSet;
use crate::php::{Dialect, Expr};

#[derive(Debug)]
pub struct Config {
    pub listen: Option<Address>,
    pub listen_fastcgi: Option<Address>,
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
    pub buyer: Buyer,
    pub filter: Filter,
    pub limits: Limits,
    pub sales: Vec<Arc<Sale>>,
    pub dialect: Dialect,
    pub cart: Option<CartLookup>,
    pub records: Records,
    pub captcha: Option<Captcha>,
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
            Some(file) => read_text(file).map_err(Report::failure)?,
            None => String::new(),
        };
        let problems = Problems::default();
        let value = node::parse(&text, &Origin::File, &problems).and_then(|mut root| {
            overrides::apply(&self.overrides, &mut root, &problems);
            preset::apply(&mut root, &problems);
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
        let orders = self.routes.iter().flat_map(|route| route.order.expressions());
        self.buyer.credentials().chain(&self.buyer.holder).chain(orders)
    }

    pub fn reads_header(&self, name: &str) -> bool {
        self.expressions().any(|expr| expr.header_name() == Some(name))
    }

    /// Reads every part before giving up on any, so that all mistakes are reported together.
    fn read(root: &Section) -> Option<Self> {
        let address = |node: &Node| Address::read(root, node);
        let listen_fastcgi = root.optional("listen_fastcgi", address);
        let usual = if root.has("listen_fastcgi") { "off" } else { "127.0.0.1:8080" };
        let listen = root.or_default("listen", usual, value::or_off(address));
        let socket_mode = root.or_default("socket_mode", "0660", value::file_mode);
        let control = Control::read(root);
        let redis = Redis::read(root);
        let leave_redis = root.or_default("leave_redis", "false", value::flag);
        let trusted_proxies = root.list("trusted_proxies", value::ip_range);
        let shadow = root.or_default("shadow", "false", value::flag);
        let log = root.section("log", Log::read);
        let threads = root.optional("threads", value::within(1..=1024));
        let retired_sales = root.list("retired_sales", value::text).unwrap_or_default();
        let records = root.section("records", Records::read);
        let needs_root = listen != Some(None) || records.as_ref().is_some_and(|records| records.unpaid.is_some());
        let upstream = root.section("upstream", |upstream| Upstream::read(upstream, needs_root));
        let filter = root.section("filter", Filter::read);
        let limits = root.section("limits", Limits::read);
        let sales = sale::read_all(root);
        let buyer = root.section("buyer", |buyer| Buyer::read(buyer, root.has("sale")));
        let dialect = root.section("routing", route::read_dialect);
        let cart = if root.has("cart") { root.section("cart", CartLookup::read) } else { None };
        let captcha = if root.has("captcha") { root.section("captcha", Captcha::read) } else { None };
        let front_controller = upstream.as_ref().and_then(|upstream| upstream.front_controller.as_deref());
        let mut numbers = 1..;
        let routes = root.sections("route", |route| Route::read(route, numbers.next()?, front_controller));
        let refusals = root.section("refusal", Replacements::read);
        root.has("preset");

        let loopback = || ["127.0.0.0/8", "::1"].iter().filter_map(|text| text.parse().ok()).collect();
        let config = Self {
            listen: listen?,
            listen_fastcgi,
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
            buyer: buyer?,
            filter: filter?,
            limits: limits?,
            sales,
            dialect: dialect?,
            cart,
            records: records?,
            captcha,
            routes: routes.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect(),
            refusals: refusals?,
        };
        consistency::check(&config, root, needs_root);
        Some(config)
    }
}
