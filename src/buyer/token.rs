//! A buyer's id from a signed token (JWT).

use compact_str::CompactString;

use crate::config::buyer::Token;
use crate::php::{Unreadable, View, json};

pub fn verify(settings: &Token, view: &View) -> Result<Option<CompactString>, Unreadable> {
    for from in &settings.from {
        if let Some(value) = from.read(view)?.0.first() {
            return Ok(claimed_id(settings, &value.text));
        }
    }
    Ok(None)
}

fn claimed_id(settings: &Token, header: &[u8]) -> Option<CompactString> {
    // After "Bearer", if that is there.
    let token = std::str::from_utf8(header).ok()?.split_ascii_whitespace().last()?;
    let claims = jsonwebtoken::decode::<serde_json::Value>(token, &settings.key, &settings.validation).ok()?.claims;
    let mut id = None;
    json::walk(claims.to_string().as_bytes(), &settings.id_at, &mut |_, text| {
        id = text.and_then(|text| super::member_id(text.as_bytes()))
    })
    .ok()?;
    id
}
