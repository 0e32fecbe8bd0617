//! The HTTP front door: turns what Nginx sends into the gate's view of a request.

use std::convert::Infallible;
use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{Activity, LINGER, Stall, WatchedBody, WatchedSocket};
use super::room::Seat;
use crate::clock;
use crate::config::Code;
use crate::filter::{FORWARDED_FOR, IpSet, client_address};
use crate::gate::{EDGE, Gate, Visit};
use crate::lobby::Lobby;
use crate::php::{Head, Target};
use crate::telemetry::Sampler;
use crate::upstream::Inflow;
use crate::upstream::socket::Socket;

pub const MAX_HEAD: usize = 64 * 1024;
/// How long a kept connection stays once it is to close, in case Nginx is just sending on it.
const CLOSING_GRACE: Duration = Duration::from_millis(250);
const LOCAL: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
/// The shipped Nginx config moves a query that `Uri` would reject into this header, and leaves its name in its place.
const RAW_QUERY: &str = "stockgate-query";

pub async fn serve(lobby: &Lobby, mut socket: Socket, peer: Option<IpAddr>, seat: Seat) {
    let gate = &lobby.gate;
    let activity = Arc::new(Activity::new(seat));
    let (is_closing, had_body) = (AtomicBool::new(false), AtomicBool::new(false));
    let service = service_fn(|request: Request<Incoming>| {
        let fits = activity.start_request(&request.body().size_hint());
        had_body.store(!request.body().is_end_stream(), Ordering::Relaxed);
        let rules = gate.rules();
        let visit = visit(request, peer, &rules.config.trusted_proxies);
        let (activity, is_closing) = (activity.clone(), &is_closing);
        async move {
            let mut response = if fits {
                lobby.answer(rules, visit).await
            } else {
                gate.refuse(&rules, Code::Overloaded.into(), None, visit.head)
            };
            if is_closing.load(Ordering::Relaxed) {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response.map(|body| WatchedBody::new(body, activity)))
        }
    });

    let patience = gate.rules().config.limits.client_timeout;
    let last_word = {
        let mut builder = http1::Builder::new();
        // Nginx sets its own Date, and one flat buffer is cheaper to send than two.
        // To notice a hang-up hyper would take a new read buffer for each request, so `WatchedSocket` does that.
        builder.half_close(true).auto_date_header(false).writev(false).max_header_size(MAX_HEAD);
        let io = TokioIo::new(WatchedSocket { socket: &mut socket, activity: &activity });
        let mut connection = builder.serve_connection(io, service);
        let (interval, mut quiet) = (patience / 4, Duration::ZERO);
        let (mut tick, mut drain) = (pin!(sleep(interval)), pin!(gate.draining.cancelled()));
        let mut is_watching = false;
        poll_fn(|context| {
            loop {
                if let Poll::Ready(ended) = Pin::new(&mut connection).poll(context) {
                    return Poll::Ready(
                        ended.err().and_then(|error| unparsed(&error)).filter(|_| activity.is_between_requests()),
                    );
                }
                // Both keep this task's waker from their first poll, so a request need not poll them again.
                let is_draining = gate.is_draining() && !is_closing.load(Ordering::Relaxed);
                if is_watching && !is_draining && !tick.is_elapsed() {
                    return Poll::Pending;
                }
                is_watching = true;
                if !is_closing.load(Ordering::Relaxed)
                    && (is_draining
                        || drain.as_mut().poll(context).is_ready()
                        || tick.is_elapsed() && activity.seat.is_wanted())
                {
                    is_closing.store(true, Ordering::Relaxed);
                    tick.as_mut().reset(Instant::now() + CLOSING_GRACE);
                }
                std::task::ready!(tick.as_mut().poll(context));
                match activity.stall(&mut quiet, interval, &gate.rules().config.limits) {
                    Some(Stall::Head) => return Poll::Ready(Some(Code::TooSlow)),
                    Some(Stall::Idle | Stall::Reader) => return Poll::Ready(None),
                    None if is_closing.load(Ordering::Relaxed) => Pin::new(&mut connection).graceful_shutdown(),
                    None => {}
                }
                tick.as_mut().reset(Instant::now() + interval);
                is_watching = false;
            }
        })
        .await
    };
    activity.seat.shrink();
    if last_word.is_some() || had_body.load(Ordering::Relaxed) {
        let _ = Box::pin(timeout(LINGER, close_gently(gate, socket, peer, last_word))).await;
    }
}

fn unparsed(error: &hyper::Error) -> Option<Code> {
    match error.source().and_then(|cause| cause.downcast_ref()).map(io::Error::kind) {
        Some(io::ErrorKind::OutOfMemory) => Some(Code::Overloaded),
        _ if error.is_parse_too_large() => Some(Code::TooLarge),
        _ => error.is_parse().then_some(Code::BadRequest),
    }
}

/// Closing a socket with unread input resets it, and the peer may then lose the answer.
async fn close_gently(gate: &Gate, mut socket: Socket, peer: Option<IpAddr>, refusal: Option<Code>) -> io::Result<()> {
    if let Some(code) = refusal {
        let head = Head::unreadable(peer.unwrap_or(LOCAL));
        let (parts, body) = gate.refuse(&gate.rules(), code.into(), None, head).into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let mut bytes = format!("HTTP/1.1 {}\r\nconnection: close\r\ncontent-length: {}\r\n", parts.status, body.len())
            .into_bytes();
        for (name, value) in &parts.headers {
            bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        socket.write_all(&[&bytes[..], b"\r\n", &body].concat()).await?;
    }
    socket.shutdown().await?;
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await.map(drop)
}

fn visit(request: Request<Incoming>, peer: Option<IpAddr>, trusted: &IpSet) -> Box<Visit> {
    let (parts, body) = request.into_parts();
    let (target, headers, client) = (Target::Parsed(parts.uri), parts.headers, peer.unwrap_or(LOCAL));
    let mut head = Head::new(parts.method, target, headers, client);
    if peer.is_none_or(|peer| trusted.contains(peer)) {
        believe_proxy(&mut head, trusted);
    } else {
        disbelieve_proxy(&mut head);
    }
    head.join_cookies();
    let body = if body.is_end_stream() {
        Inflow::empty()
    } else {
        Inflow::Streaming { length: body.size_hint().exact(), frames: body.map_err(io::Error::other).boxed_unsync() }
    };
    Visit::new(head, body)
}

fn believe_proxy(head: &mut Head, trusted: &IpSet) {
    head.client = client_address(head.client, &head.headers, trusted);
    head.https = head.header(&FORWARDED_PROTO).eq_ignore_ascii_case(b"https");
    head.is_from_edge = head.headers.remove(&EDGE).is_some();
    if head.target.query() == Some(RAW_QUERY.as_bytes())
        && let Some(query) = head.headers.remove(RAW_QUERY)
    {
        head.target = head.target.with_query(Some(Bytes::copy_from_slice(query.as_bytes())));
    }
}

/// The shop trusts the gate, so it must not receive these claims either.
fn disbelieve_proxy(head: &mut Head) {
    static LOG: Sampler = Sampler::every_seconds(60);
    if head.headers.remove(&FORWARDED_FOR).is_some() && LOG.is_due(clock::now()) {
        tracing::warn!(
            peer = %head.client,
            "ignoring X-Forwarded-For from an untrusted peer; if it is your proxy, add it to trusted_proxies"
        );
    }
    for name in ["x-forwarded-proto", "x-forwarded-host", "x-forwarded-port", "x-real-ip", "forwarded"] {
        head.headers.remove(name);
    }
}
