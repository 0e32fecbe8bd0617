//! What FPM answers. The first byte is the size of a read. The rest is tried as records, and as a script's output.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::{Response, header};
use http_body_util::{BodyExt, Either, Full};
use stockgate::upstream::fastcgi::{record, reply};

use super::fastcgi_request;
use crate::wire::{self, ALL_AT_ONCE};

type Parsed = Option<(http::StatusCode, http::HeaderMap, Bytes)>;

pub fn check(input: &[u8]) {
    let Some((&size, bytes)) = input.split_first() else { return };
    let size = usize::from(size) + 1;
    wire::run(async {
        let whole = read(bytes, ALL_AT_ONCE).await;
        assert_eq!(read(bytes, size).await, whole);
        assert!(whole.is_none_or(|(_, _, body)| body.len() < bytes.len()));

        let whole = read(&frame(bytes, record::MAX_CONTENT), ALL_AT_ONCE).await;
        let small = frame(bytes, size);
        assert_eq!(read(&small, size).await, whole);
        assert_eq!(read(&small[..small.len() - 1], ALL_AT_ONCE).await, None, "half a reply passed for a whole one");
        let Some((status, headers, body)) = whole else { return };
        assert!(bytes.ends_with(&body) && !status.is_informational());

        // What the door makes of it reads the same. Some bodies are made to fill several records.
        let body = Bytes::from(body.repeat(if size == 256 { 70_000 / body.len().max(1) + 1 } else { 1 }));
        let mut response = Response::new(Either::Left(Full::new(body.clone())));
        (*response.status_mut(), *response.headers_mut()) = (status, headers.clone());
        let relayed = read(&fastcgi_request::answer(response).await, ALL_AT_ONCE).await;
        // The door adds a length, which may be one header too many.
        if headers.len() < 256 {
            assert_eq!(relayed, Some((status, headers, body)));
        }
    });
}

/// Without its Content-Length, which is only put right if all of the reply came at once.
async fn read(bytes: &[u8], size: usize) -> Parsed {
    let reply = reply::read(wire::reader(bytes, size), false, Duration::from_secs(60), ()).await.ok()?;
    let (mut parts, body) = reply.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    Some((parts.status, parts.headers, body.collect().await.ok()?.to_bytes()))
}

fn frame(output: &[u8], size: usize) -> BytesMut {
    let mut records = BytesMut::new();
    output.chunks(size).for_each(|chunk| record::put(&mut records, record::STDOUT, 1, chunk));
    record::put(&mut records, record::END_REQUEST, 1, &[0; 8]);
    records
}
