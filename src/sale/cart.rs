//! What the shop's own listing says is in a cart.

use super::{Catalog, Extract, Line, Lines, MAX_UNITS, Reply, ReplyMatcher};
use crate::php::{Unreadable, number};

const UNREADABLE: Unreadable = Unreadable("Your cart could not be checked. Please reload the page and try again.");

#[derive(Debug, Clone)]
pub struct CartReader {
    /// Tells a cart, even an empty one, from an error page.
    pub valid: Vec<ReplyMatcher>,
    pub item: Extract,
    pub quantity: Extract,
    pub row: Option<Extract>,
}

impl CartReader {
    /// The sale items in the cart, or only in the given rows of it.
    pub fn read<'c, T>(
        &self,
        reply: &Reply,
        chosen: Option<&[Vec<u8>]>,
        catalog: &'c Catalog<T>,
    ) -> Result<Lines<'c, T>, Unreadable> {
        if !reply.status.is_success() || !reply.matches(&self.valid) {
            return Err(UNREADABLE);
        }
        let items = self.item.all(reply).ok_or(UNREADABLE)?;
        let column =
            |extract: &Extract| extract.all(reply).filter(|cells| cells.len() == items.len()).ok_or(UNREADABLE);
        let quantities = column(&self.quantity)?;
        let rows = self.row.as_ref().filter(|_| chosen.is_some()).map(column).transpose()?.unwrap_or_default();
        // The shop might find in some other cart, or under another spelling, a row that is not listed here.
        if chosen.is_some_and(|chosen| chosen.is_empty() || !chosen.iter().all(|row| rows.contains(row))) {
            return Err(Unreadable("The order names a row that is not in your cart."));
        }
        let mut lines = Lines::new();
        for (index, (id, quantity)) in items.iter().zip(&quantities).enumerate() {
            let is_chosen = chosen.zip(rows.get(index)).is_none_or(|(chosen, row)| chosen.contains(row));
            let Some(item) = catalog.get(&String::from_utf8_lossy(id).to_ascii_lowercase()).filter(|_| is_chosen)
            else {
                continue;
            };
            // A fraction of a unit takes a whole one. "1,000" must not pass for 1.
            let is_plain = quantity.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
            let units = number::loose(quantity).filter(|units| is_plain && *units > 0.0).ok_or(UNREADABLE)?;
            Line { item, units: (units.ceil() as u32).min(MAX_UNITS) }.merge_into(&mut lines, u32::saturating_add)?;
        }
        Ok(lines)
    }
}
