//! What the ledger does by itself as time passes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Ledger;
use crate::clock;
use crate::sale::{Book, Entry, Id, Millis, Reservation, State, Transition, Verdict, rules};

const TICK: Duration = Duration::from_millis(500);
const TICKS_BETWEEN_PRUNES: u64 = 1200;
const PRUNE_PAUSE: Duration = Duration::from_millis(1);

impl Ledger {
    /// The forwards that an earlier run of this gate left open. Nobody is listening for their replies.
    pub(super) async fn doubt_abandoned_forwards(&self) {
        let is_abandoned = |entry: &&Arc<Entry>| {
            entry.reservation().is_some_and(|held| held.state == State::Forwarded && held.owner == self.gate)
                && !Reservation::is_of_run(&entry.id, self.run)
        };
        let abandoned = self.read(|book| ids(book.held().filter(is_abandoned)));
        let rule = |book: &Book, entry: &Entry, now| rules::settle(book, entry, &Verdict::Unknown.into(), now);
        self.sweep(abandoned, rule, "the gate stopped before the shop answered").await;
    }

    pub async fn keep_up(self: Arc<Self>) {
        for tick in 1u64.. {
            tokio::time::sleep(TICK).await;
            if self.is_selling() {
                let overdue = self.read(|book| ids(book.overdue(clock::now())));
                self.sweep(overdue, rules::expire, "its deadline passed").await;
            }
            if tick % TICKS_BETWEEN_PRUNES == 0 {
                self.prune().await;
            }
        }
    }

    async fn sweep(&self, due: Vec<Id>, rule: impl Fn(&Book, &Entry, Millis) -> Option<Transition>, reason: &str) {
        let rule = &rule;
        let sweep_one = async |id: Id| self.change(|book, now| rule(book, book.get(&id)?, now), reason).await;
        join_all(due.into_iter().map(sweep_one)).await;
    }

    async fn prune(&self) {
        let mut next = Some(Id::default());
        while let Some(first) = next {
            next = self.read(|book| book.slice(&first).1);
            let stale =
                |book: &Book, now| Transition::all(book.slice(&first).0.filter_map(|entry| rules::prune(entry, now)));
            if self.update(stale).await.is_err() {
                return;
            }
            tokio::time::sleep(PRUNE_PAUSE).await;
        }
    }
}

fn ids<'b>(entries: impl Iterator<Item = &'b Arc<Entry>>) -> Vec<Id> {
    entries.map(|entry| entry.id.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sale::{Ban, BanKind};

    #[tokio::test]
    async fn a_prune_reaches_every_spent_record_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path(), None).unwrap();
        let ban = |number: usize| {
            let until = if number.is_multiple_of(3) { clock::now() } else { 0 };
            Ban { kind: BanKind::Buyer, target: number.to_string().into(), until, reason: String::new() }
        };
        let bans = |book: &Book, now| Transition::all((0..3 * Book::SLICE).filter_map(|at| ban(at).impose(book, now)));
        ledger.update(bans).await.unwrap();

        ledger.prune().await;
        assert_eq!(ledger.read(|book| book.starting_with("").count()), Book::SLICE);
    }
}
