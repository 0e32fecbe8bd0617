//! All that a seed decides before the sale begins.

use std::time::Duration;

use fastrand::Rng;

use super::faults::{Blow, Fault, GateFault, LinkFault, RedisFault, ServerFault};

pub const ITEMS: [u32; 2] = [1001, 1002];
/// Shoppers arrive, and faults begin, within this time.
pub const STORM: Duration = Duration::from_secs(6);
const SHOPPERS_AT_ONCE: usize = 6;
/// Beyond a forward's deadline and `absent_after` together, so that other gates give up on the sleeper's purchases.
const LONG_SLEEP: Duration = Duration::from_secs(14);

#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub gates: usize,
    pub has_redis: bool,
    pub is_by_fastcgi: bool,
    /// Otherwise the records are read only at the end, and cannot make up for a sale that the ledger lost.
    pub reads_records_throughout: bool,
    pub reads_ids_of_direct_orders: bool,
    pub stock: [u64; 2],
    pub max_per_buyer: u64,
    pub blows: Vec<Blow>,
    /// A seed for each stream of shoppers.
    pub shoppers: Vec<u64>,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let (gates, has_redis) = [(1, false), (3, true), (2, true), (1, true)][(seed % 4) as usize];
        let mut plan = Self {
            seed,
            gates,
            has_redis,
            is_by_fastcgi: gates == 1 && dice.bool(),
            reads_records_throughout: dice.bool(),
            reads_ids_of_direct_orders: dice.bool(),
            // One item tends to last through the faults, and the other to run out among them.
            stock: [dice.u64(15..70), dice.u64(2..15)],
            max_per_buyer: dice.u64(1..=3),
            blows: Vec::new(),
            shoppers: (0..SHOPPERS_AT_ONCE).map(|_| dice.u64(..)).collect(),
        };
        let mut at = 0;
        for _ in 0..dice.usize(4..=9) {
            // Faults come in bursts, so that one strikes during the recovery from another.
            at = if dice.u8(..3) == 0 { at + dice.u64(..400) } else { dice.u64(..STORM.as_millis() as u64) };
            let blow = plan.draw_blow(&mut dice, Duration::from_millis(at).min(STORM));
            plan.blows.push(blow);
        }
        plan
    }

    fn draw_blow(&self, dice: &mut Rng, at: Duration) -> Blow {
        let gate = dice.usize(..self.gates);
        let fault = match dice.u8(..if self.has_redis { 20 } else { 12 }) {
            0 if self.gates > 1 && dice.u8(..3) == 0 => {
                return Blow { at, lasts: LONG_SLEEP, fault: Fault::Gate(gate, GateFault::PausedPastItsDeadlines) };
            }
            0..7 => Fault::Gate(gate, dice.choice(GateFault::BRIEF).unwrap()),
            7..9 => Fault::Php(dice.choice(ServerFault::ALL).unwrap()),
            9 => Fault::Nginx(dice.choice(ServerFault::ALL).unwrap()),
            10 if self.reads_records_throughout => Fault::RecordsUnreadable,
            10..12 => Fault::PhpCutOff,
            12..17 => Fault::Redis(dice.choice(RedisFault::ALL).unwrap()),
            _ => Fault::RedisLink(gate, dice.choice(LinkFault::ALL).unwrap()),
        };
        Blow { at, lasts: Duration::from_millis(dice.u64(20..1500)), fault }
    }
}
