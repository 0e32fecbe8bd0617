//! Brings the config's stock into the ledger. The gate remembers what it last applied, so that a restart undoes
//! neither sales nor an operator's change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::bail;
use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Ledger, RETRY_PAUSE, Unavailable, shared};
use crate::clock;
use crate::config::{Config, Sale};
use crate::sale::{Book, ItemKey, Phase, Schedule, Transition, rules};

const NOTE: &str = "applied";

type Applied = BTreeMap<CompactString, AppliedSale>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AppliedSale {
    schedule: Schedule,
    stock: BTreeMap<CompactString, u32>,
    /// From the config, though not yet from the ledger.
    #[serde(default)]
    is_dropped: bool,
}

impl Ledger {
    /// Without Redis a gate has only its own copy, and would sell what the other gates sell too.
    pub async fn check_redis_is_not_dropped(&self, config: &Config) -> anyhow::Result<()> {
        if self.is_shared() || self.note(shared::NOTE).is_none() {
            return Ok(());
        }
        anyhow::ensure!(
            config.leave_redis,
            "this gate's ledger is in Redis, but `redis` is not set. Set it again. Or, to go on alone from this \
             gate's copy: stop the other gates, then this one, and start it once with --set leave_redis=true"
        );
        // Whatever Redis still holds is now an older history, to be merged with if this gate ever returns.
        self.write_note(shared::NOTE, String::new()).await.map_err(|_| anyhow::anyhow!("cannot write the ledger"))
    }

