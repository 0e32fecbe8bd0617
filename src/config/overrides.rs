//! Flags and `STOCKGATE_*` variables, laid over the file's settings.

use toml::de::DeValue;

use super::node::{Field, Kind, Node, Origin};
use super::problem::Problems;

/// A key that has a flag of its own.
#[derive(Debug)]
pub struct Setting {
    pub flag: &'static str,
    pub key: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
}

macro_rules! settings {
    ($($flag:literal $key:literal $value_name:literal $help:literal,)*) => {
        pub const SETTINGS: &[Setting] = &[$(Setting { flag: $flag, key: $key, value_name: $value_name, help: $help },)*];
    };
}

settings! {
    "listen" "listen" "ADDRESS" "Where Nginx sends HTTP [default: 127.0.0.1:8080]",
    "listen-fastcgi" "listen_fastcgi" "ADDRESS" "Where Nginx's fastcgi_pass points, such as unix:/run/stockgate/fcgi.sock",
    "preset" "preset" "NAME" "Start from the routes of a known shop",
    "admin" "admin" "ADDRESS" "The admin listener [default: 127.0.0.1:9090]",
    "state-dir" "state_dir" "FOLDER" "Holds the ledger and the admin token [default: /var/lib/stockgate]",
    "redis" "redis" "URL,..." "Share the ledger between gates: redis://127.0.0.1:6379",
    "redis-prefix" "redis_prefix" "NAME" "Tells this shop's ledger from others in one Redis [default: shop]",
    "redis-password" "redis_password" "PASSWORD" "Better given as a variable, which other users cannot see",
    "trusted-proxies" "trusted_proxies" "NETWORK,..." "Peers whose X-Forwarded-For counts [default: loopback]",
    "shadow" "shadow" "true|false" "Decide, count and log, but forward everything",
    "log-format" "log.format" "text|json" "[default: text]",
    "threads" "threads" "N" "Threads that answer requests [default: one per core]",
    "upstream" "upstream.servers" "URL,..." "The shop: fastcgi://127.0.0.1:9000 or http://127.0.0.1:81",
    "root" "upstream.root" "FOLDER" "The shop's document root, for FastCGI",
    "max-in-flight" "upstream.max_in_flight" "N" "Requests at once for each server [default: 16]",
    "timeout" "upstream.timeout" "DURATION" "How long a visitor waits for the shop [default: 30s]",
    "buyer" "buyer.from" "EXPRESSION" "Where the buyer's id is, such as cookie:uid",
    "database" "records.database" "URL" "The shop's database, read-only: mysql://USER:PASSWORD@HOST/NAME",
    "deny-ips" "filter.deny_ips" "NETWORK,..." "Addresses kept off the site",
    "allow-ips" "filter.allow_ips" "NETWORK,..." "Addresses exempt from the deny list and from limits on an address",
    "deny-agents" "filter.deny_agents" "PATTERN,..." "User agents that may not buy",
    "per-buyer" "limits.per_buyer" "RATE" "Sale requests from one buyer, or off [default: 1/2s burst 3]",
    "per-ip" "limits.per_ip" "RATE" "Sale requests from one address, or off [default: 10/s burst 20]",
    "sale" "sale.name" "NAME" "The sale's name [default: sale]",
    "stock" "sale.stock" "ITEM=TOTAL,..." "The items on sale and their totals",
    "opens" "sale.opens" "TIME" "Such as 2027-03-01T10:00:00+08:00",
    "closes" "sale.closes" "TIME" "Such as 2027-03-01T11:00:00+08:00",
    "max-per-buyer" "sale.max_per_buyer" "N" "Units of each item for one buyer, or off [default: 1]",
    "path" "route.path" "PATH,..." "The path that buys, such as /buy.php",
    "item" "route.item" "EXPRESSION" "Where the item's id is, such as param:id",
    "quantity" "route.quantity" "EXPRESSION" "Where the quantity is, such as param:num",
    "sold" "route.sold" "MATCHER" "The reply to a written order, such as json:code=200",
    "refused" "route.refused" "MATCHER" "A reply that proves no order was written, such as json:code=400",
}

impl Setting {
    pub fn variable(&self) -> String {
        format!("STOCKGATE_{}", self.flag.to_uppercase().replace('-', "_"))
    }

    pub fn is_list(&self) -> bool {
        self.value_name.ends_with(",...")
    }
}

#[derive(Debug, Clone)]
pub struct Override {
    /// Dotted, such as `limits.per_ip`.
    pub key: String,
    pub values: Vec<String>,
    /// The flag or variable, for messages.
    pub name: String,
}

pub(super) fn apply(overrides: &[Override], root: &mut Node, problems: &Problems) {
    for Override { key, values, name } in overrides {
        let origin = Origin::Override(name.as_str().into());
        if let Err(why) = set(root, key, values, &origin) {
            problems.error(&origin, &format!("cannot set `{key}`"), Some(&why));
        }
    }
}

