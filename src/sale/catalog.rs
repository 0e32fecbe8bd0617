//! Tells a sale item's id from an ordinary one, and refuses spellings that could be either.

use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashSet};

use crate::php::{Unreadable, number};

const AMBIGUOUS: Unreadable = Unreadable("The item's id is ambiguous.");
const MAX_ID: usize = 128;

/// An id as the ledger keeps it, from an operator's spelling.
pub fn item_id(text: &str) -> Result<CompactString, String> {
    if text.len() > MAX_ID || !is_plain_text(text.as_bytes()) {
        return Err(format!("{text:?} is not an item id: use 1 to {MAX_ID} ASCII characters"));
    }
    Ok(text.to_ascii_lowercase().into())
}

fn is_plain_text(text: &[u8]) -> bool {
    !text.is_empty() && text.trim_ascii().len() == text.len() && text.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The items on sale, by id.
#[derive(Debug)]
pub struct Catalog<T> {
    items: HashMap<CompactString, T>,
    /// Variations, each with the item whose stock it draws on.
    parents: HashMap<CompactString, CompactString>,
    has_text_ids: bool,
    /// The numbers that ids such as `007` are to a database.
    padded: HashSet<u64>,
}

impl<T> Catalog<T> {
    pub fn new(items: HashMap<CompactString, T>, parents: HashMap<CompactString, CompactString>) -> Self {
        let has_text_ids = items.keys().chain(parents.keys()).any(|id| number::canonical(id.as_bytes()).is_none());
        let is_padded = |id: &&CompactString| id.starts_with('0') && id.len() > 1;
        let padded = items.keys().chain(parents.keys()).filter(is_padded).filter_map(|id| id.parse().ok()).collect();
        Self { items, parents, has_text_ids, padded }
    }

    /// Every id that stands for a sale item.
    pub fn ids(&self) -> impl Iterator<Item = &CompactString> {
        self.items.keys().chain(self.parents.keys())
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn get(&self, id: &str) -> Option<&T> {
        self.items.get(id).or_else(|| self.items.get(self.parents.get(id)?))
    }

    /// The item whose stock a variation draws on, even if that has none yet.
    pub fn parent_of(&self, id: &str) -> Option<&CompactString> {
        self.parents.get(id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.items.values()
    }

    /// The sale item that a request's text names, or `None` for an ordinary item.
    pub fn find(&self, text: &[u8]) -> Result<Option<&T>, Unreadable> {
        if let Some(number) = number::canonical(text) {
            return match std::str::from_utf8(text).ok().and_then(|id| self.get(id)) {
                None if self.padded.contains(&number) => Err(AMBIGUOUS),
                found => Ok(found),
            };
        }
        if !self.has_text_ids {
            return Err(Unreadable("The item's id is not a plain whole number."));
        }
        if !is_plain_text(text) {
            return Err(Unreadable("The item's id is not plain ASCII text."));
        }
        match self.by_text(text) {
            None if self.by_loose_number(text).is_some() => Err(AMBIGUOUS),
            found => Ok(found),
        }
    }

    /// The sale item that PHP or its database might take the text for.
    pub fn resembled_by(&self, text: &[u8]) -> Option<&T> {
        self.by_text(text.trim_ascii()).or_else(|| self.by_loose_number(text))
    }

    fn by_text(&self, text: &[u8]) -> Option<&T> {
        let mut id = CompactString::from_utf8(text).ok()?;
        id.make_ascii_lowercase();
        self.get(&id)
    }

    /// PHP truncates a fraction, and MySQL rounds it on insert.
    fn by_loose_number(&self, text: &[u8]) -> Option<&T> {
        let value = number::loose(text)?;
        [value.trunc(), value.round()].iter().find_map(|whole| self.get(&format_compact!("{}", *whole as i64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog(ids: &[&'static str]) -> Catalog<&'static str> {
        Catalog::new(ids.iter().map(|id| (item_id(id).unwrap(), *id)).collect(), HashMap::default())
    }

    #[test]
    fn no_spelling_of_a_number_passes_for_an_ordinary_item() {
        for catalog in [catalog(&["1001"]), catalog(&["1001", "red"])] {
            assert_eq!(catalog.find(b"1001"), Ok(Some(&"1001")));
            assert_eq!(catalog.find(b"7"), Ok(None));
            for text in ["01001", "+1001", " 1001", "1.001e3", "1001abc", "1000.6", "1001\0", ""] {
                assert!(catalog.find(text.as_bytes()).is_err(), "{text:?}");
            }
        }
    }

    #[test]
    fn a_padded_id_cannot_be_bought_as_its_number() {
        assert_eq!(catalog(&["007"]).find(b"7"), Err(AMBIGUOUS));
    }

    #[test]
    fn text_ids_ignore_case_and_must_be_ascii() {
        let catalog = catalog(&["Bob-1"]);
        assert_eq!(catalog.find(b"BOB-1"), Ok(Some(&"Bob-1")));
        assert_eq!(catalog.find(b"bob-2"), Ok(None));
        assert!(catalog.find("böb-1".as_bytes()).is_err() && catalog.find(b"bob-1 ").is_err());
    }
}
