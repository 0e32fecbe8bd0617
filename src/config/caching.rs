//! The keys of a `cache` route.

use std::time::Duration;

use http::Uri;

use super::section::Section;
use super::value;

const TRACKING: [&str; 9] = ["utm_*", "gclid", "gbraid", "wbraid", "fbclid", "msclkid", "ttclid", "mc_cid", "mc_eid"];

#[derive(Debug, Clone, Default)]
pub struct Caching {
    pub ttl: Duration,
    /// How long after `ttl` an old copy may stand in.
    pub stale: Duration,
    pub is_per_visitor: bool,
    ignored_params: Vec<String>,
    pub warm: Vec<Uri>,
}

impl Caching {
    pub fn ignores(&self, param: &[u8]) -> bool {
        self.ignored_params.iter().any(|name| match name.strip_suffix('*') {
            Some(start) => param.starts_with(start.as_bytes()),
            None => param == name.as_bytes(),
        })
    }

    pub(super) fn read(route: &Section) -> Option<Self> {
        let ttl = route.required("ttl", "ttl = \"1s\"", value::duration);
        let stale = route.or_default("stale", "5m", value::or_off(value::duration));
        let is_per_visitor = route.or_default("per_visitor", "false", value::flag);
        let ignored_params =
            route.list("ignore_params", value::text).unwrap_or_else(|| TRACKING.map(String::from).into());
        let warm = route.list("warm", |node| {
            let url = value::text(node)?
                .parse::<Uri>()
                .ok()
                .filter(|url| url.authority().is_some() && url.scheme().is_some());
            url.ok_or_else(|| "write the page's whole URL, like \"https://shop.example/phone\"".into())
        });
        let is_per_visitor = is_per_visitor?;
        if is_per_visitor && warm.is_some() {
            route.error("warm", "only shared pages can be warmed", "remove `warm`, or `per_visitor`");
        }
        // A visitor's own page goes out of date with their next click.
        let stale = stale?.filter(|_| !is_per_visitor).unwrap_or_default();
        Some(Self { ttl: ttl?, stale, is_per_visitor, ignored_params, warm: warm.unwrap_or_default() })
    }
}
