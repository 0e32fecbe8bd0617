//! The ring of Nginx's `hash ... consistent`, point for point, so that both send a buyer to the same server.

use smallvec::SmallVec;

use crate::config::{Address, Server};

const POINTS_PER_WEIGHT: u32 = 160;

pub struct Ring {
    /// Each point's place, and its server's index.
    points: Vec<(u32, usize)>,
    servers: usize,
}

impl Ring {
    pub fn new(servers: &[Server]) -> Self {
        let mut points = Vec::new();
        for (index, server) in servers.iter().enumerate() {
            let (host, port) = match &server.address {
                Address::Tcp(address) => {
                    address.rsplit_once(':').map_or((&[][..], ""), |(host, port)| (host.as_bytes(), port))
                }
                Address::Unix(path) => (path.as_os_str().as_encoded_bytes(), ""),
            };
            let mut previous = 0u32;
            for _ in 0..server.weight * POINTS_PER_WEIGHT {
                previous = crc32fast::hash(&[host, b"\0", port.as_bytes(), &previous.to_le_bytes()].concat());
                points.push((previous, index));
            }
        }
        points.sort_unstable();
        points.dedup_by_key(|(place, _)| *place);
        Self { points, servers: servers.len() }
    }

    /// Each server once, in the order in which the key meets them. A visitor with no key starts anywhere.
    pub fn servers_for(&self, key: Option<&[u8]>) -> impl Iterator<Item = usize> + use<'_> {
        let start = match key {
            Some(key) if !key.is_empty() => {
                let place = crc32fast::hash(key);
                self.points.partition_point(|(point, _)| *point < place)
            }
            _ => fastrand::usize(..self.points.len().max(1)),
        };
        let (before, after) = self.points.split_at(start);
        let mut met = SmallVec::<[usize; 4]>::new();
        let is_new = move |server: &usize| {
            let is_new = !met.contains(server);
            met.extend(is_new.then_some(*server));
            is_new
        };
        after.iter().chain(before).map(|(_, server)| *server).filter(is_new).take(self.servers)
    }
}