    /// Waits until the ledger is whole, settles what an earlier run left open, and starts selling.
    pub async fn start_selling(&self, config: impl Fn() -> Arc<Config>) {
        loop {
            if self.is_whole() {
                self.doubt_abandoned_forwards().await;
                let config = config();
                // Only now, since a copy of a shared ledger may be too old to judge by.
                let misfit = self.check_no_item_is_moved(&config).err().map(|error| error.to_string());
                self.misfit.lock().clone_from(&misfit);
                if misfit.is_some() {
                    tokio::time::sleep(RETRY_PAUSE).await;
                } else if self.apply_stock(&config).await.is_ok() && self.release_waves(&config).await.is_ok() {
                    return self.is_stocked.store(true, Ordering::Relaxed);
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Dropping an open sale leaves its items unguarded, and renaming one would sell its stock again.
    pub fn check_no_sale_is_dropped(&self, config: &Config) -> anyhow::Result<()> {
        for (name, applied) in self.applied().into_iter().filter(|(_, applied)| !applied.is_dropped) {
            let is_kept = config.sales.iter().any(|sale| sale.name == name);
            let is_retired = config.retired_sales.iter().any(|retired| *retired == name);
            if !is_kept && !is_retired && applied.schedule.phase(clock::now()) == Phase::Open {
                bail!(
                    "the sale \"{name}\" is open, but is no longer in the config. Under another name its stock would \
                     be sold again. Put it back, or add retired_sales = [\"{name}\"] at the top of the file"
                );
            }
        }
        Ok(())
    }

    /// An item that takes its units from another sale or a family would be sold again, or vanish from a sale that is on.
    pub fn check_no_item_is_moved(&self, config: &Config) -> anyhow::Result<()> {
        let applied = self.applied();
        // Whoever cuts an unsold item from one place in the file and pastes it in another means it.
        let was_written =
            |item: &ItemKey| applied.get(&item.sale).is_some_and(|sale| sale.stock.contains_key(&item.id));
        let in_use = |book: &Book| {
            moved_items(book, config).into_iter().find(|item| book.counts(item).taken() > 0 || !was_written(item))
        };
        let Some(ItemKey { sale, id }) = self.read(in_use) else { return Ok(()) };
        bail!(
            "item {id} has stock of its own in the sale \"{sale}\", so it cannot also be in another sale or a family. \
             Take it out of that sale first: `stockgate stock remove --sale {sale} {id}`"
        )
    }

    pub async fn apply_stock(&self, config: &Config) -> Result<(), Unavailable> {
        let before = self.applied();
        // A gate that is new to a sale cannot tell an edit from the number that an operator has since changed.
        let is_edited = |sale: &Sale, id: &str, total: u32| {
            let applied = before.get(&sale.name).filter(|_| !sale.only_in_waves.contains(id));
            applied.is_some_and(|applied| applied.stock.get(id) != Some(&total))
        };
        self.update(|book, now| {
            let items =
                config.sales.iter().flat_map(|sale| sale.stock.iter().map(move |(id, total)| (sale, id, *total)));
            let due =
                items.filter(|&(sale, id, total)| book.stock(&sale.item(id)).is_none() || is_edited(sale, id, total));
            let stocked =
                due.filter_map(|(sale, id, total)| rules::set_opening_stock(book, &sale.item(id), total, now));
            let moved = moved_items(book, config).into_iter().filter(|item| book.counts(item).taken() == 0);
            Transition::all(stocked.chain(moved.filter_map(|item| rules::remove_item(book, &item, now))))
        })
        .await?;

        let after = self.applied_after(&before, config);
        if after == before {
            return Ok(());
        }
        self.write_note(NOTE, serde_json::to_string(&after).map_err(|_| Unavailable)?).await
    }

    pub fn has_stock_to_apply(&self, config: &Config) -> bool {
        let before = self.applied();
        let is_new = |item| self.read(|book| book.stock(&item).is_none());
        self.applied_after(&before, config) != before
            || config.sales.iter().any(|sale| sale.stock.iter().any(|(id, _)| is_new(sale.item(id))))
            || !self.read(|book| moved_items(book, config)).is_empty()
    }

    pub async fn release_waves(&self, config: &Config) -> Result<(), Unavailable> {
        let release = |book: &Book, now| {
            let due = config.sales.iter().flat_map(|sale| sale.due_in_waves(now));
            Transition::all(due.filter_map(|(item, units)| rules::release_waves(book, &item, units, now)))
        };
        if self.update(release).await?.is_some() {
            tracing::info!("released a wave of stock");
        }
        Ok(())
    }

    fn applied(&self) -> Applied {
        self.note(NOTE).and_then(|note| serde_json::from_str(&note).ok()).unwrap_or_default()
    }

    /// An item or a sale that is left out of the file for a while must still show a change when it returns.
    fn applied_after(&self, before: &Applied, config: &Config) -> Applied {
        let mut after = before.clone();
        after.retain(|name, _| self.read(|book| book.knows_sale(name)));
        after.values_mut().for_each(|applied| applied.is_dropped = true);
        for sale in &config.sales {
            let mut stock = after.remove(&sale.name).map(|applied| applied.stock).unwrap_or_default();
            stock.extend(sale.stock.iter().filter(|(id, _)| !sale.only_in_waves.contains(id)).cloned());
            after.insert(sale.name.clone(), AppliedSale { schedule: sale.schedule, stock, is_dropped: false });
        }
        after
    }
}

/// The ledger's items, in sales that have yet to close, that the config puts in another sale or in a family.
fn moved_items(book: &Book, config: &Config) -> Vec<ItemKey> {
    let mut places: HashMap<&str, Option<&str>> = HashMap::default();
    for sale in &config.sales {
        places.extend(sale.stock.iter().map(|(id, _)| (id.as_str(), Some(sale.name.as_str()))));
        places.extend(sale.parents.iter().map(|(id, _)| (id.as_str(), None)));
    }
    let unclosed = config.sales.iter().filter(|sale| sale.schedule.phase(clock::now()) != Phase::Closed);
    let items = unclosed.flat_map(|sale| book.stocks_of(&sale.name)).map(|stock| &stock.item);
    items.filter(|item| places.get(&*item.id).is_some_and(|sale| *sale != Some(&item.sale))).cloned().collect()
}
