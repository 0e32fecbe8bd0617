//! `/_stockgate/sales/NAME`. It says of each item only whether it can be had: counts would tell scripts when to strike.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use compact_str::CompactString;
use dashmap::DashMap;

use super::{JSON, Lobby, Reply, SHARED};
use crate::clock;
use crate::config::Sale;
use crate::gate::Rules;

/// The answer for a sale with more items than this is shared for a moment, rather than written for each request.
const FEW_ITEMS: usize = 32;
const SHARED_FOR: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Listings(DashMap<CompactString, (Duration, Bytes)>);

impl Listings {
    pub(super) fn sweep(&self) {
        self.0.retain(|_, (until, _)| clock::uptime() < *until);
    }
}

impl Lobby {
    pub(super) fn sale_state(&self, rules: &Rules, sale: &Sale) -> Reply {
        let write = || Bytes::from(self.write_state(rules, sale).unwrap_or_default());
        if rules.listings_of(&sale.name).len() <= FEW_ITEMS {
            return Reply::new(JSON, SHARED, write());
        }
        let mut kept = self.listings.0.entry(sale.name.clone()).or_default();
        if clock::uptime() >= kept.0 {
            let json = write();
            *kept = (clock::uptime() + SHARED_FOR, json);
        }
        Reply::new(JSON, SHARED, kept.1.clone())
    }

    fn write_state(&self, rules: &Rules, sale: &Sale) -> std::io::Result<Vec<u8>> {
        let (now, lobby, mut json) = (clock::now(), &sale.lobby, Vec::with_capacity(320));
        let admission = if lobby.has_queue { "queue" } else { "race" };
        write!(json, r#"{{"state":"{}","admission":"{admission}","#, self.gate.sale_state(rules, sale, now).name())?;
        write!(json, r#""pass":{},"captcha":{},"#, lobby.requires_pass, lobby.requires_captcha)?;
        write!(json, r#""after_close":"{}","#, if sale.ordinary_after_close { "ordinary" } else { "refuse" })?;
        let (opens, closes) = (sale.schedule.opens, sale.schedule.closes);
        for (name, time) in
            [("now", Some(now)), ("opens", opens), ("closes", closes), ("next_wave", sale.next_wave(now))]
        {
            match time.and_then(|time| jiff::Timestamp::from_millisecond(time).ok()) {
                Some(time) => write!(json, r#""{name}":"{time}","#)?,
                None => write!(json, r#""{name}":null,"#)?,
            }
        }
        json.extend_from_slice(br#""items":{"#);
        for (index, listing) in rules.listings_of(&sale.name).iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut json, &listing.line.item.id)?;
            write!(json, r#":{{"available":{}}}"#, listing.line.shelf.supply().available > 0)?;
        }
        json.extend_from_slice(b"}}");
        Ok(json)
    }
}
