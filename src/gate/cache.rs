//! `cache` routes. A shared page is fetched by a request that holds nothing of any visitor, so it has nothing to leak.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, header};
use moka::future::Cache;

use super::visitor::{holds_secret, telling_headers};
use super::{Gate, Rules, Served, Visit};
use crate::config::{Caching, Code};
use crate::fingerprint::Fingerprint;
use crate::php::Head;
use crate::telemetry::RequestOutcome;
use crate::upstream::{Body, Class, Inflow, accepts_gzip, compact, kept_response};
use crate::{clock, lane};

const STATE: HeaderName = HeaderName::from_static("stockgate-cache");
/// A failure stands in for the page this long at most, so that a shop that is down is not asked by everyone.
const FAILURE_TTL: Duration = Duration::from_secs(1);
const COST_OF_A_PAGE: usize = 1024;
/// Starts of the FastCGI variables that differ between requests for one page. The others say which site and script
/// Nginx chose, which the path and the Host header alone do not, and so are part of the key.
const PASSING_PARAMS: [&str; 6] = ["REQUEST_", "QUERY_STRING", "CONTENT_", "REMOTE_", "SERVER_PROTOCOL", "SERVER_ADDR"];
/// Who a shared page is fetched as. Not loopback, to which shops show debug bars and pages under maintenance.
const NOBODY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
/// A reload differs from a first view in these.
static SAY_HOW_IT_WAS_ASKED: [HeaderName; 3] = [header::REFERER, header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE];

type Key = [u8; 32];

pub struct Pages(Cache<Key, Arc<Page>>);

pub struct Page {
    response: Response<Bytes>,
    /// In uptime.
    fetched: Duration,
    /// In milliseconds of uptime: when someone should next fetch it again.
    due: AtomicU64,
}

impl Pages {
    pub fn new(size: u64) -> Self {
        let weigh = |_: &Key, page: &Arc<Page>| {
            let headers: usize = page.response.headers().values().map(HeaderValue::len).sum();
            (COST_OF_A_PAGE + headers + page.response.body().len()).try_into().unwrap_or(u32::MAX)
        };
        Self(Cache::builder().max_capacity(size).weigher(weigh).time_to_idle(Duration::from_secs(3600)).build())
    }
}

impl Page {
    fn is_failure(&self) -> bool {
        self.response.status().is_server_error() || self.response.status() == StatusCode::TOO_MANY_REQUESTS
    }

    fn is_usable(&self, settings: &Caching, now: Duration) -> bool {
        now < self.fetched
            + if self.is_failure() { FAILURE_TTL.min(settings.ttl) } else { settings.ttl + settings.stale }
    }

