//! A reply that the gate reads, and so needs all of.

use std::io::{self, Read};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, header};

use super::{Connection, Failure, Outgoing, Spool, Upstream};
use crate::sale::Reply;

const MAX_INFLATED: u64 = 16 << 20;

pub struct Whole {
    /// As the shop sent it.
    pub response: Response<Bytes>,
    inflated: Option<Vec<u8>>,
}

impl Whole {
    pub fn reply(&self) -> Reply<'_> {
        let body = self.inflated.as_deref().unwrap_or(self.response.body());
        Reply { status: self.response.status(), headers: self.response.headers(), body }
    }
}

impl Upstream {
    pub async fn fetch(
        &self,
        connection: Connection,
        mut request: Outgoing,
        spool: &Spool,
        limit: u64,
    ) -> Result<Whole, Failure> {
        let is_gzip_accepted = accepts_gzip(&request.head.headers);
        request.head.headers.remove(header::ACCEPT_ENCODING);
        request
            .head
            .headers
            .extend(is_gzip_accepted.then(|| (header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"))));
        let (mut parts, body) = self.send(connection, request).await?.into_parts();
        let broke_off = |code: crate::config::Code| io::Error::other(format!("its body broke off ({})", code.name()));
        let body = spool.whole(body, limit, self.settings.timeout + self.settings.linger).await;
        let body = body.map_err(broke_off).map_err(Failure::AfterSending)?;
        parts.headers.remove(header::CONTENT_LENGTH);
        let is_gzip = parts.headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        let inflated = is_gzip.then(|| inflate(&body).unwrap_or_default());
        Ok(Whole { response: Response::from_parts(parts, body), inflated })
    }
}

fn inflate(gzip: &[u8]) -> io::Result<Vec<u8>> {
    let mut inflated = Vec::new();
    flate2::read::GzDecoder::new(gzip).take(MAX_INFLATED).read_to_end(&mut inflated).map(|_| inflated)
}

/// The only compression that the gate can undo, and so the only one that it lets the shop use on a reply it reads.
pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let accepted = headers.get(header::ACCEPT_ENCODING).map_or(&[][..], HeaderValue::as_bytes);
    accepted.split(|&byte| byte == b',').any(|coding| coding.trim_ascii() == b"gzip")
}
