//! The gate's own answers, built ahead so that sending one allocates nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::{Either, Full};
use parking_lot::Mutex;

use crate::clock;
use crate::config::{Code, Replacements};
use crate::php::{Head, Target, Unreadable, names_secret};
use crate::telemetry::Sampler;
use crate::upstream::Body;

const REFUSAL: HeaderName = HeaderName::from_static("stockgate-refusal");
const PAGE: &str = include_str!("refusal.html");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    pub code: Code,
    /// Says more than the code's own message. Never the client's text.
    pub detail: Option<&'static str>,
    retry_after: Option<u32>,
    /// May count towards an automatic ban.
    pub(super) is_visitors_fault: bool,
    /// The request can no longer be forwarded, even in shadow mode.
    pub(super) is_body_lost: bool,
}

impl From<Code> for Refusal {
    fn from(code: Code) -> Self {
        let is_visitors_fault = matches!(code, Code::BlockedAgent | Code::RateLimited);
        Self { code, detail: None, retry_after: None, is_visitors_fault, is_body_lost: false }
    }
}

impl From<Unreadable> for Refusal {
    fn from(Unreadable(why): Unreadable) -> Self {
        Self { detail: Some(why), ..Code::BadRequest.into() }
    }
}

impl Refusal {
    pub(super) fn too_many_unresolved() -> Self {
        let detail = Some("Too many purchases from your network are still open.");
        Self { detail, retry_after: Some(30), ..Code::RateLimited.into() }.through_no_fault()
    }

    pub(super) fn out_of_retries() -> Self {
        let detail = Some("Your checkout has failed for too long. Please try again in a few minutes.");
        Self { detail, ..Code::BuyerLimit.into() }
    }

    pub fn too_many_places() -> Self {
        Self { detail: Some("Too many places in the queue are held from your network."), ..Self::too_many_unresolved() }
    }

    pub fn through_no_fault(self) -> Self {
        Self { is_visitors_fault: false, ..self }
    }

    pub(super) fn with_body_lost(code: Code) -> Self {
        Self { is_body_lost: true, ..code.into() }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait.as_secs_f64().ceil().max(1.0) as u32), ..self }
    }

    /// Logs a code's first refusals and then a few, at most one a second. The query stays out: it may hold a token.
    pub(super) fn log_sample(&self, earlier: u64, head: &Head, message: &str) {
        static SAMPLERS: [Sampler; Code::ALL.len()] = [const { Sampler::every_seconds(1) }; Code::ALL.len()];
        if (earlier < 1024 || earlier.is_multiple_of(64)) && SAMPLERS[self.code as usize].is_due(clock::now()) {
            let path = loggable(head.target.path());
            tracing::info!(code = self.code.name(), client = %head.client, path = &*path, detail = self.detail, "{message}");
        }
    }
}

/// Some routers take `/token/VALUE` for a parameter.
fn loggable(path: &[u8]) -> String {
    let mut is_secret = false;
    let segments = path[..path.len().min(200)].split_inclusive(|&byte| byte == b'/');
    let shown = segments.take_while(|segment| !std::mem::replace(&mut is_secret, names_secret(segment)));
    String::from_utf8_lossy(&shown.collect::<Vec<_>>().concat()).into_owned()
}

/// What is left of a head once the request has gone on its way, in case it ends in a refusal after all.
pub(super) fn what_rendering_needs(head: &Head) -> Head {
    let accept = head.headers.get(header::ACCEPT).filter(|accept| wants_page(accept));
    let target = match &head.target {
        Target::Parsed(uri) => Target::Parsed(uri.clone()),
        raw => raw.with_query(None),
    };
    let headers = accept.map(|accept| (header::ACCEPT, accept.clone())).into_iter().collect();
    Head { method: head.method.clone(), target, headers, cgi: None, ..*head }
}

fn wants_page(accept: &HeaderValue) -> bool {
    // A page load puts it first. jQuery's "application/json, text/javascript" and "*/*" do not.
    accept.as_bytes().starts_with(b"text/html")
}