fn set(root: &mut Node, key: &str, values: &[String], origin: &Origin) -> Result<(), String> {
    let mut node = root;
    for (depth, name) in key.split('.').enumerate() {
        node = child(node, name, origin)?;
        node = match name {
            "sale" if depth == 0 => only_table(node, ("name", "sale"), origin, |_| true)?,
            "route" if depth == 0 => only_table(node, ("action", "buy"), origin, is_buy_route)?,
            _ => node,
        };
    }
    let is_list = SETTINGS.iter().any(|setting| setting.key == key && setting.is_list());
    let mut nodes = Vec::new();
    for value in values {
        let toml = DeValue::parse(value).ok().filter(|_| value.starts_with(['[', '{', '"']));
        match (toml, key) {
            (Some(toml), _) => nodes.extend_from_slice(Node::from_toml(&toml, &|_| origin.clone()).elements()),
            // Each pair changes one item's total and leaves the file's other items alone.
            (None, "sale.stock") => {
                for pair in value.split(',') {
                    let (item, total) = pair.rsplit_once('=').ok_or("write ITEM=TOTAL, such as 1001=100")?;
                    *child(node, item.trim(), origin)? = text(total, origin);
                }
            }
            (None, "route.sold" | "route.refused") => nodes.push(table(&matcher_fields(value)?, origin)),
            (None, _) if is_list => {
                nodes.extend(value.split(',').filter(|part| !part.is_empty()).map(|part| text(part.trim(), origin)));
            }
            (None, _) => nodes.push(text(value, origin)),
        }
    }
    match <[Node; 1]>::try_from(nodes) {
        Ok([only]) => *node = only,
        Err(none) if none.is_empty() && key == "sale.stock" => {}
        Err(several) => *node = Node { kind: Kind::List(several), origin: origin.clone() },
    }
    Ok(())
}

/// `json:code=200`, `header:Location=/done`, `status=302` or `contains=Thank you`.
pub fn matcher_fields(value: &str) -> Result<Vec<(&str, &str)>, String> {
    let (left, wanted) = value.split_once('=').map_or((value, None), |(left, wanted)| (left, Some(wanted)));
    match (left.split_once(':'), wanted) {
        (Some(place), Some(wanted)) => Ok(vec![place, ("equals", wanted)]),
        (Some(place), None) => Ok(vec![place]),
        (None, Some(wanted)) => Ok(vec![(left, wanted)]),
        (None, None) => Err("write json:code=200, header:NAME=VALUE, status=302 or contains=TEXT".into()),
    }
}

fn child<'n>(node: &'n mut Node, key: &str, origin: &Origin) -> Result<&'n mut Node, String> {
    let Kind::Table(fields) = &mut node.kind else { return Err(format!("`{key}` is not inside a table")) };
    let index = fields.iter().position(|field| field.key == key).unwrap_or_else(|| {
        fields.push(Field { key: key.into(), origin: origin.clone(), value: table(&[], origin) });
        fields.len() - 1
    });
    Ok(&mut fields[index].value)
}

/// The one table of a list that flags can mean, which is made with `first_field` if there is none.
fn only_table<'n>(
    list: &'n mut Node,
    first_field: (&str, &str),
    origin: &Origin,
    is_candidate: fn(&Node) -> bool,
) -> Result<&'n mut Node, String> {
    if matches!(&list.kind, Kind::Table(fields) if fields.is_empty()) {
        list.kind = Kind::List(Vec::new());
    }
    if !matches!(list.kind, Kind::List(_)) {
        return Ok(list);
    }
    let Kind::List(tables) = &mut list.kind else { return Err("it is not a list".into()) };
    if !tables.iter().any(is_candidate) {
        tables.push(table(&[first_field], origin));
    }
    let mut candidates = tables.iter_mut().filter(|node| is_candidate(node));
    match (candidates.next(), candidates.next()) {
        (Some(only), None) => Ok(only),
        _ => Err("the file has several that this could mean; change the file instead".into()),
    }
}

fn is_buy_route(route: &Node) -> bool {
    let is_buy =
        |field: &Field| field.key == "action" && matches!(&field.value.kind, Kind::Text(text) if text == "buy");
    matches!(&route.kind, Kind::Table(fields) if fields.iter().any(is_buy))
}

fn text(value: &str, origin: &Origin) -> Node {
    Node { kind: Kind::Text(value.into()), origin: origin.clone() }
}

fn table(pairs: &[(&str, &str)], origin: &Origin) -> Node {
    let field =
        |&(key, value): &(&str, &str)| Field { key: key.into(), origin: origin.clone(), value: text(value, origin) };
    Node { kind: Kind::Table(pairs.iter().map(field).collect()), origin: origin.clone() }
}
