//! The FastCGI front door: Nginx talks to the gate as it would to FPM, so the gate sees exactly what PHP will.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connection::{KEEP_IDLE, LINGER};
use super::room::Seat;
use crate::clock;
use crate::config::{Code, Limits};
use crate::filter::{IpSet, client_address};
use crate::gate::{Gate, Visit};
use crate::lobby::Lobby;
use crate::php::{Cgi, Head, Params, Target, number};
use crate::telemetry::Sampler;
use crate::upstream::fastcgi::record::{self, RecordReader};
use crate::upstream::socket::Socket;
use crate::upstream::{Body, IN_MEMORY, Inflow};

const MAX_PARAMS: usize = 128 * 1024;
const MAX_HEADERS: usize = 200;
const KEEP_CONNECTION: u8 = 1;
/// How often a kept connection looks up to see whether it should close.
const IDLE_CHECK: Duration = Duration::from_millis(500);

type Feed = mpsc::Sender<Bytes>;
type Records = RecordReader<Socket>;

pub async fn serve(lobby: &Lobby, socket: Socket, peer: Option<IpAddr>, seat: Seat) {
    let gate = &lobby.gate;
    static LOG: Sampler = Sampler::every_seconds(60);
    // Whoever is let in here can run any PHP.
    if let Some(peer) = peer.filter(|peer| !gate.rules().config.trusted_proxies.contains(*peer)) {
        if LOG.is_due(clock::now()) {
            tracing::warn!(%peer, "refused a FastCGI connection; if it is your Nginx, add it to trusted_proxies");
        }
        return;
    }
    let mut records = RecordReader::new(socket);
    while let Some(begin) = next_request(gate, &mut records, &seat).await {
        let mut exchange = Exchange::new(&mut records, &seat, begin.request_id);
        let (is_answered, is_input_over) = (exchange.run(lobby).await.is_ok(), exchange.is_input_over);
        if seat.has_grown() {
            records.shrink();
            seat.shrink();
        }
        if is_answered && !is_input_over {
            // Closing a socket with unread input resets it, and Nginx may then lose the answer.
            let socket = records.source();
            let discard = async { socket.shutdown().await.and(tokio::io::copy(socket, &mut tokio::io::sink()).await) };
            return drop(Box::pin(timeout(LINGER, discard)).await);
        }
        if !is_answered || begin.content.get(2).is_none_or(|flags| flags & KEEP_CONNECTION == 0) {
            return;
        }
    }
}

async fn next_request(gate: &Gate, records: &mut Records, seat: &Seat) -> Option<record::Record> {
    for _ in 0..KEEP_IDLE.as_millis() / IDLE_CHECK.as_millis() {
        match timeout(IDLE_CHECK, records.next()).await {
            Ok(record) => {
                let is_begin = |record: &record::Record| record.content.starts_with(&[0, record::RESPONDER]);
                return record.ok().filter(|record| record.kind == record::BEGIN_REQUEST && is_begin(record));
            }
            Err(_) if gate.is_draining() || seat.is_wanted() => break,
            Err(_) => {}
        }
    }
    None
}

