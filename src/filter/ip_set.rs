//! Sets of addresses as sorted ranges: eight bytes for each IPv4 entry, and a binary search to look one up.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

/// An address, a network or a span, ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IpRange {
    V4(u32, u32),
    V6(u128, u128),
}

impl FromStr for IpRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ends = if let Some((first, last)) = text.split_once('-') {
            first.trim().parse().ok().zip(last.trim().parse().ok())
        } else if text.contains('/') {
            text.parse().ok().map(|network: IpNet| (network.network(), network.broadcast()))
        } else {
            text.parse().ok().map(|address: IpAddr| (address, address))
        };
        // An IPv4 range in IPv6 clothes must match IPv4 clients.
        let ends = ends.map(|(first, last)| match (first.to_canonical(), last.to_canonical()) {
            both @ (IpAddr::V4(_), IpAddr::V4(_)) => both,
            _ => (first, last),
        });
        match ends {
            Some((IpAddr::V4(first), IpAddr::V4(last))) if first <= last => Ok(Self::V4(first.into(), last.into())),
            Some((IpAddr::V6(first), IpAddr::V6(last))) if first <= last => Ok(Self::V6(first.into(), last.into())),
            _ => Err(format!("`{text}` is not an address, a network like 203.0.113.0/24, or a range first-last")),
        }
    }
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct IpSet {
    v4: Vec<(u32, u32)>,
    v6: Vec<(u128, u128)>,
}

impl IpSet {
    pub fn contains(&self, address: IpAddr) -> bool {
        match address.to_canonical() {
            IpAddr::V4(address) => within(&self.v4, address.into()),
            IpAddr::V6(address) => within(&self.v6, address.into()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.v4.is_empty() && self.v6.is_empty()
    }

    pub fn union(mut self, other: Self) -> Self {
        self.v4.extend(other.v4);
        self.v6.extend(other.v6);
        Unsorted(self).into_set()
    }
}

/// A set that is still being read. It takes no more room than the finished one.
#[derive(Default)]
pub(super) struct Unsorted(IpSet);

impl Unsorted {
    pub fn len(&self) -> usize {
        self.0.v4.len() + self.0.v6.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, range: IpRange) {
        match range {
            IpRange::V4(first, last) => self.0.v4.push((first, last)),
            IpRange::V6(first, last) => self.0.v6.push((first, last)),
        }
    }

    pub fn into_set(mut self) -> IpSet {
        merge(&mut self.0.v4);
        merge(&mut self.0.v6);
        self.0
    }
}

impl FromIterator<IpRange> for IpSet {
    fn from_iter<I: IntoIterator<Item = IpRange>>(ranges: I) -> Self {
        let mut unsorted = Unsorted::default();
        ranges.into_iter().for_each(|range| unsorted.push(range));
        unsorted.into_set()
    }
}

fn within<T: Ord + Copy>(ranges: &[(T, T)], address: T) -> bool {
    ranges.get(ranges.partition_point(|&(_, last)| last < address)).is_some_and(|&(first, _)| first <= address)
}

fn merge<T: Ord + Copy>(ranges: &mut Vec<(T, T)>) {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    ranges.shrink_to_fit();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_networks_ranges_and_both_families() {
        let entries = ["10.0.0.0/8", "10.1.0.0/16", "192.0.2.5-192.0.2.9", "2001:db8::/32", "::ffff:198.51.100.7"];
        let set: IpSet = entries.iter().map(|text| text.parse().unwrap()).collect();
        for inside in ["10.255.0.1", "::ffff:10.0.0.1", "192.0.2.9", "2001:db8:5::1", "198.51.100.7"] {
            assert!(set.contains(inside.parse().unwrap()), "{inside}");
        }
        for outside in ["11.0.0.0", "9.255.255.255", "192.0.2.4", "2001:db9::", "::a00:1"] {
            assert!(!set.contains(outside.parse().unwrap()), "{outside}");
        }
    }
}