    /// True for one caller in each `ttl`.
    fn claim_refresh(&self, settings: &Caching, now: Duration) -> bool {
        let (due, next) = (self.due.load(Ordering::Relaxed), (now + settings.ttl).as_millis() as u64);
        now.as_millis() as u64 >= due
            && self.due.compare_exchange(due, next, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    /// Reuses the memory of the request's headers.
    fn respond(&self, state: &'static str, mut headers: HeaderMap) -> Response<Body> {
        headers.clear();
        self.response.headers().iter().for_each(|(name, value)| _ = headers.append(name, value.clone()));
        headers.insert(STATE, HeaderValue::from_static(state));
        let mut response = kept_response(headers, self.response.body().clone());
        *response.status_mut() = self.response.status();
        response
    }
}

impl Gate {
    pub(super) async fn serve_cached(self: &Arc<Self>, rules: &Arc<Rules>, route: usize, visit: Box<Visit>) -> Served {
        let settings = &rules.config.routes[route].caching;
        let Some(key) = key(rules, settings, &visit.head) else {
            return Box::pin(self.pass(rules, Class::Browse, visit)).await;
        };
        let now = clock::uptime();
        match self.pages.0.get(&key).await {
            Some(page) if page.is_usable(settings, now) => {
                if !settings.stale.is_zero() && page.claim_refresh(settings, now) {
                    lane::spawn(self.clone().refresh(rules.clone(), route, key, anonymous(settings, &visit.head)));
                }
                let state = if now < page.fetched + settings.ttl { "hit" } else { "stale" };
                Ok((RequestOutcome::Cached, page.respond(state, visit.head.headers)))
            }
            _ if settings.is_per_visitor => {
                // Hanging up stops no script, so the visitor's turn must outlive them.
                let fetch = lane::spawn(self.clone().fetch_own(rules.clone(), route, key, visit.head));
                fetch.await.unwrap_or(Err(Code::Overloaded.into()))
            }
            _ => {
                // In a task of its own, so that the first visitor's hanging up does not cost the others a second render.
                let fetch =
                    lane::spawn(self.clone().fetch_once(rules.clone(), route, key, anonymous(settings, &visit.head)));
                let page = fetch.await.unwrap_or(Err(Code::Overloaded))?;
                Ok((RequestOutcome::Cached, page.respond("miss", visit.head.headers)))
            }
        }
    }

    async fn fetch_once(
        self: Arc<Self>,
        rules: Arc<Rules>,
        route: usize,
        key: Key,
        head: Head,
    ) -> Result<Arc<Page>, Code> {
        let settings = &rules.config.routes[route].caching;
        let drop_if_spent = async |page: Option<moka::Entry<Key, Arc<Page>>>| match page {
            Some(page) if !page.value().is_usable(settings, clock::uptime()) => moka::ops::compute::Op::Remove,
            _ => moka::ops::compute::Op::Nop,
        };
        self.pages.0.entry(key).and_compute_with(drop_if_spent).await;
        let fetch = async { self.fetch_page(&rules, settings, head).await.map(|(page, _)| page) };
        self.pages.0.try_get_with(key, fetch).await.map_err(|code| *code)
    }

    /// The old copy stays if the shop fails.
    async fn refresh(self: Arc<Self>, rules: Arc<Rules>, route: usize, key: Key, head: Head) {
        let Some(old) = self.pages.0.get(&key).await else { return };
        let settings = &rules.config.routes[route].caching;
        // However slow the shop is, one refresh at a time.
        old.due.store(u64::MAX, Ordering::Relaxed);
        match self.fetch_page(&rules, settings, head).await {
            Ok((page, _)) if !page.is_failure() => self.pages.0.insert(key, page).await,
            _ => old.due.store((clock::uptime() + settings.ttl).as_millis() as u64, Ordering::Relaxed),
        }
    }

    async fn fetch_own(self: Arc<Self>, rules: Arc<Rules>, route: usize, key: Key, mut head: Head) -> Served {
        let visitor = self.browsing_turn(&rules, &head, &[]).await?;
        let has_session = holds_secret(&rules, &head);
        head.rewrite(Method::GET, head.target.clone());
        super::asking::CONDITIONAL.iter().for_each(|name| drop(head.headers.remove(name)));
        let (page, cookies) = self.fetch_page(&rules, &rules.config.routes[route].caching, head).await?;
        // A page that starts a session may hold its token, and two newcomers behind one address can look the same.
        if page.response.status() == StatusCode::OK && (has_session || cookies.is_empty()) {
            self.pages.0.insert(key, page.clone()).await;
        }
        let mut response = page.respond("miss", HeaderMap::new());
        cookies.into_iter().for_each(|cookie| _ = response.headers_mut().append(header::SET_COOKIE, cookie));
        if let Some((party, _turn)) = visitor {
            let headers = response.headers().clone();
            self.follow_holder(&rules, &party, &headers).await;
        }
        Ok((RequestOutcome::Ordinary, response))
    }

    /// Also returns the cookies that the page came with, which are never stored.
    async fn fetch_page(
        &self,
        rules: &Rules,
        settings: &Caching,
        head: Head,
    ) -> Result<(Arc<Page>, Vec<HeaderValue>), Code> {
        let request = rules.upstream(None).prepare(head, Inflow::empty())?;
        let mut response = self.fetch(rules, Class::Browse, request).await?.response;
        let cookies = response.headers().get_all(header::SET_COOKIE).iter().cloned().collect();
        response.headers_mut().remove(header::SET_COOKIE);
        let (response, fetched) = (compact(&response), clock::uptime());
        Ok((
            Arc::new(Page { response, fetched, due: AtomicU64::new((fetched + settings.ttl).as_millis() as u64) }),
            cookies,
        ))
    }
}

/// `None` if the page is for a visitor who shows nothing to be told from others by.
fn key(rules: &Rules, settings: &Caching, head: &Head) -> Option<Key> {
    let mut key = Fingerprint::default();
    let mut add = |part: &[u8]| key.add(part);
    add(&[settings.is_per_visitor, head.https, accepts_gzip(&head.headers)].map(u8::from));
    add(head.header(&header::HOST));
    add(head.target.path());
    let own_params = head.cgi.iter().flat_map(|cgi| cgi.params.iter());
    for (name, value) in
        own_params.filter(|(name, _)| !PASSING_PARAMS.iter().any(|start| name.starts_with(start.as_bytes())))
    {
        add(&[name, b"=", value].concat());
    }
    add(b"?");
    kept_params(settings, head).for_each(&mut add);
    if settings.is_per_visitor {
        if !head.headers.contains_key(header::COOKIE) && !holds_secret(rules, head) {
            return None;
        }
        add(head.client.to_string().as_bytes());
        telling_headers(rules, head)
            .filter(|(name, _)| !SAY_HOW_IT_WAS_ASKED.contains(name) && !name.as_str().starts_with("sec-fetch"))
            .for_each(|(name, value)| {
                add(name.as_str().as_bytes());
                add(value.as_bytes());
            });
    }
    Some(key.finish())
}

fn kept_params<'h>(settings: &Caching, head: &'h Head) -> impl Iterator<Item = &'h [u8]> {
    let pieces = head.target.query().unwrap_or_default().split(|&byte| byte == b'&');
    pieces.filter(|piece| {
        !piece.is_empty() && !settings.ignores(piece.split(|&byte| byte == b'=').next().unwrap_or_default())
    })
}

/// The request, with only what is in the key.
fn anonymous(settings: &Caching, visitor: &Head) -> Head {
    let mut head = Head { headers: HeaderMap::new(), client: NOBODY.into(), ..visitor.clone() };
    let query = kept_params(settings, visitor).collect::<Vec<_>>().join(&b'&');
    head.rewrite(Method::GET, visitor.target.with_query((!query.is_empty()).then(|| query.into())));
    head.headers.extend(visitor.headers.get(header::HOST).map(|host| (header::HOST, host.clone())));
    head.headers
        .extend(accepts_gzip(&visitor.headers).then(|| (header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"))));
    head.headers.insert(header::ACCEPT, HeaderValue::from_static("text/html,*/*"));
    head.headers.insert(header::USER_AGENT, HeaderValue::from_static("Mozilla/5.0 (compatible; stockgate)"));
    if let Some(cgi) = &mut head.cgi {
        cgi.params.retain(|name, _| !name.starts_with(b"REMOTE_"));
        cgi.params.push("REMOTE_ADDR", &NOBODY.to_string());
    }
    head
}
