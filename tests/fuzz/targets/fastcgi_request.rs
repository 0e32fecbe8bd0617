//! What Nginx sends the door. The first byte is the size of a read. The rest is tried as records, as the params inside
//! them, and as the lengths of params to write.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::{Response, header};
use stockgate::config::{self, Code};
use stockgate::filter::IpSet;
use stockgate::php::{Head, Params, is_cgi_header_name};
use stockgate::server::fastcgi_door::{Exchange, head};
use stockgate::server::room::{Room, Seat};
use stockgate::upstream::fastcgi::record::{self, ParamsWriter};
use stockgate::upstream::{Backends, Body, IN_MEMORY, Inflow, Upstream, fastcgi};
use tokio::sync::mpsc;

use crate::wire::{self, ALL_AT_ONCE};

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

static TRUSTED: LazyLock<IpSet> =
    LazyLock::new(|| ["127.0.0.0/8", "::1"].iter().flat_map(|text| text.parse()).collect());
static SHOP: LazyLock<Upstream> = LazyLock::new(|| {
    let settings = config::Upstream {
        servers: Vec::new(),
        root: "".into(),
        front_controller: None,
        params: Vec::new(),
        max_in_flight: 1,
        timeout: Duration::ZERO,
        linger: Duration::ZERO,
        max_queue: 0,
        queue_wait: Duration::ZERO,
    };
    Upstream::new(settings, false, &mut Backends::default())
});

pub fn check(input: &[u8]) {
    let Some((&size, bytes)) = input.split_first() else { return };
    let size = usize::from(size) + 1;
    wire::run(async {
        assert_eq!(receive(bytes, size).await, receive(bytes, ALL_AT_ONCE).await);
        assert_eq!(receive(&frame(bytes, size), size).await, receive(&frame(bytes, 60_000), ALL_AT_ONCE).await);
        if let Some(params) = record::parse_params(Bytes::copy_from_slice(bytes)) {
            check_forwarding(params).await;
        }
        if size == 256 {
            check_round_trip(bytes).await;
        }
    });
}

/// The records in which the door sends a response.
pub async fn answer(response: Response<Body>) -> Vec<u8> {
    let mut records = wire::reader(b"", ALL_AT_ONCE);
    Exchange::new(&mut records, &seat().await, 1).respond(response, Duration::from_secs(60)).await.unwrap();
    records.source().writer().clone()
}

/// The params and as much of the body as the gate is given, unless the connection is dropped.
async fn receive(bytes: &[u8], size: usize) -> Option<Result<(Pairs, Vec<u8>), Code>> {
    let (mut records, seat) = (wire::reader(bytes, size), seat().await);
    let mut exchange = Exchange::new(&mut records, &seat, 1);
    let (params, length, small_body) = match exchange.read_opening().await.ok()? {
        Ok(opening) => opening,
        Err(code) => return Some(Err(code)),
    };
    assert!(small_body.as_ref().map_or(length > IN_MEMORY as u64, |body| body.len() as u64 == length));
    let (feed, mut chunks) = mpsc::channel(bytes.len());
    exchange.listen(small_body.is_none().then_some(feed), length).await;
    let mut body = small_body.unwrap_or_default().to_vec();
    while let Ok(chunk) = chunks.try_recv() {
        body.extend(&chunk);
        assert!(!chunk.is_empty() || body.len() as u64 == length, "half a body passed for a whole one");
    }
    assert!(body.len() as u64 <= length);
    Some(Ok((pairs(&params), body)))
}

/// FPM is told just what the gate read.
async fn check_forwarding(params: Params) {
    let Ok(read) = head(params, &TRUSTED) else { return };
    let mut records = BytesMut::new();
    fastcgi::params::put(&mut records, &SHOP.prepare(read.clone(), Inflow::empty()).unwrap(), &SHOP.settings).unwrap();
    let stream: Vec<_> = wire::records(&records).await.into_iter().flat_map(|record| record.content).collect();
    let sent = record::parse_params(stream.into()).unwrap();

    let get = |name| sent.get(name).unwrap_or_default();
    assert_eq!(get("REQUEST_METHOD"), read.method.as_str().as_bytes());
    assert_eq!(get("QUERY_STRING"), read.target.query().unwrap_or_default());
    assert_eq!(get("CONTENT_TYPE"), read.header(&header::CONTENT_TYPE));
    assert_eq!(get("HTTP_COOKIE"), read.header(&header::COOKIE));
    assert_eq!((sent.get("HTTP_PROXY"), sent.get("STOCKGATE_EDGE")), (None, None));
    // The gate adds the type as a header, which may be one too many.
    if read.headers.len() < 200 {
        assert_eq!(essence(&head(sent, &TRUSTED).unwrap()), essence(&read));
    }
}

fn essence(head: &Head) -> impl PartialEq + std::fmt::Debug + use<> {
    let headers = head.headers.iter().filter(|(name, _)| is_cgi_header_name(name));
    let headers: http::HeaderMap = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
    let paths = head.cgi.as_ref().unwrap().paths().map(<[u8]>::to_vec);
    (head.target.to_vec(), headers, paths, head.client, head.https)
}

/// Pairs of any size come back, and none spans two records.
async fn check_round_trip(lengths: &[u8]) {
    let pair =
        |&[name, high, low]: &[u8; 3]| (vec![b'n'; name.into()], vec![low; u16::from_be_bytes([high, low]).into()]);
    let given: Pairs = lengths.as_chunks().0.iter().take(4).map(pair).collect();
    let mut records = BytesMut::new();
    let mut writer = ParamsWriter::new(&mut records, 1);
    given.iter().for_each(|(name, value)| writer.put(name, value));
    if writer.finish().is_err() {
        return assert!(given.iter().any(|(name, value)| name.len() + value.len() > record::MAX_CONTENT - 8));
    }
    let records = wire::records(&records).await;
    assert_eq!(records.iter().position(|record| record.content.is_empty()), Some(records.len() - 1));
    let read = records.into_iter().flat_map(|record| pairs(&record::parse_params(record.content).unwrap()));
    assert!(read.eq(given));
}

async fn seat() -> Seat {
    Room::new(1, 8 << 20).seat().await.unwrap()
}

fn frame(params: &[u8], size: usize) -> BytesMut {
    let mut records = BytesMut::new();
    params.chunks(size).chain([&[][..]]).for_each(|chunk| record::put(&mut records, record::PARAMS, 1, chunk));
    record::put(&mut records, record::STDIN, 1, &[]);
    records
}

fn pairs(params: &Params) -> Pairs {
    params.iter().map(|(name, value)| (name.to_vec(), value.to_vec())).collect()
}
