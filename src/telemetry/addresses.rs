//! The heaviest addresses, in fixed memory. Each thread keeps a small table in which a newcomer wears down the holder
//! of its place, the more slowly the heavier the holder is.

use std::hash::BuildHasher;
use std::net::IpAddr;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::requests::{SHARDS, this_threads_shard};

const PLACES: usize = 256;

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Vec<(IpAddr, u32)>>);

pub struct HeavyAddresses {
    shards: Box<[Shard]>,
    hasher: RandomState,
}

impl Default for HeavyAddresses {
    fn default() -> Self {
        Self { shards: (0..SHARDS).map(|_| Shard::default()).collect(), hasher: RandomState::default() }
    }
}

impl HeavyAddresses {
    pub fn count(&self, address: IpAddr) {
        let mut table = self.shards[this_threads_shard()].0.lock();
        table.resize(PLACES, (address, 0));
        let (holder, count) = &mut table[self.hasher.hash_one(address) as usize % PLACES];
        if *holder == address {
            *count = count.saturating_add(1);
        } else if *count <= 1 {
            (*holder, *count) = (address, 1);
        } else if fastrand::u32(..*count) == 0 {
            *count -= 1;
        }
    }

    pub fn heaviest(&self, most: usize) -> Vec<(IpAddr, u64)> {
        let mut totals: HashMap<IpAddr, u64> = HashMap::default();
        for shard in &self.shards {
            for &(address, count) in shard.0.lock().iter().filter(|(_, count)| *count > 0) {
                *totals.entry(address).or_default() += u64::from(count);
            }
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable_by_key(|&(address, count)| (std::cmp::Reverse(count), address));
        totals.truncate(most);
        totals
    }

    pub(super) fn halve(&self) {
        self.shards.iter().for_each(|shard| shard.0.lock().iter_mut().for_each(|(_, count)| *count /= 2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_heavy_address_stands_out_of_a_crowd() {
        let addresses = HeavyAddresses::default();
        let heavy = IpAddr::from([203, 0, 113, 9]);
        for visitor in 0..200_000u32 {
            addresses.count(if visitor % 50 == 0 { heavy } else { visitor.to_be_bytes().into() });
        }
        let (address, count) = addresses.heaviest(1)[0];
        assert!(address == heavy && (3900..=4000).contains(&count), "{address} {count}");
    }
}
