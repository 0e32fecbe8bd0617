//! A place in PHP's nested arrays, such as `cart[*][id]`, and the values that a request has there.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use super::Unreadable;
use super::name::Name;

/// PHP's `max_input_vars`.
pub const MAX_VALUES: usize = 1000;
/// For all the values of one field in one source. They are copied to be decoded.
pub const MAX_TEXT: usize = 4 << 20;
pub const TOO_LONG: Unreadable = Unreadable("A field is too long to be read.");
const LONGEST_KEY: usize = 128;
/// Follows each array key in a `Key`.
const KEY_END: u8 = 0;
/// Starts the hash that stands in for an array key.
const HASHED: u8 = 1;
pub const NESTED: Unreadable = Unreadable("A field holds an array where one value is expected.");
const MIXED: Unreadable = Unreadable("A field is sent in several shapes at once.");

/// The array keys that the selector's wildcards stood for. It pairs an item with its quantity.
pub type Key = SmallVec<[u8; 16]>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value<'a> {
    pub key: Key,
    pub text: Cow<'a, [u8]>,
}

impl Value<'_> {
    /// The array key that the last wildcard stood for.
    pub fn last_key(&self) -> Result<&[u8], Unreadable> {
        match self.key.rsplit(|&byte| byte == KEY_END).nth(1).unwrap_or_default() {
            [HASHED, ..] => Err(Unreadable("An array's key is too long, or is not text.")),
            last => Ok(last),
        }
    }
}

#[derive(Debug, Default)]
pub struct Values<'a>(pub SmallVec<[Value<'a>; 1]>);

impl<'a> Values<'a> {
    pub fn push(&mut self, key: Key, text: Cow<'a, [u8]>) -> Result<(), Unreadable> {
        if self.0.len() == MAX_VALUES {
            return Err(Unreadable("A field has more than 1,000 values."));
        }
        self.0.push(Value { key, text });
        Ok(())
    }

