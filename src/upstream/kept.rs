//! Replies whose body is kept in memory for many visitors.

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, HeaderName, HeaderValue, Response, header};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;

use super::Body;

const SLICE: usize = 256 * 1024;

/// The HTTP door copies each frame whole into its connection's buffer, so a large body goes in slices.
pub fn kept_response(mut headers: HeaderMap, body: Bytes) -> Response<Body> {
    let length = body.len();
    let mut response = Response::new(if length <= SLICE {
        Either::Left(Full::new(body))
    } else {
        headers.insert(header::CONTENT_LENGTH, length.into());
        let slice = move |start: usize| Ok(Frame::data(body.slice(start..length.min(start + SLICE))));
        Either::Right(StreamBody::new(stream::iter((0..length).step_by(SLICE).map(slice))).boxed_unsync())
    });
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
