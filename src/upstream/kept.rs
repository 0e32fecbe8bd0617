//! Replies whose body is kept in memory for many visitors.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use http_body_util::{Either, Full};

use super::Body;

pub fn kept_response(headers: HeaderMap, body: Bytes) -> Response<Body> {
    let mut response = Response::new(Either::Left(Full::new(body)));
    *response.headers_mut() = headers;
    response
}

/// A copy that shares no memory with the original, whose slices keep alive the whole buffers they were read into.
pub fn compact(response: &Response<Bytes>) -> Response<Bytes> {
    let mut copy = Response::new(Bytes::copy_from_slice(response.body()));
    let header = |(name, value): (&HeaderName, &HeaderValue)| {
        Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    (*copy.status_mut(), *copy.headers_mut()) =
        (response.status(), response.headers().iter().filter_map(header).collect());
    copy
}
