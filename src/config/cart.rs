//! `[cart]`: how to ask the shop what is in a visitor's cart.

use http::HeaderName;

use super::section::Section;
use super::{Ask, reply, value};
use crate::sale::{CartReader, Place, ReplyMatcher};

#[derive(Debug, Clone)]
pub struct CartLookup {
    pub ask: Ask,
    pub reader: CartReader,
    /// Headers that pick another cart on some routes only. With one, both carts are read.
    pub also_without: Vec<HeaderName>,
}

impl CartLookup {
    pub(super) fn read(section: &Section) -> Option<Self> {
        let ask = Ask::read(section, "path = \"/cart.php\", a page that lists the visitor's cart");
        section.require("item", "item = { json = \"items.*.id\" }");
        section.require("quantity", "quantity = { json = \"items.*.quantity\" }");
        let [item, quantity, row] = ["item", "quantity", "row"].map(|key| reply::read_extract(section, key));
        let mut valid = reply::read_matchers(section, "valid");
        let also_without = section.list("also_without", value::header_name).unwrap_or_default();
        match &item.as_ref()?.place {
            _ if section.has("valid") => {}
            Place::Json(path) => {
                valid.push(ReplyMatcher { statuses: Vec::new(), place: Place::Json(path.stem()), tests: Vec::new() })
            }
            _ => section.require(
                "valid",
                "valid = { contains = \"...\" }, which tells a cart, even an empty one, from an error page",
            ),
        }
        Some(Self { ask: ask?, reader: CartReader { valid, item: item?, quantity: quantity?, row }, also_without })
    }
}
