//! Fetches the `warm` pages under each new config, and keeps them fresh in the minute before an opening.

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{HeaderValue, Method, Uri, header};

use super::routing::Routes;
use super::{Gate, Rules, Visit};
use crate::clock;
use crate::php::{Head, Target, path};
use crate::sale::Millis;
use crate::upstream::Inflow;

const BEFORE_OPENING: Millis = 60_000;
const TICK: Duration = Duration::from_millis(500);

impl Gate {
    pub(super) async fn keep_warm(self: &Arc<Self>) {
        let mut warmed = Weak::new();
        loop {
            let (rules, now) = (self.rules.load_full(), clock::now());
            let is_new = !warmed.ptr_eq(&Arc::downgrade(&rules.config));
            warmed = Arc::downgrade(&rules.config);
            let is_near = |opens| (now..now + BEFORE_OPENING).contains(&opens);
            if is_new || rules.config.sales.iter().any(|sale| sale.schedule.opens.is_some_and(is_near)) {
                for url in rules.config.routes.iter().flat_map(|route| &route.caching.warm) {
                    let both = self.warm(&rules, url, true).await.and(self.warm(&rules, url, false).await);
                    // Once for each config.
                    if let (Err(why), true) = (both, is_new) {
                        tracing::warn!(%url, why, "cannot warm a page");
                    }
                }
            }
            drop(rules);
            tokio::time::sleep(TICK).await;
        }
    }

    async fn warm(self: &Arc<Self>, rules: &Arc<Rules>, url: &Uri, is_gzip: bool) -> Result<(), &'static str> {
        let host = url.authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok());
        let encoding = is_gzip.then(|| (header::ACCEPT_ENCODING, HeaderValue::from_static("gzip")));
        let headers = host.map(|host| (header::HOST, host)).into_iter().chain(encoding).collect();
        let mut head = Head::new(Method::GET, Target::Parsed(url.clone()), headers, Ipv4Addr::LOCALHOST.into());
        head.https = url.scheme_str() == Some("https");
        let route = cache_route(rules, &head).ok_or("no `cache` route matches it")?;
        let served = self.serve_cached(rules, route, Visit::new(head, Inflow::empty())).await;
        served.map(drop).map_err(|refusal| refusal.code.name())
    }
}

fn cache_route(rules: &Rules, head: &Head) -> Option<usize> {
    let path = path::normalise(head.target.path()).ok()?;
    Routes::find(rules, &rules.view(head, &path, &[]).ok()?).ok()?.cache()
}
