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

type Table = DashMap<CompactString, Arc<RwLock<()>>>;

/// Has an entry only while one of the visitor's requests is under way.
#[derive(Default)]
pub struct Turns(Arc<Table>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Browse,
    /// Also takes the lease, which the buyer's checkout on another gate needs.
    ChangeCart,
    Checkout,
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
            // In order of name, so that two requests never wait on each other.
            for name in &turn.names {
                let lock = turn.table.entry(name.clone()).or_default().clone();
                if Arc::strong_count(&lock) > MAX_AT_ONCE {
                    return Err(Code::Overloaded);
                }
                match purpose {
                    Purpose::Checkout => turn.sole.push(lock.write_owned().await),
                    _ => turn.shared.push(lock.read_owned().await),
                }
            }
            if purpose != Purpose::Browse {
                let longest = (limits.line_wait + upstream.queue_wait + upstream.timeout) * 2 + upstream.linger;
                turn.lease = self.ledger.lease(turn.names.clone(), longest).await;
            }
            Ok(())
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
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.shared.clear();
        self.sole.clear();
        for name in &self.names {
            self.table.remove_if(name, |_, lock| Arc::strong_count(lock) == 1);
        }
    }
}
