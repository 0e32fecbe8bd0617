//! `[[sale]]`: items, their totals and the opening hours.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;

use super::section::Section;
use super::value::{self, or_off, within};
use crate::sale::{ItemKey, MAX_UNITS, Schedule, item_id};

#[derive(Debug, Clone)]
pub struct Sale {
    pub name: CompactString,
    pub schedule: Schedule,
    pub ordinary_after_close: bool,
    pub max_per_buyer: Option<u32>,
    pub runners_up: Option<u32>,
    pub stock: Vec<(CompactString, u32)>,
}

impl Sale {
    pub fn item(&self, id: &str) -> ItemKey {
        ItemKey { sale: self.name.clone(), id: id.into() }
    }
}

pub(super) fn read_all(root: &Section) -> Vec<Arc<Sale>> {
    let mut names = Vec::new();
    let mut owners = HashMap::new();
    let sales = root.sections("sale", |section| {
        let name = section.required("name", "name = \"phones\"", value::name);
        if name.is_some() && names.contains(&name) {
            section.error("name", "two sales have this name", "rename one");
        }
        names.push(name.clone());
        let stock = section.map("stock", |id, total| {
            let id = item_id(id)?;
            if let Some(other) = owners.insert(id.clone(), name.clone().unwrap_or_default()) {
                return Err(format!("item {id} is already in sale \"{other}\"; an item belongs to one sale"));
            }
            Ok((id, value::parse_units(&value::text(total)?)?))
        });
        read(section, name, stock)
    });
    sales.into_iter().flatten().map(Arc::new).collect()
}

fn read(section: &Section, name: Option<CompactString>, stock: Vec<(CompactString, u32)>) -> Option<Sale> {
    let schedule =
        Schedule { opens: section.optional("opens", value::time), closes: section.optional("closes", value::time) };
    if schedule.opens.zip(schedule.closes).is_some_and(|(opens, closes)| closes <= opens) {
        section.error("closes", "the sale closes before it opens", "check both dates and their offsets");
    }
    let after_close =
        section.or_default("after_close", "refuse", value::one_of(&[("refuse", false), ("ordinary", true)]));
    let max_per_buyer = section.or_default("max_per_buyer", "1", or_off(within(1..=MAX_UNITS)));
    let runners_up = section.optional("runners_up", within(0..=1_000_000));
    Some(Sale {
        name: name?,
        schedule,
        ordinary_after_close: after_close?,
        max_per_buyer: max_per_buyer?,
        runners_up,
        stock,
    })
}
