//! Replies whose body is kept in memory for many visitors.

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, Response, header};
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
