//! One visitor's requests run side by side, except for a checkout: it waits for their earlier ones, and nothing else
//! of theirs passes until it is over. So the cart that the gate read is the cart that the shop orders.

use std::sync::Arc;

use compact_str::CompactString;
use dashmap::DashMap;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio::time::timeout;

use super::purchase::Wanted;
use super::{Gate, Rules};
use crate::config::Code;
use crate::sale::{ItemKey, Party};
use crate::store::Leased;

/// Requests of one visitor, waiting or under way.
const MAX_AT_ONCE: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    /// A checkout has it alone.
    Site,
    /// One at a time, so that the last edit gets a listing of its own.
    Recount,
    /// Adds share it and a recount has it alone, so that a recount frees no hold that its listing is too old to show.
    Hold(ItemKey),
}

/// With one of a visitor's names.
type Key = (CompactString, Scope);
type Table = DashMap<Key, Arc<RwLock<()>>>;

/// Has an entry only while one of the visitor's requests is under way.
#[derive(Default)]
pub struct Turns(Arc<Table>);

#[derive(Clone, Copy)]
pub enum Purpose<'p> {
    Browse,
    /// This and the others also take the lease, which the buyer's checkout on another gate needs.
    Edit,
    Add(&'p [Wanted]),
    Checkout,
}

pub struct Turn {
    table: Arc<Table>,
    names: Vec<CompactString>,
    keys: Vec<Key>,
    shared: Vec<OwnedRwLockReadGuard<()>>,
    sole: Vec<OwnedRwLockWriteGuard<()>>,
    lease: Option<Leased>,
}

impl Gate {
    pub(super) async fn take_turn(&self, rules: &Rules, party: &Party, purpose: Purpose<'_>) -> Result<Turn, Code> {
        let (limits, upstream) = (&rules.config.limits, &rules.config.upstream);
        let mut turn = self.turns.empty_turn(party);
        let take = async {
            turn.wait_for(Scope::Site, matches!(purpose, Purpose::Checkout)).await?;
            if !matches!(purpose, Purpose::Browse) {
                let longest = (limits.line_wait + upstream.queue_wait + upstream.timeout) * 2 + upstream.linger;
                turn.lease = self.ledger.lease(turn.names.clone(), longest).await;
            }
            for line in if let Purpose::Add(wanted) = purpose { wanted } else { &[] } {
                turn.wait_for(Scope::Hold(line.listing.line.item.clone()), false).await?;
            }
            Ok::<_, Code>(())
        };
        timeout(limits.line_wait, take).await.map_err(|_| Code::Overloaded)??;
        Ok(turn)
    }

    /// Within an edit's turn. Also gives the held items that no add is about, and holds back any add of those that comes.
    pub(super) async fn take_turn_to_recount(&self, rules: &Rules, party: &Party) -> Option<(Turn, Vec<ItemKey>)> {
        let mut turn = self.turns.empty_turn(party);
        timeout(rules.config.limits.line_wait, turn.wait_for(Scope::Recount, true)).await.ok()?.ok()?;
        let mut items: Vec<_> =
            self.ledger.read(|book| party.holds(book).iter().map(|(_, held)| held.item.clone()).collect());
        items.retain(|item| {
            let mut locks = turn.locks(Scope::Hold(item.clone())).into_iter();
            locks.all(|lock| lock.try_write_owned().map(|guard| turn.sole.push(guard)).is_ok())
        });
        Some((turn, items))
    }
}

impl Turns {
    fn empty_turn(&self, party: &Party) -> Turn {
        let (keys, shared, sole, lease) = Default::default();
        Turn { table: self.0.clone(), names: party.names(), keys, shared, sole, lease }
    }
}

impl Turn {
    /// False if other gates could still change the cart.
    pub fn is_leased(&self) -> bool {
        self.lease.is_some() || self.names.is_empty()
    }

    /// A guest with no session yet has no cart that another request could read.
    pub fn is_anyones(&self) -> bool {
        !self.names.is_empty()
    }

    async fn wait_for(&mut self, scope: Scope, is_sole: bool) -> Result<(), Code> {
        for lock in self.locks(scope) {
            if Arc::strong_count(&lock) > MAX_AT_ONCE {
                return Err(Code::Overloaded);
            }
            match is_sole {
                true => self.sole.push(lock.write_owned().await),
                false => self.shared.push(lock.read_owned().await),
            }
        }
        Ok(())
    }

    /// In order of name, so that two requests never wait on each other.
    fn locks(&mut self, scope: Scope) -> Vec<Arc<RwLock<()>>> {
        let keys = self.names.iter().map(|name| (name.clone(), scope.clone()));
        self.keys.extend(keys.clone());
        keys.map(|key| self.table.entry(key).or_default().clone()).collect()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.shared.clear();
        self.sole.clear();
        for key in &self.keys {
            self.table.remove_if(key, |_, lock| Arc::strong_count(lock) == 1);
        }
    }
}