/// One answer for each code, as JSON and as a page.
pub struct Answers(Vec<[Prebuilt; 2]>);

struct Prebuilt {
    status: StatusCode,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: &'static str,
}

impl Answers {
    /// Later layers replace parts of earlier ones.
    pub fn new(layers: &[&Replacements]) -> Self {
        Self(Code::ALL.iter().map(|&code| [false, true].map(|is_page| Prebuilt::new(code, is_page, layers))).collect())
    }

    fn choose(&self, code: Code, request: &HeaderMap) -> &Prebuilt {
        &self.0[code as usize][usize::from(request.get(header::ACCEPT).is_some_and(wants_page))]
    }

    /// A line for each header, an empty line, and the body.
    pub(super) fn as_text(&self, code: Code, request: &HeaderMap) -> Vec<u8> {
        let Prebuilt { headers, body, .. } = self.choose(code, request);
        let lines = headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"]);
        lines.chain([b"\n", body.as_bytes()]).collect::<Vec<_>>().concat()
    }

    /// Reuses the memory of the request's headers.
    pub fn render(&self, refusal: Refusal, mut headers: HeaderMap) -> Response<Body> {
        let prebuilt = self.choose(refusal.code, &headers);
        headers.clear();
        for (name, value) in &prebuilt.headers {
            headers.insert(name, value.clone());
        }
        if let Some(seconds) = refusal.retry_after {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        let body = match refusal.detail {
            Some(detail) => prebuilt.body.replace(refusal.code.message(), detail).into(),
            None => Bytes::from_static(prebuilt.body.as_bytes()),
        };
        let mut response = Response::new(Either::Left(Full::new(body)));
        *response.status_mut() = prebuilt.status;
        *response.headers_mut() = headers;
        response
    }
}

impl Prebuilt {
    fn new(code: Code, is_page: bool, layers: &[&Replacements]) -> Self {
        let replacements: Vec<_> = layers.iter().flat_map(|layer| layer.layers(code)).collect();
        let status = replacements.iter().rev().find_map(|replacement| replacement.status).unwrap_or(code.status());
        let fill = |text: &str| intern(text.replace("${code}", code.name()).replace("${message}", code.message()));
        let (content_type, body) = match replacements.iter().rev().find_map(|replacement| replacement.body.as_ref()) {
            Some(body) => (guess_type(body), fill(body)),
            None if is_page => ("text/html; charset=utf-8", fill(PAGE)),
            None => ("application/problem+json", fill(&problem(status))),
        };

        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        if matches!(code, Code::AllHeld | Code::RateLimited | Code::Overloaded | Code::Paused | Code::StoreUnavailable)
        {
            headers
                .insert(header::RETRY_AFTER, HeaderValue::from_static(if code == Code::AllHeld { "2" } else { "5" }));
        }
        for (name, value) in replacements.iter().flat_map(|replacement| &replacement.headers) {
            if let Ok(value) = HeaderValue::from_maybe_shared(Bytes::from_static(fill(value).as_bytes())) {
                headers.insert(name, value);
            }
        }
        headers.insert(REFUSAL, HeaderValue::from_static(code.name()));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Self { status, headers: headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect(), body }
    }
}

/// RFC 9457. With no `type`, the title is the status's own phrase.
fn problem(status: StatusCode) -> String {
    let (title, status) = (status.canonical_reason().unwrap_or("Refused"), status.as_u16());
    format!(r#"{{"title":"{title}","status":{status},"code":"${{code}}","detail":"${{message}}"}}"#)
}

fn guess_type(body: &str) -> &'static str {
    match body.trim_start_matches('\u{feff}').trim_start().chars().next() {
        Some('{' | '[') => "application/json",
        Some('<') => "text/html; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    }
}

/// Static bytes need no reference count, which threads would fight over. Each distinct text is kept once, so reloads
/// add only what the operator changes.
fn intern(text: String) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock();
    texts.get(text.as_str()).copied().unwrap_or_else(|| {
        let text: &'static str = text.leak();
        texts.insert(text);
        text
    })
}
