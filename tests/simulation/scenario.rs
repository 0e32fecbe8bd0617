//! What a seed's sale is like. Each seed turns on only some features and faults, which finds more than a steady mix.

use fastrand::Rng;
use stockgate::sale::{ItemKey, Millis};

pub const ITEMS: usize = 2;
/// Of each item.
pub type Units = [u32; ITEMS];

/// Buyers and faults come between these times.
pub const OPENS: Millis = 10_000;
pub const CALM: Millis = 200_000;
pub const TIMEOUT: Millis = 5_000;
pub const LINGER: Millis = 5_000;
pub const HOLD: Millis = 30_000;
/// The longest that the shop takes to write an order.
pub const LATEST_COMMIT: Millis = 25_000;
/// How far a gate's clock strays, either way.
pub const MAX_SKEW: Millis = 15_000;
/// The operator's part of the bargain: it outlasts the slowest order, by any two clocks.
pub const ABSENT_AFTER: Millis = LATEST_COMMIT + 2 * MAX_SKEW + 5_000;

/// A mistake in the driver, to show that the checks bite.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Planted {
    ReleaseOn500,
    ForwardBeforeCommit,
    IgnoreRollback,
    SkipBuyerLimit,
    ResendOnTimeout,
    NeverExpire,
}

#[derive(Debug)]
pub struct Scenario {
    pub items: [ItemKey; ITEMS],
    pub totals: Units,
    pub max_per_buyer: u32,
    pub per_address: Option<u32>,
    pub is_shared: bool,
    pub gates: usize,
    pub shoppers: usize,
    pub visits: usize,
    pub replies_name_orders: bool,
    pub records_name_buyers: bool,
    pub records_name_addresses: bool,
    // The rest are chances, in percent.
    pub carts: u32,
    pub guests: u32,
    pub shop_trouble: u32,
    pub slow_shop: u32,
    pub cancels: u32,
    pub side_door: u32,
    pub network_trouble: u32,
    pub crashes: u32,
    pub rollbacks: u32,
    pub clock_jumps: u32,
}

impl Scenario {
    pub fn new(rng: &mut Rng) -> Self {
        let is_shared = rng.u32(..4) > 0;
        let sometimes = |rng: &mut Rng, most| if rng.bool() { rng.u32(1..=most) } else { 0 };
        Self {
            items: ["1", "2"].map(|id| ItemKey { sale: "s".into(), id: id.into() }),
            totals: [rng.u32(1..=6), rng.u32(1..=3)],
            max_per_buyer: rng.u32(1..=3),
            per_address: rng.bool().then(|| rng.u32(1..=4)),
            is_shared,
            gates: if is_shared { rng.usize(1..=3) } else { 1 },
            shoppers: rng.usize(2..=8),
            visits: rng.usize(8..=30),
            replies_name_orders: rng.bool(),
            records_name_buyers: rng.u32(..4) > 0,
            records_name_addresses: rng.bool(),
            carts: [0, 50, 100][rng.usize(..3)],
            guests: sometimes(rng, 100),
            shop_trouble: rng.u32(..80),
            slow_shop: sometimes(rng, 60),
            cancels: sometimes(rng, 70),
            side_door: if rng.u32(..4) == 0 { 8 } else { 0 },
            network_trouble: sometimes(rng, 25),
            crashes: sometimes(rng, 50),
            rollbacks: sometimes(rng, 30),
            clock_jumps: sometimes(rng, 60),
        }
    }
}
