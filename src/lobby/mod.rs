//! The buyers' side, under `/_stockgate/`: a sale's state, its page and script, passes and the queue.

pub mod captcha;
pub mod draw;
mod entry;
mod index;
mod page;
mod queue;
mod state;
mod supply;
mod usher;

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use bytes::Bytes;
use compact_str::CompactString;
use foldhash::HashMap;
use http::{HeaderMap, HeaderValue, Method, Response, header};

use self::captcha::Verifier;
use self::page::Rendered;
use self::queue::Queue;
use self::state::Listings;
use crate::config::{Code, Sale};
use crate::gate::{Gate, Refusal, Rules, Visit};
use crate::php::Head;
use crate::telemetry::RequestOutcome;
use crate::upstream::{Body, kept_response};

const PREFIX: &[u8] = b"/_stockgate/";
const JSON: &str = "application/json";
/// For what is the same for everyone. A CDN may keep it for a second.
const SHARED: &str = "public, max-age=1";
const PRIVATE: &str = "no-store";

pub struct Lobby {
    pub gate: Arc<Gate>,
    queues: ArcSwap<HashMap<CompactString, Arc<Queue>>>,
    listings: Listings,
    pages: Rendered,
    verifier: Verifier,
}

struct Reply {
    content_type: &'static str,
    cache_control: &'static str,
    cookies: Vec<String>,
    body: Bytes,
}

impl Reply {
    fn new(content_type: &'static str, cache_control: &'static str, body: impl Into<Bytes>) -> Self {
        Self { content_type, cache_control, cookies: Vec::new(), body: body.into() }
    }

    /// Reuses the memory of the request's headers.
    fn into_response(self, mut headers: HeaderMap) -> Response<Body> {
        headers.clear();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(self.cache_control));
        for cookie in self.cookies.into_iter().filter_map(|cookie| HeaderValue::try_from(cookie).ok()) {
            headers.append(header::SET_COOKIE, cookie);
        }
        kept_response(headers, self.body)
    }
}

impl Lobby {
    pub fn new(gate: Arc<Gate>) -> Arc<Self> {
        let (queues, listings, pages, verifier) = Default::default();
        Arc::new(Self { gate, queues, listings, pages, verifier })
    }

    /// Every request comes through here, from either door.
    pub async fn answer(&self, rules: Guard<Arc<Rules>>, mut visit: Box<Visit>) -> Response<Body> {
        if !visit.head.target.path().starts_with(PREFIX) {
            return self.gate.answer(rules, visit).await;
        }
        self.gate.telemetry.addresses.count(visit.head.client);
        // For shops whose scripts can only send the visitor to another page.
        if let Ok(["refusals", name, ""]) = segments(&visit.head)
            && let Some(&code) = Code::ALL.iter().find(|code| code.name() == name)
        {
            self.gate.telemetry.requests.count(RequestOutcome::Lobby);
            return self.gate.show_refusal(&rules, code, visit.head);
        }
        let reply = match self.look(&rules, &visit.head).transpose() {
            Some(reply) => reply,
            None => Box::pin(self.act(&rules, &mut visit)).await,
        };
        match reply {
            Ok(reply) => {
                self.gate.telemetry.requests.count(RequestOutcome::Lobby);
                reply.into_response(visit.head.headers)
            }
            Err(refusal) => self.gate.refuse(&rules, refusal, None, visit.head),
        }
    }

    /// What is answered from memory. `None` needs more.
    fn look(&self, rules: &Rules, head: &Head) -> Result<Option<Reply>, Refusal> {
        // The busy switch leaves these alone: they cost the shop nothing, and they are how buyers learn what is going on.
        if self.gate.is_blocked(rules, head) {
            return Err(Code::BlockedIp.into());
        }
        if !head.is_get_or_head() {
            return Ok(None);
        }
        Ok(Some(match segments(head)? {
            ["sales", name, ""] => self.sale_state(rules, sale(rules, name)?),
            ["sales", name, "queue"] => self.poll(sale(rules, name)?, head)?,
            ["sales", name, "pass"] => entry::shown_pass(sale(rules, name)?, head),
            ["sales", name, "page"] => self.page(rules, sale(rules, name)?, head)?,
            ["sales", _, "draw"] => return Ok(None),
            [name, "", ""] => page::file(name)?,
            _ => return Err(Code::NotFound.into()),
        }))
    }

    async fn act(&self, rules: &Rules, visit: &mut Visit) -> Result<Reply, Refusal> {
        let ["sales", name, action] = segments(&visit.head)? else { return Err(Code::NotFound.into()) };
        let sale = sale(rules, name)?;
        match (&visit.head.method, action) {
            (&Method::GET | &Method::HEAD, "draw") => self.draw(sale).await,
            (&Method::POST, "pass") if sale.lobby.requires_pass && !sale.lobby.has_queue => {
                self.give_pass(rules, sale, visit).await
            }
            (&Method::POST, "queue") if sale.lobby.has_queue => self.join(rules, sale, visit).await,
            _ => Err(Code::NotFound.into()),
        }
    }
}

fn segments(head: &Head) -> Result<[&str; 3], Code> {
    let path = head.target.path().strip_prefix(PREFIX).and_then(|path| std::str::from_utf8(path).ok());
    let mut segments = path.ok_or(Code::NotFound)?.splitn(3, '/');
    Ok(std::array::from_fn(|_| segments.next().unwrap_or_default()))
}

fn sale<'r>(rules: &'r Rules, name: &str) -> Result<&'r Arc<Sale>, Code> {
    rules.config.sales.iter().find(|sale| sale.name == name).ok_or(Code::NotFound)
}
