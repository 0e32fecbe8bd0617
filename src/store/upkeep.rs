//! What the ledger does by itself as time passes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Ledger;
use crate::clock;
use crate::sale::{Book, Entry, Id, Millis, Reservation, Transition, Verdict, rules};

const TICK: Duration = Duration::from_millis(500);
const TICKS_BETWEEN_PRUNES: u64 = 1200;
const PRUNED_AT_ONCE: usize = 10_000;

impl Ledger {
    /// The forwards that an earlier run of this gate left open. Nobody is listening for their replies.
    pub(super) async fn doubt_abandoned_forwards(&self) {
        let is_ours = |entry: &Entry| {
            entry
                .reservation()
                .is_some_and(|held| held.owner == self.gate && !Reservation::is_of_run(&entry.id, self.run))
        };
        let rule = |book: &Book, entry: &Entry, now| {
            rules::settle(book, entry, &Verdict::Unknown.into(), now).filter(|_| is_ours(entry))
        };
        self.sweep(rule, "the gate stopped before the shop answered").await;
    }

    pub async fn keep_up(self: Arc<Self>) {
        for tick in 1u64.. {
            tokio::time::sleep(TICK).await;
            if self.is_selling() {
                self.sweep(rules::expire, "its deadline passed").await;
            }
            if tick % TICKS_BETWEEN_PRUNES == 0 {
                self.prune().await;
            }
        }
    }

    async fn sweep(&self, rule: impl Fn(&Book, &Entry, Millis) -> Option<Transition>, reason: &str) {
        let now = clock::now();
        let due: Vec<Id> = self.read(|book| {
            book.unresolved().filter(|entry| rule(book, entry, now).is_some()).map(|entry| entry.id.clone()).collect()
        });
        let rule = &rule;
        let sweep_one = async |id: Id| self.change(|book, now| rule(book, book.get(&id)?, now), reason).await;
        join_all(due.into_iter().map(sweep_one)).await;
    }

    async fn prune(&self) {
        let stale = |book: &Book, now| {
            let stale = book.starting_with("").filter_map(|entry| rules::prune(entry, now));
            Transition::all(stale.take(PRUNED_AT_ONCE))
        };
        while let Ok(Some(_)) = self.update(stale).await {}
    }
}
