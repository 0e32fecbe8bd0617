//! An input as a POST: a line each for its target, its Content-Type and its cookies, and then its body.

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use stockgate::php::{Head, Target};

pub fn parse(input: &[u8]) -> Option<(Head, &[u8])> {
    let mut lines = input.splitn(4, |&byte| byte == b'\n');
    let mut next = || lines.next().unwrap_or_default();
    Some((head(next(), next(), next())?, next()))
}

pub fn head(target: &[u8], content_type: &[u8], cookies: &[u8]) -> Option<Head> {
    let value = |text: &[u8]| HeaderValue::from_bytes(text.trim_ascii()).ok();
    let headers = [(header::CONTENT_TYPE, value(content_type)?), (header::COOKIE, value(cookies)?)];
    let target = Target::split(Bytes::copy_from_slice(target));
    Some(Head::new(Method::POST, target, headers.into_iter().collect(), [127, 0, 0, 1].into()))
}
