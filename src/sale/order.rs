//! What a request asks for: which sale items, how many of each, and for whom.

use compact_str::{CompactString, format_compact};
use smallvec::SmallVec;

use super::{Catalog, MAX_UNITS};
use crate::php::{Expr, Unreadable, Value, View, number};

const MAX_LINES: usize = 100;
const MAX_BUYER_ID: usize = 128;

#[derive(Debug)]
pub struct Line<'c, T> {
    pub item: &'c T,
    pub units: u32,
}

impl<T> PartialEq for Line<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.item, other.item) && self.units == other.units
    }
}

/// One line for each sale item.
pub type Lines<'c, T> = SmallVec<[Line<'c, T>; 1]>;

/// One of the ways in which a route's requests name their items.
#[derive(Debug, Clone)]
pub struct Spelling {
    pub item: Expr,
    pub quantity: Option<Expr>,
}

#[derive(Debug, Clone, Default)]
pub struct OrderReader {
    pub spellings: Vec<Spelling>,
    /// Carts take an empty or zero field for one that is not there. The checkout counts again anyway.
    pub is_for_cart: bool,
}

impl OrderReader {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.spellings.iter().flat_map(|spelling| std::iter::once(&spelling.item).chain(&spelling.quantity))
    }

    /// `None` if the request names no item at all, and no lines if it names only ordinary ones. What lies under the
    /// keys of `ignored` does not count.
    pub fn read<'c, T>(
        &self,
        view: &View,
        ignored: &[Value],
        catalog: &'c Catalog<T>,
    ) -> Result<Option<Lines<'c, T>>, Unreadable> {
        let mut all: Option<Lines<T>> = None;
        for spelling in &self.spellings {
            match (self.read_spelling(spelling, view, ignored, catalog)?, &mut all) {
                (None, _) => {}
                (lines, None) => all = lines,
                // A script goes by one spelling, so the units are not added up.
                (Some(lines), Some(all)) => lines.into_iter().try_for_each(|line| line.merge_into(all, u32::max))?,
            }
        }
        Ok(all)
    }

    fn read_spelling<'c, T>(
        &self,
        spelling: &Spelling,
        view: &View,
        ignored: &[Value],
        catalog: &'c Catalog<T>,
    ) -> Result<Option<Lines<'c, T>>, Unreadable> {
        let mut items = spelling.item.read(view)?.0;
        items.retain(|item| !is_under(ignored, item));
        for cookie in spelling.item.read_shadowing_cookies(view)?.0 {
            if catalog.resembled_by(&cookie.text).is_some() && !items.contains(&cookie) {
                return Err(Unreadable("A cookie names another item than the request does."));
            }
        }
        let mut named = SmallVec::<[(&Value, &T); 2]>::new();
        for value in items.iter().filter(|value| !self.is_for_cart || !value.text.is_empty()) {
            named.extend(catalog.find(&value.text)?.map(|item| (value, item)));
        }
        if named.is_empty() {
            return Ok((!items.is_empty()).then(Lines::new));
        }
        if view.has_too_many_fields() {
            return Err(Unreadable("The request has more than 1,000 fields."));
        }
        let quantities = spelling.quantities(view, &items, ignored)?;
        let mut lines = Lines::new();
        for (value, item) in named {
            let quantity = quantities.iter().find(|quantity| value.key.starts_with(&quantity.key));
            let units = match quantity.map(|quantity| &*quantity.text) {
                // In a list, it marks a row that was not chosen.
                Some(b"" | b"0") if self.is_for_cart && !value.key.is_empty() => continue,
                Some(b"" | b"0") if self.is_for_cart => 1,
                given => given.map_or(Ok(1), units)?,
            };
            Line { item, units }.merge_into(&mut lines, u32::saturating_add)?;
        }
        Ok(Some(lines))
    }
}

impl Spelling {
    fn quantities<'a>(
        &self,
        view: &View<'a>,
        items: &[Value],
        ignored: &[Value],
    ) -> Result<SmallVec<[Value<'a>; 1]>, Unreadable> {
        let Some(quantity) = &self.quantity else { return Ok(SmallVec::new()) };
        let mut found = quantity.read_all(view)?;
        found.0.extend(quantity.read_shadowing_cookies(view)?.0);
        found.0.retain(|quantity| !is_under(ignored, quantity));
        found.agree()?;
        // A script that pairs its lists by position would give this quantity to some other item.
        if found.0.iter().any(|quantity| !items.iter().any(|item| item.key.starts_with(&quantity.key))) {
            return Err(Unreadable("A quantity belongs to no item."));
        }
        Ok(found.0)
    }
}

fn is_under(parts: &[Value], value: &Value) -> bool {
    parts.iter().any(|part| value.key.starts_with(&part.key))
}

fn units(text: &[u8]) -> Result<u32, Unreadable> {
    let units = number::canonical(text).filter(|units| (1..=MAX_UNITS.into()).contains(units));
    units.and_then(|units| units.try_into().ok()).ok_or(Unreadable("The quantity is not a positive whole number."))
}

impl<'c, T> Line<'c, T> {
    pub fn merge_into(self, lines: &mut Lines<'c, T>, combine: fn(u32, u32) -> u32) -> Result<(), Unreadable> {
        match lines.iter().position(|line| std::ptr::eq(line.item, self.item)) {
            Some(index) => lines[index].units = combine(lines[index].units, self.units),
            None if lines.len() < MAX_LINES => lines.push(self),
            None => return Err(Unreadable("The request names more than 100 sale items.")),
        }
        Ok(())
    }
}

/// A buyer's id as the ledger keeps it, or `None` for an empty one. Spellings that the shop's database takes for one
/// buyer (`BOB `, `007`, `7.0`) become one id.
pub fn buyer_id(text: &[u8]) -> Result<Option<CompactString>, Unreadable> {
    let id = std::str::from_utf8(text).ok().map(str::trim);
    let id = id.filter(|id| id.len() <= MAX_BUYER_ID && !id.contains(char::is_control));
    let id = id.ok_or(Unreadable("The buyer's id is too long, or is not text."))?;
    if number::canonical(id.as_bytes()).is_some() {
        return Ok(Some(id.into()));
    }
    // Beyond this a float loses digits, and would merge different buyers.
    const EXACT: f64 = 1e15;
    Ok(match id.parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && (1.0..EXACT).contains(&number) => Some(format_compact!("{number}")),
        _ => (!id.is_empty()).then(|| CompactString::from_str_to_lowercase(id)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_buyer_are_one_id() {
        for (text, id) in [("007", "7"), ("+7", "7"), ("7.0", "7"), (" BOB ", "bob"), ("12e45678", "12e45678")] {
            assert_eq!(buyer_id(text.as_bytes()).unwrap().unwrap(), id);
        }
        assert_eq!(buyer_id(b" "), Ok(None));
        assert!(buyer_id(b"7\0x").is_err());
    }
}
