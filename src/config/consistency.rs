//! Mistakes that lie between two parts of the config, each of which is fine alone.

use super::section::Section;
use super::{Action, Address, Config, Protocol};

pub(super) fn check(config: &Config, root: &Section, needs_root: bool) {
    check_listeners(config, root);
    let pools = config.routes.iter().filter_map(|route| route.pool.as_ref()).flat_map(|pool| &pool.servers);
    let speaks = |protocol| pools.clone().chain(&config.upstream.servers).any(|server| server.protocol == protocol);
    if needs_root
        && config.upstream.root.as_os_str().is_empty()
        && pools.clone().any(|server| server.protocol == Protocol::FastCgi)
    {
        root.error("upstream", "a route's FastCGI servers need `root`", "add root = \"/var/www/shop\" here");
    }
    if config.listen_fastcgi.is_some() && speaks(Protocol::Http) {
        root.error("listen_fastcgi", "FastCGI in needs FastCGI out", "for an HTTP shop, use `listen`");
    }

    if config.sales.iter().any(|sale| sale.lobby.requires_captcha) && !root.has("captcha") {
        root.error(
            "sale",
            "a sale asks for a captcha, but there is none",
            "add [captcha], with `provider`, `site_key` and `secret`",
        );
    }
    if config.listen.is_none() && config.routes.iter().any(|route| !route.caching.warm.is_empty()) {
        root.error(
            "route",
            "`warm` serves the HTTP door only",
            "remove it, and request those pages before the opening",
        );
    }
    if config.records.database.is_some() && config.records.queries.is_empty() {
        root.error(
            "records",
            "[records] has a `database` but no `query`",
            "add the query that lists the shop's orders",
        );
    }

    let with = |action| config.routes.iter().filter(move |route| route.action == action);
    let has = |action| with(action).next().is_some();
    if has(Action::Cart) && !has(Action::Checkout) {
        root.error("route", "nothing guards the order itself", "a `cart` route needs a `checkout` route");
    } else if root.has("sale") && !has(Action::Buy) && !has(Action::Checkout) {
        root.error("sale", "no route guards this sale", "add a [[route]] with action = \"buy\", or pass --path");
    }
    for route in with(Action::Checkout) {
        match route.cart.as_ref().or(config.cart.as_ref()) {
            None if root.has("cart") => {}
            None => root.error(
                "route",
                "a `checkout` route needs to look into the cart",
                "add [cart], with `path`, `item` and `quantity`",
            ),
            Some(cart) if route.rows.is_some() && cart.reader.row.is_none() => {
                root.error(
                    "cart",
                    "a route has `rows`, but the cart's rows are not read",
                    "add row = { json = \"items.*.id\" }",
                );
            }
            Some(_) => {}
        }
    }
    if root.has("sale") && has(Action::Checkout) && config.records.source().is_none() {
        let help = "set `database` under [records], so that the shop's orders settle them";
        root.warn("sale", "units of failed checkouts and cancelled orders will wait for an operator", help);
    }
}

fn check_listeners(config: &Config, root: &Section) {
    let public = [("listen", &config.listen), ("listen_fastcgi", &config.listen_fastcgi)];
    if public.iter().all(|(_, address)| address.is_none()) && !root.has("listen_fastcgi") {
        root.error("listen", "the gate would listen nowhere", "set `listen` or `listen_fastcgi`");
    }
    for (key, address) in public.into_iter().filter_map(|(key, address)| Some((key, address.as_ref()?))) {
        let is_it = |other: &Address| other == address;
        if is_it(&config.control.admin) || key != "listen" && config.listen.as_ref().is_some_and(is_it) {
            root.error(
                key,
                &format!("`{key}` and another listener are the same address"),
                "give `admin` and each door its own",
            );
        }
        if config.upstream.servers.iter().any(|server| is_it(&server.address)) {
            root.error(key, "the gate would forward to itself", "`servers` names the shop, not the gate");
        }
    }
}
