//! Who a request comes from, and whether they are wanted. No I/O.

mod agents;
mod client;
mod ip_list;
mod ip_set;

pub use agents::{Agents, DEFAULT_AGENTS};
pub use client::{FORWARDED_FOR, client_address, network_of};
pub use ip_list::parse_ip_list;
pub use ip_set::{IpRange, IpSet};
