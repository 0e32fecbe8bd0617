//! One visitor's requests run side by side, except for a checkout: it waits for their earlier ones, and nothing else
//! of theirs passes until it is over. So the cart that the gate read is the cart that the shop orders.

use std::sync::Arc;

use compact_str::CompactString;
use dashmap::DashMap;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio::time::timeout;

use super::{Gate, Rules};
use crate::config::Code;
use crate::sale::Party;
use crate::store::Leased;

/// Requests of one visitor, waiting or under way.
const MAX_AT_ONCE: usize = 256;

type Table = DashMap<(Scope, CompactString), Arc<RwLock<()>>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    /// A checkout has it alone.
    Site,
    /// Adds share it and a recount has it alone, so that a recount frees no hold that its listing is too old to show.
    Holds,
}

/// Has an entry only while one of the visitor's requests is under way.
#[derive(Default)]
pub struct Turns(Arc<Table>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Browse,
    /// This and the next two also take the lease, which the buyer's checkout on another gate needs.
    Edit,
    Add,
    Checkout,
    /// The look into the cart after an edit, within that edit's turn.
    Recount,
}

pub struct Turn {
    table: Arc<Table>,
    names: Vec<CompactString>,
    shared: Vec<OwnedRwLockReadGuard<()>>,
    sole: Vec<OwnedRwLockWriteGuard<()>>,
    lease: Option<Leased>,
}

impl Gate {
    pub(super) async fn take_turn(&self, rules: &Rules, party: &Party, purpose: Purpose) -> Result<Turn, Code> {
        let (limits, upstream) = (&rules.config.limits, &rules.config.upstream);
        let (shared, sole, lease) = Default::default();
        let mut turn = Turn { table: self.turns.0.clone(), names: party.names(), shared, sole, lease };
        let take = async {
            // The site, the lease and the holds, always in that order, so that two requests never wait on each other.
            if purpose != Purpose::Recount {
                turn.lock(Scope::Site, purpose == Purpose::Checkout).await?;
            }
            if matches!(purpose, Purpose::Edit | Purpose::Add | Purpose::Checkout) {
                let longest = (limits.line_wait + upstream.queue_wait + upstream.timeout) * 2 + upstream.linger;
                turn.lease = self.ledger.lease(turn.names.clone(), longest).await;
            }
            if matches!(purpose, Purpose::Add | Purpose::Recount) {
                turn.lock(Scope::Holds, purpose == Purpose::Recount).await?;
            }
            Ok::<_, Code>(())
        };
        timeout(limits.line_wait, take).await.map_err(|_| Code::Overloaded)??;
        Ok(turn)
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

    /// The names are in order, for the same reason.
    async fn lock(&mut self, scope: Scope, is_sole: bool) -> Result<(), Code> {
        for name in &self.names {
            let lock = self.table.entry((scope, name.clone())).or_default().clone();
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
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.shared.clear();
        self.sole.clear();
        for name in self.names.drain(..) {
            for scope in [Scope::Site, Scope::Holds] {
                self.table.remove_if(&(scope, name.clone()), |_, lock| Arc::strong_count(lock) == 1);
            }
        }
    }
}
