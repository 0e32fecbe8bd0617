//! Finds the values at a path in JSON, duplicates included, without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::Unreadable;
use super::selector::{Key, NESTED, Segment, Selector, Values};

pub const MALFORMED: Unreadable = Unreadable("The JSON is malformed or nested too deeply.");

/// Whether a body that starts with this byte could be a JSON object or list, after spaces or a byte order mark.
pub fn might_start(first: u8) -> bool {
    first.is_ascii_whitespace() || matches!(first, b'{' | b'[' | 0xEF)
}

/// False if no parser could find the path in this text, which then need not even be well formed.
pub fn might_hold(text: &[u8], selector: &Selector) -> bool {
    let holds = |part: &[u8]| memchr::memmem::find(text, part).is_some();
    match (text.trim_ascii_start().first(), selector.segments.first()) {
        (Some(b'{'), Some(Segment::Named(name))) => holds(name) || holds(b"\\"),
        (Some(b'['), Some(Segment::Named(name))) => name.iter().all(u8::is_ascii_digit),
        (first, _) => matches!(first, Some(b'{' | b'[')),
    }
}

/// Calls `found` with each value's text, or `None` for an array or object. A null counts as absent, as `isset` has it.
pub fn walk(text: &[u8], selector: &Selector, found: &mut dyn FnMut(Key, Option<&str>)) -> Result<(), Unreadable> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    let walker = Walker { segments: &selector.segments, keeps_nulls: selector.keeps_nulls, key: Key::new(), found };
    walker.deserialize(&mut parser).and_then(|()| parser.end()).map_err(|_| MALFORMED)
}

/// Adds the single values at the path, under keys that start with `prefix`.
pub fn select(text: &[u8], selector: &Selector, prefix: &[u8], found: &mut Values) -> Result<(), Unreadable> {
    let mut outcome = Ok(());
    walk(text, selector, &mut |key, leaf| {
        if outcome.is_err() || leaf.is_none() && selector.skips_arrays {
            return;
        }
        let key = prefix.iter().copied().chain(key).collect();
        outcome = leaf.ok_or(NESTED).and_then(|text| found.push(key, Cow::Owned(text.into())));
    })?;
    outcome
}

struct Walker<'w> {
    segments: &'w [Segment],
    keeps_nulls: bool,
    key: Key,
    found: &'w mut dyn FnMut(Key, Option<&str>),
}

impl Walker<'_> {
    fn child(&mut self, name: &[u8]) -> Option<Walker<'_>> {
        let (segment, segments) = self.segments.split_first()?;
        Some(Walker {
            segments,
            keeps_nulls: self.keeps_nulls,
            key: segment.descend(&self.key, name)?,
            found: self.found,
        })
    }

    fn scalar<E>(mut self, text: &str) -> Result<(), E> {
        match self.segments {
            [] => (self.found)(self.key, Some(text)),
            // `(array) $value` makes a list of a lone value.
            [_] => return self.child(b"0").map_or(Ok(()), |child| child.scalar(text)),
            _ => {}
        }
        Ok(())
    }

    fn container(&mut self) {
        if self.segments.is_empty() {
            (self.found)(self.key.clone(), None);
        }
    }
}

impl<'de> DeserializeSeed<'de> for Walker<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walker<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        if self.keeps_nulls && self.segments.is_empty() { self.scalar("") } else { Ok(()) }
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(if value { "true" } else { "false" })
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(&compact_str::format_compact!("{value}"))
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(&compact_str::format_compact!("{value}"))
    }

    // Keeps its decimal point, so that it never passes for a whole number.
    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(&format!("{value:?}"))
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        self.container();
        for index in 0usize.. {
            let more = match self.child(compact_str::format_compact!("{index}").as_bytes()) {
                Some(child) => list.next_element_seed(child)?.is_some(),
                None => list.next_element::<IgnoredAny>()?.is_some(),
            };
            if !more {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.container();
        while let Some(name) = map.next_key::<compact_str::CompactString>()? {
            match self.child(name.as_bytes()) {
                Some(child) => map.next_value_seed(child)?,
                None => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}