/// One request and its answer.
pub struct Exchange<'a, S> {
    records: &'a mut RecordReader<S>,
    seat: &'a Seat,
    id: u16,
    received: u64,
    is_input_over: bool,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Exchange<'a, S> {
    pub fn new(records: &'a mut RecordReader<S>, seat: &'a Seat, id: u16) -> Self {
        Self { records, seat, id, received: 0, is_input_over: false }
    }

    async fn run(&mut self, lobby: &Lobby) -> io::Result<()> {
        let gate = &lobby.gate;
        let Limits { client_timeout, reader_timeout, .. } = gate.rules().config.limits;
        let response = match self.open(gate, client_timeout).await? {
            Err(code) => gate.refuse(&gate.rules(), code.into(), None, Head::unreadable(Ipv4Addr::LOCALHOST.into())),
            Ok((visit, feed)) => {
                let length = visit.body.length().unwrap_or(0);
                tokio::select! {
                    biased;
                    response = lobby.answer(gate.rules(), visit) => response,
                    error = self.listen(feed, length) => return Err(error),
                }
            }
        };
        self.respond(response, reader_timeout).await
    }

    /// The request, and the way into its body if that is still to come.
    async fn open(&mut self, gate: &Gate, patience: Duration) -> io::Result<Result<(Box<Visit>, Option<Feed>), Code>> {
        let opening = match timeout(patience, self.read_opening()).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::OutOfMemory => Err(Code::Overloaded),
            Ok(opening) => opening?,
            Err(_) => Err(Code::TooSlow),
        };
        Ok(opening.and_then(|(params, length, small_body)| {
            let head = head(params, &gate.rules().config.trusted_proxies)?;
            let (feed, body) = small_body.map_or_else(|| piped(length), |body| (None, Inflow::Whole(body)));
            Ok((Visit::new(head, body), feed))
        }))
    }

    /// The params, the body's length, and the body if it is small.
    pub async fn read_opening(&mut self) -> io::Result<Result<(Params, u64, Option<Bytes>), Code>> {
        let Some(stream) = self.read_stream(record::PARAMS, MAX_PARAMS).await? else { return Ok(Err(Code::TooLarge)) };
        let Some(params) = record::parse_params(stream) else { return Ok(Err(Code::BadRequest)) };
        let length = params.get("CONTENT_LENGTH").unwrap_or_default();
        let Some(length) = number::canonical(if length.is_empty() { b"0" } else { length }) else {
            return Ok(Err(Code::BadRequest));
        };
        // For an `error_page`, Nginx drops the body and still gives its length.
        let length = if length > 0 && self.records.next_length().await? == 0 { 0 } else { length };
        self.make_room(length)?;
        if length > IN_MEMORY as u64 {
            return Ok(Ok((params, length, None)));
        }
        // PHP reads just CONTENT_LENGTH bytes, so anything else would have it see another body than the gate.
        let body = self.read_stream(record::STDIN, length as usize).await?;
        self.is_input_over = body.is_some();
        Ok(body
            .filter(|body| body.len() as u64 == length)
            .map(|body| (params, length, Some(body)))
            .ok_or(Code::BadRequest))
    }

    /// `None` if it is longer than `limit`.
    async fn read_stream(&mut self, kind: u8, limit: usize) -> io::Result<Option<Bytes>> {
        let first = self.content(kind).await?;
        let mut joined = Vec::new();
        while !first.is_empty() && first.len() + joined.len() <= limit {
            match self.content(kind).await? {
                more if more.is_empty() => break,
                more => joined.extend_from_slice(&more),
            }
        }
        let whole = if joined.is_empty() { first } else { [&first[..], &joined].concat().into() };
        Ok((whole.len() <= limit).then_some(whole))
    }

    async fn content(&mut self, kind: u8) -> io::Result<Bytes> {
        let length = self.records.next_length().await?.into();
        self.make_room(length)?;
        self.received += length;
        match self.records.next().await? {
            record if record.kind == kind && record.request_id == self.id => Ok(record.content),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn make_room(&self, more: u64) -> io::Result<()> {
        if self.seat.fits_request(self.received.saturating_add(more)) {
            Ok(())
        } else {
            Err(io::ErrorKind::OutOfMemory.into())
        }
    }

    /// Feeds a large body to the gate, and then returns only when Nginx gives the request up.
    pub async fn listen(&mut self, feed: Option<Feed>, mut left: u64) -> io::Error {
        loop {
            let chunk = match self.content(record::STDIN).await {
                Ok(chunk) if !self.is_input_over && chunk.len() as u64 <= left => chunk,
                other => return other.err().unwrap_or_else(|| io::ErrorKind::InvalidData.into()),
            };
            left -= chunk.len() as u64;
            self.is_input_over = chunk.is_empty();
            if self.is_input_over && left > 0 {
                return io::ErrorKind::UnexpectedEof.into();
            }
            if let Some(feed) = &feed {
                let _ = feed.send(chunk).await;
            }
        }
    }

    pub async fn respond(&mut self, response: Response<Body>, patience: Duration) -> io::Result<()> {
        let (parts, mut body) = response.into_parts();
        let mut head = Vec::with_capacity(512);
        let mut line = |name: &[u8], value: &[u8]| {
            [name, b": ", value, b"\r\n"].iter().for_each(|part| head.extend_from_slice(part))
        };
        let status = [parts.status.as_str(), " ", parts.status.canonical_reason().unwrap_or("Unknown")].concat();
        line(b"Status", status.as_bytes());
        parts.headers.iter().for_each(|(name, value)| line(name.as_str().as_bytes(), value.as_bytes()));
        // Spares Nginx chunking it.
        if let Some(length @ 1..) =
            body.size_hint().exact().filter(|_| !parts.headers.contains_key(header::CONTENT_LENGTH))
        {
            line(b"Content-Length", compact_str::format_compact!("{length}").as_bytes());
        }
        head.extend_from_slice(b"\r\n");

        let mut out = BytesMut::with_capacity(head.len() + 512);
        record::put_stream(&mut out, record::STDOUT, self.id, &head);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(io::Error::other)?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            let piece = self.seat.reply_buffer(data.len()).min(record::MAX_CONTENT);
            for chunk in data.chunks(piece) {
                if out.len() > piece {
                    self.send(&mut out, patience).await?;
                }
                record::put(&mut out, record::STDOUT, self.id, chunk);
            }
            if !body.is_end_stream() {
                self.send(&mut out, patience).await?;
            }
        }
        record::put(&mut out, record::STDOUT, self.id, &[]);
        record::put(&mut out, record::END_REQUEST, self.id, &[0; 8]);
        self.send(&mut out, patience).await
    }

    async fn send(&mut self, out: &mut BytesMut, patience: Duration) -> io::Result<()> {
        timeout(patience, self.records.source().write_all_buf(out)).await?
    }
}

