//! `[[sale]]`: items, their totals and the opening hours.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;

use super::Lobby;
use super::section::Section;
use super::value::{self, or_off, within};
use crate::sale::{ItemKey, MAX_UNITS, Millis, Schedule, item_id};

type Units = Vec<(CompactString, u32)>;

#[derive(Debug, Clone)]
pub struct Sale {
    pub name: CompactString,
    pub schedule: Schedule,
    pub ordinary_after_close: bool,
    pub max_per_buyer: Option<u32>,
    pub runners_up: Option<u32>,
    /// Every item that the config names, in order of id, with what is on sale before any wave.
    pub stock: Units,
    /// Those of them whose 0 nobody wrote.
    pub only_in_waves: HashSet<CompactString>,
    waves: Vec<(Millis, Units)>,
    pub hold: Duration,
    pub lobby: Lobby,
    /// Variations, each with the item whose stock it draws on.
    pub parents: Vec<(CompactString, CompactString)>,
}

impl Sale {
    pub fn item(&self, id: &str) -> ItemKey {
        ItemKey { sale: self.name.clone(), id: id.into() }
    }

    pub fn next_wave(&self, now: Millis) -> Option<Millis> {
        self.waves.iter().map(|(at, _)| *at).filter(|at| *at > now).min()
    }

    /// Each item's sum over the waves whose time has come.
    pub fn due_in_waves(&self, now: Millis) -> BTreeMap<ItemKey, u32> {
        let mut due = BTreeMap::new();
        for (id, units) in self.waves.iter().filter(|(at, _)| *at <= now).flat_map(|(_, units)| units) {
            let sum: &mut u32 = due.entry(self.item(id)).or_default();
            *sum = sum.saturating_add(*units);
        }
        due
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
        let (number, mut tables) = (names.len(), 0);
        let mut read_stock = |table: &Section| {
            tables += 1;
            table.map("stock", |id, units| {
                let id = item_id(id)?;
                match owners.insert(id.clone(), (number, tables)) {
                    Some((other, _)) if other != number => {
                        let other = names[other - 1].as_deref().unwrap_or_default();
                        Err(format!("item {id} is already in sale \"{other}\"; an item belongs to one sale"))
                    }
                    Some((_, table)) if table == tables => Err(format!("item {id} is listed twice")),
                    _ => Ok((id, value::parse_units(&value::text(units)?)?)),
                }
            })
        };
        let stock = read_stock(section);
        let waves = section.sections("wave", |wave| {
            let at = wave.required("at", "at = 2027-03-01T10:30:00+08:00", value::time);
            wave.require("stock", "stock = { 1001 = 50 }, the units that this wave adds");
            at.zip(Some(read_stock(wave)))
        });
        let families = section.map("families", |parent, members| {
            let member = |node| match item_id(&value::text(node)?)? {
                id if owners.insert(id.clone(), (number, 0)).is_some() => {
                    Err(format!("item {id} has stock of its own, or is in two families"))
                }
                id => Ok((id, item_id(parent)?)),
            };
            members.elements().iter().map(member).collect::<Result<Vec<_>, String>>()
        });
        let sale = read(section, name, stock, waves.into_iter().flatten().collect());
        sale.map(|sale| Sale { parents: families.concat(), ..sale })
    });
    sales.into_iter().flatten().map(Arc::new).collect()
}

fn read(section: &Section, name: Option<CompactString>, stock: Units, waves: Vec<(Millis, Units)>) -> Option<Sale> {
    let schedule =
        Schedule { opens: section.optional("opens", value::time), closes: section.optional("closes", value::time) };
    if schedule.opens.zip(schedule.closes).is_some_and(|(opens, closes)| closes <= opens) {
        section.error("closes", "the sale closes before it opens", "check both dates and their offsets");
    }
    if schedule.closes.is_some_and(|closes| waves.iter().any(|(at, _)| *at >= closes)) {
        section.error("closes", "a wave comes after the sale closes", "check the dates and their offsets");
    }
    let after_close =
        section.or_default("after_close", "refuse", value::one_of(&[("refuse", false), ("ordinary", true)]));
    let max_per_buyer = section.or_default("max_per_buyer", "1", or_off(within(1..=MAX_UNITS)));
    let runners_up = section.optional("runners_up", within(0..=1_000_000));
    let hold = section.or_default("hold", "10m", value::duration);
    let lobby = Lobby::read(section);
    let mut stock: BTreeMap<_, _> = stock.into_iter().collect();
    let in_waves = waves.iter().flat_map(|(_, units)| units).map(|(id, _)| id);
    let only_in_waves: HashSet<_> = in_waves.filter(|id| !stock.contains_key(*id)).cloned().collect();
    stock.extend(only_in_waves.iter().map(|id| (id.clone(), 0)));
    Some(Sale {
        name: name?,
        schedule,
        ordinary_after_close: after_close?,
        max_per_buyer: max_per_buyer?,
        runners_up,
        stock: stock.into_iter().collect(),
        only_in_waves,
        waves,
        hold: hold?,
        lobby: lobby?,
        parents: Vec::new(),
    })
}
