//! The top level of a large or malformed JSON body. It is found in one pass, and only the members that are asked for get parsed.

use super::fields::{MAX_FIELDS, TOO_MANY};
use super::selector::{MAX_TEXT, Segment, Selector, TOO_LONG, Values};
use super::{Unreadable, json};

/// With its quotes and escapes. No selector has so long a name.
const MAX_KEY: usize = 1024;

pub enum Outline<'a> {
    /// Each member's key, and all its text.
    Object(Vec<(String, &'a [u8])>),
    List,
    Other,
}

impl<'a> Outline<'a> {
    /// Exact for well-formed JSON. In any other text PHP finds nothing.
    pub fn of(text: &'a [u8]) -> Result<Self, Unreadable> {
        let mut rest = match text.trim_ascii_start().split_first() {
            Some((b'{', rest)) => rest,
            Some((b'[', _)) => return Ok(Self::List),
            _ => return Ok(Self::Other),
        };
        let mut members = Vec::new();
        for _ in 0..MAX_FIELDS {
            let (member, after) = rest.split_at(member_length(rest));
            let member = member.trim_ascii();
            let mut keys = serde_json::Deserializer::from_slice(member.get(..MAX_KEY).unwrap_or(member)).into_iter();
            members.extend(keys.next().and_then(Result::ok).map(|key| (key, member)));
            let Some(after) = after.strip_prefix(b",") else { return Ok(Self::Object(members)) };
            rest = after;
        }
        Err(TOO_MANY)
    }

    /// Whether PHP finds nothing at the path, be the text JSON or not.
    pub fn lacks(&self, selector: &Selector) -> bool {
        let (Self::Object(members), Some(Segment::Named(name))) = (self, selector.segments.first()) else {
            return false;
        };
        members.iter().all(|(key, _)| *key.as_bytes() != **name)
    }

    pub fn select(&self, selector: &Selector, found: &mut Values) -> Result<(), Unreadable> {
        match (self, selector.segments.first()) {
            (Self::Object(members), Some(Segment::Named(name))) => {
                let mut room = MAX_TEXT;
                for (_, member) in members.iter().filter(|(key, _)| *key.as_bytes() == **name) {
                    room = room.checked_sub(member.len()).ok_or(TOO_LONG)?;
                    json::select(&[b"{", *member, b"}"].concat(), selector, &[], found)?;
                }
                Ok(())
            }
            (Self::List, _) if !json::might_hold(b"[", selector) => Ok(()),
            (Self::Other, _) => Ok(()),
            _ => Err(TOO_LONG),
        }
    }
}

/// Up to the comma or brace that ends it.
fn member_length(text: &[u8]) -> usize {
    let (mut at, mut depth, mut is_in_string) = (0, 0usize, false);
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => at += 1,
            _ if is_in_string => at += memchr::memchr2(b'"', b'\\', &text[at + 1..]).unwrap_or(text.len()),
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' if depth == 0 => return at,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}
