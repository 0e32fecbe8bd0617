//! What a gate does by itself. It follows `src/store/upkeep.rs` and `src/gate/records.rs`.

use std::rc::Rc;

use stockgate::sale::records::Snapshot;
use stockgate::sale::{Book, Entry, Millis, Reservation, Transition, Verdict, roster, rules, sifting};

use crate::gate::{Gate, Unavailable};
use crate::scenario::{ABSENT_AFTER, CALM, Planted};

impl Gate {
    pub async fn keep_up(self: Rc<Self>) {
        loop {
            self.poll();
            if self.is_selling() && !self.world.has(Planted::NeverExpire) {
                self.sweep(rules::expire).await;
            } else if self.is_whole() && !self.is_stocked.get() {
                self.is_stocked.set(self.start_selling().await.is_ok());
            }
            // Quiet time is cheaper at a slower beat.
            let beat = if self.world.now() < CALM { 2_000 } else { 10_000 };
            self.world.pause(beat / 2, beat).await;
        }
    }

    async fn start_selling(&self) -> Result<bool, Unavailable> {
        let is_abandoned = |entry: &Entry| {
            entry.reservation().is_some_and(|held| held.owner == self.name)
                && !Reservation::is_of_run(&entry.id, self.run)
        };
        let unknown = Verdict::Unknown.into();
        self.sweep(|book, entry, now| rules::settle(book, entry, &unknown, now).filter(|_| is_abandoned(entry))).await;
        let scenario = &self.world.scenario;
        self.update(|book, now| {
            let new = scenario.items.iter().zip(scenario.totals).filter(|(item, _)| book.stock(item).is_none());
            Transition::all(new.filter_map(|(item, total)| rules::set_opening_stock(book, item, total, now)))
        })
        .await
    }

    async fn sweep(&self, rule: impl Fn(&Book, &Entry, Millis) -> Option<Transition>) {
        let due: Vec<_> = {
            let book = self.book.borrow();
            book.held().filter_map(|entry| rule(&book, entry, self.now())).collect()
        };
        if !due.is_empty() {
            let _ = self.apply(due).await;
        }
    }

    pub async fn follow_records(self: Rc<Self>) {
        let mut frozen_since = None;
        loop {
            self.world.pause(5_000, 25_000 * self.world.scenario.gates as i64).await;
            let is_frozen = !self.frozen_for().is_empty();
            frozen_since = is_frozen.then(|| frozen_since.unwrap_or(self.now()));
            if is_frozen || self.is_selling() {
                let _ = self.read_records(frozen_since).await;
            }
        }
    }

    async fn read_records(&self, frozen_since: Option<Millis>) -> Result<(), Unavailable> {
        let (began, lines) = (self.now(), self.world.records());
        self.world.trace(|| format!("{} reads the records", self.name));
        self.world.pause(1, 3_000).await;
        self.apply(Vec::new()).await?;
        let snapshot = Snapshot { lines: &lines, began, absent_after: Some(ABSENT_AFTER), covers: &|_| true };
        let findings = sifting::reconcile(|read| read(&self.book.borrow()), &snapshot, self.now());
        if !findings.changes.is_empty() {
            self.apply(findings.changes.into_iter().map(|(_, change)| change).collect()).await?;
        } else if findings.is_credible && frozen_since.is_some_and(|since| since + ABSENT_AFTER < began) {
            for gate in self.frozen_for() {
                self.update(|book, now| roster::vouch(book, &gate, now)).await?;
            }
        }
        Ok(())
    }
}