    /// Leaves one value for each key, sorted by key. Which duplicate a script would use is not for the gate to guess.
    pub fn agree(&mut self) -> Result<(), Unreadable> {
        if self.0.len() > 1 {
            self.0.sort_by(|a, b| a.key.cmp(&b.key));
            self.0.dedup();
            if self.0.windows(2).any(|pair| pair[0].key == pair[1].key) {
                return Err(Unreadable("A field is sent more than once, with different values."));
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Named(Box<[u8]>),
    Any,
}

impl Segment {
    /// The key so far, extended by `given`, if this segment takes it.
    pub fn descend(&self, key: &Key, given: &[u8]) -> Option<Key> {
        match self {
            Self::Named(name) => (**name == *given).then(|| key.clone()),
            // A key is copied into each value below it, so it must be short, and must not pass for two.
            Self::Any if given.len() > LONGEST_KEY || given.contains(&KEY_END) || given.contains(&HASHED) => {
                let hash = hex::encode(Sha256::digest(given));
                Some(key.iter().copied().chain([HASHED]).chain(hash.bytes()).chain([KEY_END]).collect())
            }
            Self::Any => Some(key.iter().chain(given).copied().chain([KEY_END]).collect()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    pub segments: Vec<Segment>,
    /// An array where a value is expected counts as absent, rather than unreadable.
    pub skips_arrays: bool,
    /// JSON's null counts as an empty value, rather than absent.
    pub keeps_nulls: bool,
}

/// How the fields seen so far filled one level of an array.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Unused,
    Scalar,
    Keyed,
    Appended(usize),
}

impl Selector {
    fn new(segments: Vec<Segment>) -> Self {
        Self { segments, skips_arrays: false, keeps_nulls: false }
    }

    /// From a field's name as a form spells it: `id`, `ids[]`, `cart[*][id]`.
    pub fn field(text: &str) -> Result<Self, String> {
        let name = Name::parse(text.as_bytes());
        if name.variable.is_empty() || name.variable.contains(&b'*') {
            return Err(format!("`{text}` is not a field name; write it like `id` or `cart[*][id]`"));
        }
        let keys = name.keys.iter().map(|key| key.map_or(Segment::Any, segment));
        Ok(Self::new(std::iter::once(Segment::Named(name.variable.into())).chain(keys).collect()))
    }

    /// From a dotted JSON path: `items.*.sku`.
    pub fn dotted(text: &str) -> Result<Self, String> {
        if text.split('.').any(|part| part.is_empty() || part.contains('[') || part == "$") {
            return Err(format!("`{text}` is not a JSON path; write it like `code` or `items.*.sku`"));
        }
        Ok(Self::new(text.split('.').map(|part| segment(part.as_bytes())).collect()))
    }

    /// The part before the first wildcard.
    pub fn stem(&self) -> Self {
        Self::new(self.segments.iter().take_while(|segment| **segment != Segment::Any).cloned().collect())
    }

    /// The name at the top level, or nothing for a wildcard.
    pub fn variable(&self) -> &[u8] {
        if let Some(Segment::Named(name)) = self.segments.first() { name } else { &[] }
    }

    pub fn wildcards(&self) -> usize {
        self.segments.iter().filter(|segment| **segment == Segment::Any).count()
    }

    /// Adds what one of PHP's sources (the query, a form, the cookies) has here. Names come decoded, and `decode`
    /// is applied only to the values that match.
    pub fn select<'a>(
        &self,
        fields: impl Iterator<Item = (impl AsRef<[u8]>, &'a [u8])>,
        decode: impl Fn(&'a [u8]) -> Cow<'a, [u8]>,
        found: &mut Values<'a>,
    ) -> Result<(), Unreadable> {
        let Some((Segment::Named(variable), segments)) = self.segments.split_first() else { return Ok(()) };
        let mut levels: SmallVec<[Level; 4]> = smallvec::smallvec![Level::Unused; segments.len()];
        let mut room = MAX_TEXT;
        for (name, value) in fields {
            let Some(name) = Name::parse_if_of(name.as_ref(), variable)? else { continue };
            match locate(&name, segments, &mut levels) {
                Ok(Some(key)) => {
                    room = room.checked_sub(value.len()).ok_or(TOO_LONG)?;
                    found.push(key, decode(value))?;
                }
                Err(NESTED) if self.skips_arrays => {}
                absent_or_unreadable => drop(absent_or_unreadable?),
            }
        }
        Ok(())
    }
}

fn segment(text: &[u8]) -> Segment {
    if text == b"*" { Segment::Any } else { Segment::Named(text.into()) }
}

/// The key of a field that sits at `segments`. Mixing `a=`, `a[]=` and `a[5]=` renumbers or resets PHP's array, and
/// no form does it, so it is refused.
fn locate(name: &Name, segments: &[Segment], levels: &mut [Level]) -> Result<Option<Key>, Unreadable> {
    let mut key = Key::new();
    for (depth, (segment, level)) in segments.iter().zip(levels).enumerate() {
        let given = name.keys.get(depth);
        let (next, index) = match (given, *level) {
            (None, Level::Unused | Level::Scalar) => (Level::Scalar, 0),
            (Some(Some(_)), Level::Unused | Level::Keyed) => (Level::Keyed, 0),
            (Some(None), Level::Unused) if key.is_empty() => (Level::Appended(1), 0),
            (Some(None), Level::Appended(count)) => (Level::Appended(count + 1), count),
            _ => return Err(MIXED),
        };
        *level = next;
        let deeper = match given {
            Some(Some(given)) => segment.descend(&key, given),
            // `(array) $value` makes a list of a lone value.
            None if depth + 1 < segments.len() => None,
            _ => segment.descend(&key, index.to_string().as_bytes()),
        };
        let Some(deeper) = deeper else { return Ok(None) };
        key = deeper;
    }
    if name.keys.len() > segments.len() { Err(NESTED) } else { Ok(Some(key)) }
}
