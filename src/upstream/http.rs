//! One exchange with a shop that speaks HTTP.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Request, Response, Uri, header};
use http_body_util::{BodyExt, Either};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tokio::time::Instant;

use super::body::{Body, watched};
use super::slots::{Class, Slot};
use super::socket::Socket;
use super::{Backend, Failure, LONGEST_SILENCE, Link, Outgoing};
use crate::filter::FORWARDED_FOR;
use crate::lane;
use crate::php::Target;

/// A connection that closes unseen under a purchase puts it in doubt. No server's idle timer can close one this fresh,
/// and a new one for each would use up the ports in a large sale.
const KEEP_FOR_PURCHASES: Duration = Duration::from_millis(50);
/// What `Uri` refuses. PHP decodes the escapes to the same bytes.
const NOT_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub type Sender = http1::SendRequest<Body>;

/// In the order in which they were given back.
#[derive(Default)]
pub struct KeptConnections(Mutex<VecDeque<(Sender, Instant)>>);

impl KeptConnections {
    /// One that is too old is closed, and a fresh one takes its place, since some servers spend a worker on each.
    pub(super) fn take(&self, class: Class) -> Option<Link> {
        let (mut kept, now) = (self.0.lock(), Instant::now());
        while kept.front().is_some_and(|(_, since)| now - *since >= LONGEST_SILENCE) {
            kept.pop_front();
        }
        let (sender, since) = kept.pop_back()?;
        let keep_for = if class == Class::Browse { LONGEST_SILENCE } else { KEEP_FOR_PURCHASES };
        (sender.is_ready() && now - since < keep_for).then_some(Link::Kept(sender, since))
    }
}

/// Gives the connection back, and then the slot, when the reply is done with.
struct InUse {
    /// With the time of the reply's head: the server's idle timer does not wait for a slow visitor to read the rest.
    kept: Option<(Sender, Instant)>,
    backend: Arc<Backend>,
    _slot: Slot,
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.backend.kept.0.lock().extend(self.kept.take());
    }
}

pub(super) async fn exchange(
    link: Link,
    request: Outgoing,
    backend: Arc<Backend>,
    slot: Slot,
    longest_pause: Duration,
) -> Result<Response<Body>, Failure> {
    let mut request = build(request).map_err(|error| Failure::NotSent(io::Error::other(error)))?;
    let (mut sender, mut is_kept) = match link {
        Link::Kept(sender, _) => (sender, true),
        Link::Fresh(socket, _) => (Box::pin(greet(socket)).await.map_err(Failure::NotSent)?, false),
    };
    let reply = loop {
        let mut error = match sender.try_send_request(request).await {
            Ok(reply) => break reply,
            Err(error) => error,
        };
        // hyper gives a request back only if it has written none of it.
        match error.take_message() {
            Some(unsent) if is_kept => (request, is_kept) = (unsent, false),
            Some(_) => return Err(Failure::NotSent(io::Error::other(error.into_error()))),
            None => return Err(Failure::AfterSending(io::Error::other(error.into_error()))),
        }
        sender = Box::pin(async { greet(backend.dial().await?).await }).await.map_err(Failure::NotSent)?;
    };
    let in_use = InUse { kept: Some((sender, Instant::now())), backend, _slot: slot };
    let (mut parts, body) = reply.into_parts();
    parts.version = http::Version::HTTP_11;
    let frames = watched(body.map_err(io::Error::other).boxed_unsync(), longest_pause, in_use);
    Ok(Response::from_parts(parts, Either::Right(frames)))
}

async fn greet(socket: Socket) -> io::Result<Sender> {
    let mut builder = http1::Builder::new();
    builder.title_case_headers(true).max_headers(256);
    let (sender, connection) = builder.handshake(TokioIo::new(socket)).await.map_err(io::Error::other)?;
    lane::spawn(connection);
    Ok(sender)
}

fn build(Outgoing { head, body, .. }: Outgoing) -> Result<Request<Body>, http::Error> {
    let uri = match &head.target {
        Target::Parsed(uri) if uri.authority().is_none() => uri.clone(),
        target => Uri::try_from(percent_encode(&target.to_vec(), NOT_IN_URI).to_string())?,
    };
    let mut headers = head.headers;
    if !headers.contains_key(FORWARDED_FOR) {
        headers.insert(FORWARDED_FOR, head.client.to_string().try_into()?);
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