/// A body that arrives through a channel. An empty chunk is its proper end.
fn piped(length: u64) -> (Option<Feed>, Inflow) {
    let (feed, chunks) = mpsc::channel::<Bytes>(2);
    let frames = stream::try_unfold(chunks, async |mut chunks| {
        let chunk = chunks.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((!chunk.is_empty()).then(|| (Frame::data(chunk), chunks)))
    });
    (Some(feed), Inflow::Streaming { length: Some(length), frames: StreamBody::new(frames).boxed_unsync() })
}

/// Of a repeated param FPM keeps the last, and so does this. Only that one is forwarded.
pub fn head(mut params: Params, trusted: &IpSet) -> Result<Head, Code> {
    let mut headers = HeaderMap::with_capacity(
        params.iter().filter(|(name, _)| name.starts_with(b"HTTP_")).take(MAX_HEADERS).count(),
    );
    let (mut fault, mut is_from_edge) = (None, false);
    let text = params.text().clone();
    params.retain(|name, value| {
        if !record::fits_a_record(name, value) {
            fault = Some(Code::TooLarge);
        }
        // Not a header, which a visitor could send.
        if name == b"STOCKGATE_EDGE" {
            is_from_edge = true;
            return false;
        }
        let Some(name) = name.strip_prefix(b"HTTP_").and_then(header_name) else { return true };
        match HeaderValue::from_maybe_shared(text.slice_ref(value)) {
            Ok(value) if headers.len() < MAX_HEADERS => drop(headers.insert(name, value)),
            Ok(_) => fault = Some(Code::TooLarge),
            Err(_) => fault = Some(Code::BadRequest),
        }
        false
    });
    fault.map_or(Ok(()), Err)?;
    let get = |name| params.get(name).unwrap_or_default();
    match HeaderValue::from_maybe_shared(text.slice_ref(get("CONTENT_TYPE"))).map_err(|_| Code::BadRequest)? {
        content_type if content_type.is_empty() => headers.remove(header::CONTENT_TYPE),
        content_type => headers.insert(header::CONTENT_TYPE, content_type),
    };
    let method = Method::from_bytes(get("REQUEST_METHOD")).map_err(|_| Code::BadRequest)?;

    let uri = params.get("REQUEST_URI").unwrap_or_else(|| get("SCRIPT_NAME"));
    let path = text.slice_ref(&uri[..memchr::memchr2(b'?', b'#', uri).unwrap_or(uri.len())]);
    let target =
        Target::Raw { path, query: Some(text.slice_ref(get("QUERY_STRING"))).filter(|query| !query.is_empty()) };
    let remote = std::str::from_utf8(get("REMOTE_ADDR")).ok().and_then(|address| address.parse::<IpAddr>().ok());
    let mut client = remote.map_or(Ipv4Addr::LOCALHOST.into(), |remote| remote.to_canonical());
    if remote.is_none() || trusted.contains(client) {
        client = client_address(client, &headers, trusted);
    }
    let https = !matches!(get("HTTPS"), b"" | b"off");
    Ok(Head {
        method,
        target,
        headers,
        client,
        https,
        is_from_edge,
        cgi: Some(Box::new(Cgi { params, is_rewritten: false })),
    })
}

/// `None` for a variable that no header's name would give again, which is then passed on as it is.
fn header_name(variable: &[u8]) -> Option<HeaderName> {
    let mut name = smallvec::SmallVec::<[u8; 64]>::from_slice(variable);
    for byte in &mut name {
        *byte = match *byte {
            b'_' => b'-',
            b'A'..=b'Z' | b'0'..=b'9' => *byte,
            _ => return None,
        };
    }
    HeaderName::from_bytes(&name).ok()
}
