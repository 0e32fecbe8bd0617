//! How many of a queue's entrants the units could serve.

use foldhash::HashSet;

use super::Lobby;
use super::index::Index;
use crate::config::Sale;
use crate::gate::Rules;
use crate::sale::queue::Lane;
use crate::sale::{Book, Millis, millis};

/// In buyers.
pub struct Supply {
    available: u32,
    pub unsold: u32,
    /// Those who have their turn now, and those of them who have yet to use it.
    pub turns: u32,
    promised: u32,
    /// Someone has reserved since the first of those turns began.
    pub has_takers: bool,
}

impl Supply {
    pub fn unpromised(&self, overbooked: u32) -> u32 {
        self.available.saturating_add(overbooked).saturating_sub(self.promised)
    }
}

/// Each might take all that they may.
pub fn buyers_served(sale: &Sale, units: u64) -> u32 {
    units.div_ceil(sale.max_per_buyer.unwrap_or(1).into()).try_into().unwrap_or(u32::MAX)
}

impl Lobby {
    pub(super) fn supply(&self, book: &Book, rules: &Rules, sale: &Sale, index: &Index, now: Millis) -> Supply {
        let (mut available, mut unsold) = (0, 0);
        for counts in rules.listings_of(&sale.name).iter().map(|listing| book.counts(&listing.line.item)) {
            available += counts.available().unsigned_abs();
            unsold += (counts.available() + counts.held()).unsigned_abs();
        }
        let mut turns: Vec<_> = index.admissions.iter().flat_map(|admissions| admissions.turns(now)).collect();
        turns.sort_unstable_by_key(|turn| (turn.lane as u8, turn.ranks.start));
        let controls = self.gate.controls.load();
        // Someone who has reserved has had what their turn promised, even if the shop then refused them.
        let since = turns.iter().map(|turn| turn.until - millis(sale.lobby.pass_ttl)).min().unwrap_or(now);
        let buyers: HashSet<&str> = book
            .reservations_since(since)
            .filter(|held| held.item.sale == sale.name)
            .map(|held| held.buyer.as_str())
            .collect();
        // This runs under the ledger's lock, for thousands of buyers and of turns.
        let has_turn = |&(lane, rank): &(Lane, u32)| {
            let at = turns.partition_point(|turn| (turn.lane as u8, turn.ranks.end) <= (lane as u8, rank));
            turns.get(at).is_some_and(|turn| turn.lane == lane && turn.ranks.contains(&rank))
        };
        let place = |buyer| index.place(&controls.secrets_of(&sale.name)?.entrant(buyer));
        let has_takers = !buyers.is_empty();
        let served = buyers.into_iter().filter_map(place).chain(index.vacated()).filter(has_turn).count();
        let turns = turns.iter().map(|turn| turn.ranks.len() as u32).sum::<u32>();
        Supply {
            available: buyers_served(sale, available),
            turns,
            promised: turns.saturating_sub(served as u32),
            has_takers,
            unsold: buyers_served(sale, unsold),
        }
    }
}
