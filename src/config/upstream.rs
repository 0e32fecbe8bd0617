//! `[upstream]`: the shop's servers.

use std::path::PathBuf;
use std::time::Duration;

use super::Address;
use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};

#[derive(Debug, Clone, PartialEq)]
pub struct Upstream {
    pub servers: Vec<Server>,
    pub root: PathBuf,
    pub front_controller: Option<String>,
    pub params: Vec<(String, String)>,
    pub max_in_flight: usize,
    pub timeout: Duration,
    pub linger: Duration,
    pub max_queue: usize,
    pub queue_wait: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub protocol: Protocol,
    pub address: Address,
    pub weight: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    FastCgi,
    Http,
}

/// A route's own servers.
#[derive(Debug, Clone)]
pub struct Pool {
    pub servers: Vec<Server>,
    max_in_flight: Option<usize>,
}

impl Pool {
    pub(super) fn read(route: &Section) -> Option<Self> {
        let max_in_flight = route.optional("max_in_flight", value::within(1..=100_000));
        if max_in_flight.is_some() {
            route.require("servers", "servers = [...], the route's own, to which `max_in_flight` applies");
        }
        Some(Self { servers: read_servers(route)?, max_in_flight })
    }
}

impl Upstream {
    pub fn with(&self, pool: &Pool) -> Self {
        let max_in_flight = pool.max_in_flight.unwrap_or(self.max_in_flight);
        Self { servers: pool.servers.clone(), max_in_flight, ..self.clone() }
    }

    /// Nginx names the script itself when it speaks FastCGI, so then there need be no root.
    pub(super) fn read(section: &Section, needs_root: bool) -> Option<Self> {
        section.require("servers", "[upstream] servers = [\"fastcgi://127.0.0.1:9000\"], or pass --upstream");
        let servers = read_servers(section).unwrap_or_default();
        let root = section.optional("root", |node| section.path(node));
        if needs_root && servers.iter().any(|server| server.protocol == Protocol::FastCgi) {
            section.require("root", "root = \"/var/www/shop\", the shop's document root, or pass --root");
            if root.as_ref().is_some_and(|root| !root.is_dir()) {
                section.warn(
                    "root",
                    "the gate cannot see this folder",
                    "that is fine if PHP runs elsewhere: scripts are then picked from the path alone",
                );
            }
        }
        let front_controller = section.or_default("front_controller", "/index.php", value::or_off(script));
        let params = section.map("params", |name, node| Ok((name.to_owned(), value::text(node)?)));
        let max_in_flight = section.or_default("max_in_flight", "16", value::within(1..=100_000));
        let timeout = section.or_default("timeout", "30s", value::duration);
        let linger = section.or_default("linger", "60s", value::duration);
        let max_queue = section.or_default("max_queue", "1024", value::within(0..=1_000_000));
        let queue_wait = section.or_default("queue_wait", "10s", value::duration);
        Some(Self {
            servers,
            root: root.unwrap_or_default(),
            front_controller: front_controller?,
            params,
            max_in_flight: max_in_flight?,
            timeout: timeout?,
            linger: linger?,
            max_queue: max_queue?,
            queue_wait: queue_wait?,
        })
    }
}

fn read_servers(section: &Section) -> Option<Vec<Server>> {
    section.optional("servers", |node| match node.elements() {
        [] => Err("name at least one server".into()),
        _ => Ok(()),
    })?;
    let servers = section.list("servers", Server::read)?;
    if servers.iter().enumerate().any(|(at, server)| servers[..at].iter().any(|other| other.address == server.address))
    {
        section.error("servers", "a server is listed twice", "list it once, with \" weight=2\" after it");
    }
    Some(servers)
}

impl Server {
    fn read(node: &Node) -> Parsed<Self> {
        const FORMS: &str =
            "write \"fastcgi://127.0.0.1:9000\", \"fastcgi+unix:///run/php/fpm.sock\" or \"http://127.0.0.1:81\"";
        let text = value::text(node)?;
        let (url, weight) = text.trim().split_once(" weight=").unwrap_or((text.trim(), "1"));
        let weight = weight.parse().ok().filter(|weight| (1..=1000).contains(weight));
        let (scheme, place) = url.trim_end().split_once("://").ok_or(FORMS)?;
        let scheme = scheme.to_ascii_lowercase();
        let (scheme, is_unix) = scheme.strip_suffix("+unix").map_or((&*scheme, false), |scheme| (scheme, true));
        let protocol = match scheme {
            "fastcgi" => Protocol::FastCgi,
            "http" => Protocol::Http,
            _ => return Err(FORMS.into()),
        };
        let address = if is_unix && place.starts_with('/') {
            Address::unix(place.into())?
        } else {
            let authority: http::uri::Authority = place.trim_end_matches('/').parse().map_err(|_| FORMS)?;
            let has_port = authority.as_str() != authority.host();
            let port = authority.port_u16().or((protocol == Protocol::Http && !has_port).then_some(80));
            let port = port.filter(|_| !is_unix && !place.contains('@')).ok_or(FORMS)?;
            Address::Tcp(format!("{}:{port}", authority.host()))
        };
        Ok(Self { protocol, address, weight: weight.ok_or("a weight is a whole number from 1 to 1000")? })
    }
}

fn script(node: &Node) -> Parsed<String> {
    let script = format!("/{}", value::text(node)?.trim_start_matches('/'));
    let is_script = script.ends_with(".php") && !script.contains("/.");
    if is_script { Ok(script) } else { Err("name a script inside the root, like \"/index.php\"".into()) }
}
