//! Takes in the shop's order records, from the query or the admin API.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Gate, Listing, Rules};
use crate::clock;
use crate::reconcile::orders::{self, OnSale, Row};
use crate::sale::records::{Findings, OrderLine, Snapshot};
use crate::sale::{ItemKey, Millis, Outcome, millis, roster, sifting};
use crate::store::{Standing, Unavailable};

/// How the last reading of the records went.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RecordsReport {
    pub read_at: Option<String>,
    pub orders: usize,
    pub problem: Option<String>,
    #[serde(skip)]
    has_more_to_cancel: bool,
}

impl Gate {
    pub(super) async fn follow_records(&self) {
        let (mut cancelled_at, mut frozen_since) = (HashMap::new(), None);
        loop {
            let rules = self.rules.load_full();
            let is_frozen = matches!(self.ledger.standing(), Standing::Frozen { .. });
            frozen_since = is_frozen.then(|| frozen_since.unwrap_or_else(clock::now));
            let is_wanted = rules.config.records.source().is_some() && !rules.catalog.is_empty();
            if is_wanted && (is_frozen || self.ledger.is_selling()) {
                let read = self.read_records(&rules, &mut cancelled_at, frozen_since).await;
                let report = read.unwrap_or_else(|error| RecordsReport {
                    problem: Some(format!("The shop's records cannot be read: {error:#}")),
                    ..Default::default()
                });
                let before = self.records.lock().replace(report.clone());
                if let Some(problem) = report
                    .problem
                    .filter(|problem| before.is_none_or(|before| before.problem.as_ref() != Some(problem)))
                {
                    tracing::warn!(problem, "records");
                }
            } else if !is_wanted {
                *self.records.lock() = None;
            }
            let is_behind =
                self.records.lock().as_mut().is_some_and(|report| std::mem::take(&mut report.has_more_to_cancel));
            let pause = if is_behind { Duration::ZERO } else { rules.config.records.every };
            drop(rules);
            tokio::time::sleep(pause).await;
        }
    }

    async fn read_records(
        &self,
        rules: &Arc<Rules>,
        cancelled_at: &mut HashMap<CompactString, Instant>,
        frozen_since: Option<Millis>,
    ) -> anyhow::Result<RecordsReport> {
        let (settings, began) = (&rules.config.records, clock::now());
        let since = self.first_order_time(rules).unwrap_or(began);
        let reading = orders::read(settings, rules.catalog.ids(), since).await?;
        let absent_after = millis(settings.absent_after);
        let taken_in = self.take_in_orders(rules, &reading.rows, began, Some(absent_after)).await;
        let (lines, findings) = taken_in.map_err(|_| anyhow::anyhow!("the ledger is unavailable"))?;

        // All that a lost gate sold is in the records by now, and they have stopped changing.
        if frozen_since.is_some_and(|since| since + absent_after < began)
            && findings.is_credible
            && findings.changes.is_empty()
        {
            self.vouch_by_records().await;
        }
        let counted = lines.iter().zip(&findings.is_counted).filter(|(_, is_counted)| **is_counted);
        let has_more_to_cancel = self.cancel_unpaid(rules, counted.map(|(line, _)| line).collect(), cancelled_at).await;

        let (missing, unknown) = (findings.sold_without_record, &reading.unknown_statuses);
        let problem = reading.unguarded_variation(|id| rules.catalog.get(id).is_some()).or_else(|| match missing {
            1.. => Some(format!("{missing} sale(s) in the ledger are not in the shop's records. Check the query.")),
            0 if !unknown.is_empty() => Some(format!("Orders with the unlisted statuses {unknown:?} count as sold.")),
            0 => None,
        });
        Ok(RecordsReport { read_at: Some(clock::show(began)), orders: lines.len(), problem, has_more_to_cancel })
    }

    /// `absent_after` says that the rows are all there are.
    pub async fn take_in_orders(
        &self,
        rules: &Rules,
        rows: &[Row],
        began: Millis,
        absent_after: Option<Millis>,
    ) -> Result<(Vec<OrderLine>, Findings), Unavailable> {
        // An order may be another gate's, whose reservation this one has not heard of yet.
        self.ledger.catch_up().await?;
        let lines = orders::lines(rows, |id| self.on_sale(rules.catalog.get(id)?), clock::now());
        let covers = |item: &ItemKey| rules.catalog.get(&item.id).is_some_and(|listing| listing.line.item == *item);
        let snapshot = Snapshot { lines: &lines, began, absent_after, covers: &covers };
        let findings = sifting::reconcile(|read| self.ledger.read(read), &snapshot, clock::now());
        // One that meets a newer record is dropped, and judged afresh at the next reading.
        let apply = async |(reason, transition): &(&str, crate::sale::Transition)| {
            if self.ledger.apply(transition.clone()).await? == Outcome::Applied {
                transition.writes.iter().for_each(|write| self.ledger.log_fate(&write.id, Some(reason)));
            }
            Ok(())
        };
        join_all(findings.changes.iter().map(apply)).await.into_iter().collect::<Result<(), _>>()?;
        Ok((lines, findings))
    }

    /// Before any sale's opening, if that has been moved or an item put back since its first purchase.
    fn first_order_time(&self, rules: &Rules) -> Option<Millis> {
        let opened = rules.catalog.values().filter_map(|listing| Some(self.on_sale(listing)?.from)).min()?;
        let stocked_at = |listing: &Listing| {
            self.ledger
                .read(|book| book.stock(&listing.line.item).map(|stock| stock.first_since.unwrap_or(stock.since)))
        };
        let stocked = rules.catalog.values().filter_map(stocked_at).min()?;
        let first_purchase = self.ledger.read(|book| Some(book.reservations_since(stocked).next()?.at));
        Some(first_purchase.map_or(opened, |at| at.min(opened)))
    }

    fn on_sale(&self, Listing { sale, line }: &Listing) -> Option<OnSale> {
        let since = self.ledger.read(|book| Some(book.stock(&line.item)?.since))?;
        let until = sale.schedule.closes.filter(|_| sale.ordinary_after_close);
        Some(OnSale {
            item: line.item.clone(),
            from: sale.schedule.opens.map_or(since, |opens| opens.max(since)),
            until,
        })
    }

    async fn vouch_by_records(&self) {
        let Standing::Frozen { waiting_for } = self.ledger.standing() else { return };
        for gate in waiting_for {
            if self.ledger.update(|book, now| roster::vouch(book, &gate, now)).await.is_ok() {
                tracing::warn!(%gate, "the shop's records vouch for a gate that is gone");
            }
        }
    }
}
