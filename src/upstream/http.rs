//! One exchange with a shop that speaks HTTP.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method, Request, Response, Uri, header};
use http_body_util::{BodyExt, Either};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::body::{Body, watched};
use super::slots::Slot;
use super::{Backend, Failure, Link, Outgoing};
use crate::php::Target;

/// Shorter than any server's own limit, so that it is the gate that closes.
const KEEP_FOR: Duration = Duration::from_millis(900);
/// What `Uri` refuses. PHP decodes the escapes to the same bytes.
const NOT_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub type Sender = http1::SendRequest<Body>;

#[derive(Default)]
pub struct KeptConnections(Mutex<Vec<(Sender, Instant)>>);

impl KeptConnections {
    pub fn take(&self) -> Option<Sender> {
        let mut kept = self.0.lock();
        kept.retain(|(sender, since)| !sender.is_closed() && since.elapsed() < KEEP_FOR);
        kept.pop().map(|(sender, _)| sender).filter(Sender::is_ready)
    }
}

/// Gives the connection back, and then the slot, when the reply is done with.
struct InUse {
    sender: Option<Sender>,
    backend: Arc<Backend>,
    _slot: Slot,
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.backend.kept.0.lock().extend(self.sender.take().map(|sender| (sender, Instant::now())));
    }
}

pub(super) async fn exchange(
    link: Link,
    request: Outgoing,
    backend: Arc<Backend>,
    slot: Slot,
    longest_pause: Duration,
) -> Result<Response<Body>, Failure> {
    let request = build(request).map_err(|error| Failure::NotSent(io::Error::other(error)))?;
    let mut sender = match link {
        Link::Kept(sender) => sender,
        Link::Fresh(socket) => {
            let mut builder = http1::Builder::new();
            let handshake = builder.title_case_headers(true).max_headers(256).handshake(TokioIo::new(socket)).await;
            let (sender, connection) = handshake.map_err(|error| Failure::NotSent(io::Error::other(error)))?;
            tokio::spawn(connection);
            sender
        }
    };
    let reply = sender.try_send_request(request).await.map_err(|mut error| match error.take_message() {
        Some(_) => Failure::NotSent(io::Error::other(error.into_error())),
        None => Failure::AfterSending(io::Error::other(error.into_error())),
    })?;
    let in_use = InUse { sender: Some(sender), backend, _slot: slot };
    let (mut parts, body) = reply.into_parts();
    parts.version = http::Version::HTTP_11;
    let frames = watched(body.map_err(io::Error::other).boxed_unsync(), longest_pause, in_use);
    Ok(Response::from_parts(parts, Either::Right(frames)))
}

fn build(Outgoing { head, body, .. }: Outgoing) -> Result<Request<Body>, http::Error> {
    let uri = match &head.target {
        Target::Parsed(uri) if uri.authority().is_none() => uri.clone(),
        target => Uri::try_from(percent_encode(&target.to_vec(), NOT_IN_URI).to_string())?,
    };
    let mut headers = head.headers;
    if !headers.contains_key("x-forwarded-for") {
        headers.insert("x-forwarded-for", head.client.to_string().try_into()?);
    }
    headers.entry("x-forwarded-proto").or_insert(HeaderValue::from_static(if head.https { "https" } else { "http" }));
    headers.entry(header::HOST).or_insert(HeaderValue::from_static("localhost"));
    headers.remove("proxy");
    if let Some(length) = body.length().filter(|length| *length > 0 || head.method == Method::POST) {
        headers.insert(header::CONTENT_LENGTH, length.into());
    }
    let mut request = Request::builder().method(head.method).uri(uri).body(body.into_body())?;
    *request.headers_mut() = headers;
    Ok(request)
}
