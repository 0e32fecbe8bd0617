//! Gates that share one sale, and the steps that every failure test takes with them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;

pub const STOCK: u64 = 30;
pub const LEDGER_KEY: &str = "stockgate:{shop}:ledger";
const LONGEST_RECOVERY: Duration = Duration::from_secs(10);

pub struct Fleet {
    pub gates: Vec<Gate>,
    pub shop: Shop,
}

/// With a long timeout, so that a busy machine is not taken for a stalled Redis.
pub fn shared_sale(shop: &Shop, stock: u64, url: &str) -> Config {
    Config::sale(shop, stock).with(&format!("redis = '{url}'\nredis_timeout = '10s'\nthreads = 1"))
}

pub fn relayed(relay: &Relay) -> String {
    format!("redis://{}", relay.port)
}

pub fn new_buyer() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("buyer{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A field of the `ledger` part of the gate's status.
pub fn ledger_says(gate: &Gate, field: &str) -> String {
    gate.status()["ledger"][field].as_str().unwrap_or_default().into()
}

#[track_caller]
pub fn wait_for_state(gate: &Gate, state: &str) {
    wait_until(&format!("a ledger that is {state}"), || ledger_says(gate, "state") == state);
}

/// The fields of the ledger whose names start so.
pub fn fields(redis: &Redis, start: &str) -> BTreeMap<String, String> {
    let all: BTreeMap<String, String> = redis.query(&format!("HGETALL {LEDGER_KEY}"));
    all.into_iter().filter_map(|(name, value)| Some((name.strip_prefix(start)?.into(), value))).collect()
}

/// Sells to new buyers, who click again while the store is unavailable.
#[track_caller]
pub fn sell(gate: &Gate, units: u64) {
    for _ in 0..units {
        let answered = || Some(gate.send(buy(new_buyer()))).filter(|reply| reply.outcome() != "store_unavailable");
        wait_for("the store", answered).assert_sold();
    }
}

impl Fleet {
    pub fn of_three(redis: &Redis) -> Self {
        Self::at(&[redis.url(), redis.url(), redis.url()])
    }

    /// One gate for each address.
    pub fn at(urls: &[String]) -> Self {
        Self::start(urls.len(), |shop, index| shared_sale(shop, STOCK, &urls[index]))
    }

    pub fn start(gates: usize, config: impl Fn(&Shop, usize) -> Config) -> Self {
        let shop = Shop::start();
        let mut gates: Vec<_> = (0..gates).map(|index| Gate::stopped(config(&shop, index))).collect();
        thread::scope(|scope| gates.iter_mut().for_each(|gate| drop(scope.spawn(|| gate.resume()))));
        gates.iter().for_each(|gate| wait_for_state(gate, "selling"));
        Self { gates, shop }
    }

    /// Lets the fault strike when each gate has sold two units and has a third at the shop.
    pub fn in_mid_sale(&self, fault: impl FnOnce()) {
        self.gates.iter().for_each(|gate| sell(gate, 2));
        let (hold, earlier) = (self.shop.hold("php"), self.shop.requests().len());
        let clicks: Vec<_> = self.gates.iter().map(|gate| gate.begin(buy_with(new_buyer(), "stall=php"))).collect();
        self.shop.wait_for_requests(earlier + clicks.len());
        fault();
        hold.release();
        for mut click in clicks {
            click.reply().assert_sold();
        }
    }

    /// Call it as soon as Redis is back. Every gate must sell again in time, and the shop must end with exactly
    /// `STOCK` orders.
    #[track_caller]
    pub fn expect_recovery(&self) {
        let back = Instant::now();
        self.gates.iter().for_each(|gate| sell(gate, 1));
        assert!(back.elapsed() < LONGEST_RECOVERY, "selling resumed after {:?}", back.elapsed());
        println!("selling resumed after {:?}", back.elapsed());
        self.expect_exact_sellout(STOCK);
    }

    #[track_caller]
    pub fn expect_exact_sellout(&self, stock: u64) {
        wait_until("every gate to be sold out", || {
            let crowd = Crowd { requests: 12, connections: 4 };
            let is_sold_out = |gate: &&Gate| crowd.send(*gate, |_| buy(new_buyer())).count("sold_out") == 12;
            self.gates.iter().filter(is_sold_out).count() == self.gates.len()
        });
        assert_eq!((self.shop.orders().len() as u64, self.shop.distinct_buyers() as u64), (stock, stock));
        self.gates.iter().for_each(|gate| gate.expect_counts("1001", Counts::available(0).sold(stock)));
    }
}
