//! One gate with both doors open, and an operator who starts sale after sale. The ledger grows with sales by design,
//! so each is archived when it is over.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::carts::{ORDERS_QUERY, cart_shop, mixed_sale};
use crate::harness::*;
use crate::records::reading;

/// Never has any stock.
pub const GONE: u32 = 1001;
/// So that anything kept for each item shows.
const ITEMS_A_SALE: u32 = 200;

/// The tables that grow up to a cap get a small one, which they reach during the warm-up.
const SETTINGS: &str = "
    threads = 2
    listen_fastcgi = 'unix:fcgi.sock'
    limits = { per_buyer = '1/2s burst 3', per_ip = '10/s burst 20', max_keys = 1024, cache_size = '512KiB' }
    records = { every = '2s', absent_after = '5s' }

    [[route]]
    action = 'cache'
    path = '/page.php'
    params = { cached = '*' }
    ttl = '1s'

    [[route]]
    action = 'callback'
    path = '/me.php'";

pub struct Site {
    /// Nginx before each door.
    pub fronts: [Nginx; 2],
    pub gate: Gate,
    pub shop: Shop,
    config: Config,
    round: AtomicU32,
}

/// A race and a queue, which begin and end together.
pub struct Round(u32);

impl Site {
    pub fn start(store: &str) -> Self {
        let shop = cart_shop();
        shop.sql("ALTER TABLE orders ADD KEY (created)");
        let config = mixed_sale(&shop, 0, "order_id = { json = 'order' }");
        let config = config.with(&reading(&shop, ORDERS_QUERY)).with(SETTINGS).with(store);
        let gate = Gate::start(config.clone().with(&Round(1).sales()));
        wait_until("the ledger", || gate.status()["ledger"]["state"] == "selling");
        let fastcgi = Endpoint::Unix(gate.path("fcgi.sock"));
        let fronts = [Nginx::before(&gate), Nginx::passing_fastcgi(&fastcgi, &shop, true)];
        Self { fronts, gate, shop, config, round: 1.into() }
    }

    pub fn round(&self) -> u32 {
        self.round.load(Ordering::Relaxed)
    }

    pub fn on_sale(&self) -> Round {
        Round(self.round())
    }

    pub fn scrape(&self) {
        for path in ["/metrics", "/readyz", "/api/sales?limit=20", "/api/live?after=9999999999", "/api/doubts"] {
            self.gate.api(get(path)).assert_ok();
        }
    }

    /// The round before this one has had its time to settle, and leaves the config and then the ledger.
    pub fn begin_next_round(&self) {
        let now = self.round();
        let retired = if now > 1 { Round(now - 1).names().to_vec() } else { Vec::new() };
        let config = self.config.clone().with(&format!("retired_sales = {retired:?}"));
        self.gate.configure(config.with(&Round(now).sales()).with(&Round(now + 1).sales()));
        self.gate.api(post("/api/reload")).assert_ok();
        self.round.store(now + 1, Ordering::Relaxed);
        for sale in retired {
            wait_to_pass(|| self.archive(&sale));
        }
    }

    /// Every doubt here is an order that the shop wrote before it answered 500.
    fn archive(&self, sale: &str) -> Result<(), String> {
        for doubt in self.gate.api(get(format!("/api/doubts?sale={sale}"))).json()["reservations"].as_array().unwrap() {
            let resolve = post(format!("/api/reservations/{}/resolve", doubt["id"].as_str().unwrap()));
            self.gate.api(resolve.json(r#"{"as": "sold"}"#)).assert_ok();
        }
        let reply = self.gate.api(post(format!("/api/sales/{sale}/archive")));
        (reply.status == 200).then_some(()).ok_or_else(|| reply.text())
    }
}

impl Round {
    pub fn item(&self, dice: &mut fastrand::Rng) -> u32 {
        self.queued_item() + dice.u32(1..=ITEMS_A_SALE)
    }

    pub fn queued_item(&self) -> u32 {
        10_000 * self.0
    }

    pub fn queue(&self) -> String {
        format!("queue{}", self.0)
    }

    fn names(&self) -> [String; 2] {
        [format!("race{}", self.0), self.queue()]
    }

    fn sales(&self) -> String {
        let ([race, queue], queued) = (self.names(), self.queued_item());
        let stock: Vec<_> = (1..=ITEMS_A_SALE).map(|at| format!("{} = 3", queued + at)).collect();
        format!(
            "[[sale]]\nname = '{race}'\nhold = '1s'\nstock = {{ {} }}
            [[sale]]\nname = '{queue}'\nadmission = 'queue'\npass_ttl = '2s'\nstock = {{ {queued} = 5 }}",
            stock.join(", ")
        )
    }
}
