//! Query strings, urlencoded bodies and cookies, split as PHP splits them.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

/// A name and a value, both still encoded.
pub type Pair<'a> = (&'a [u8], &'a [u8]);

/// PHP's `urldecode`: `+` is a space, and a broken escape stays as it is.
pub fn urldecode(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.iter().any(|byte| matches!(byte, b'+' | b'%')) {
        return Cow::Borrowed(text);
    }
    let spaced: Vec<u8> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Cow::Owned(percent_decode(&spaced).collect())
}

pub fn pairs(text: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    pieces(text, b'&').map(split_pair)
}

pub fn cookies(header: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    pieces(header, b';').map(|piece| split_pair(piece.trim_ascii_start()))
}

fn pieces(mut rest: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(memchr::memchr(separator, rest).unwrap_or(rest.len()));
            rest = after.get(1..).unwrap_or_default();
            if !piece.is_empty() {
                return Some(piece);
            }
        }
        None
    })
}

fn split_pair(piece: &[u8]) -> Pair<'_> {
    match memchr::memchr(b'=', piece) {
        Some(at) => (&piece[..at], &piece[at + 1..]),
        None => (piece, &[]),
    }
}

/// For a query's value or a path's segment.
pub fn urlencode(text: impl AsRef<[u8]>) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    percent_encode(text.as_ref(), RESERVED).to_string()
}
