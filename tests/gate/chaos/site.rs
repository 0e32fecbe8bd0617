//! The servers of one sale: Nginx, the gates, Redis and the shop, with relays where a network can fail.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use parking_lot::Mutex;

use super::plan::{ITEMS, Plan};
use crate::carts::{ORDERS_QUERY, cart_shop, mixed_sale};
use crate::harness::*;
use crate::records::reading;

/// Short, so that a sale of seconds meets every timeout.
const HASTE: &str = "
    threads = 2
    upstream = { max_in_flight = 5, timeout = '700ms', linger = '700ms', queue_wait = '1s' }
    limits = { line_wait = '1500ms', doubt_pause = '300ms' }
    sale.hold = '1s'";
/// `absent_after` must exceed the shop's longest stall and a pause of PHP-FPM together, on a busy machine.
const RECORDS: &str = "records = { every = '400ms', absent_after = '6s' }";

pub struct Site<'a> {
    pub plan: &'a Plan,
    pub door: Endpoint,
    pub nginx: Mutex<Nginx>,
    pub gates: Vec<Mutex<Gate>>,
    pub redis_links: Vec<Mutex<Relay>>,
    pub redis: Option<Mutex<Redis>>,
    pub php_link: Mutex<Relay>,
    pub shop: Mutex<Shop>,
    /// Each gate's, less the records.
    configs: Vec<Config>,
}

impl<'a> Site<'a> {
    pub fn start(plan: &'a Plan) -> Self {
        let (shop, redis) = (cart_shop(), plan.has_redis.then(Redis::start));
        let php_link = Relay::to(shop.port());
        let redis_links: Vec<_> =
            redis.iter().flat_map(|redis| (0..plan.gates).map(|_| Relay::to(&redis.port))).collect();
        let configs: Vec<_> = (0..plan.gates).map(|at| config(plan, &shop, &php_link, redis_links.get(at))).collect();
        let gates: Vec<_> = configs.iter().map(Gate::stopped).collect();
        let nginx = nginx_before(&gates, plan, &shop);
        let site = Self {
            plan,
            door: nginx.endpoint(),
            nginx: nginx.into(),
            gates: gates.into_iter().map(Mutex::new).collect(),
            redis_links: redis_links.into_iter().map(Mutex::new).collect(),
            redis: redis.map(Mutex::new),
            php_link: php_link.into(),
            shop: shop.into(),
            configs,
        };
        site.publish_records();
        if plan.reads_records_throughout {
            site.configure_records("");
        }
        thread::scope(|scope| site.gates.iter().for_each(|gate| drop(scope.spawn(|| gate.lock().resume()))));
        site.wait_until_selling();
        site
    }

    /// The gates read a view, which can go missing while the shop goes on writing.
    pub fn publish_records(&self) {
        self.shop.lock().sql("CREATE OR REPLACE SQL SECURITY INVOKER VIEW records AS SELECT * FROM orders");
    }

    /// Takes effect at each gate's next start or reload.
    pub fn configure_records(&self, changes: &str) {
        let records = reading(&self.shop.lock(), &ORDERS_QUERY.replace("FROM orders", "FROM records"));
        for (gate, config) in self.gates.iter().zip(&self.configs) {
            gate.lock().configure(config.clone().with(&records).with(RECORDS).with(changes));
        }
    }

    /// A gate can wait only for gates that it has heard of, so each must also know all the others.
    pub fn wait_until_selling(&self) {
        let roster = if self.plan.has_redis { self.plan.gates } else { 0 };
        self.wait_for_each_gate(|gate| {
            let ledger = &gate.status()["ledger"];
            let is_ready = ledger["state"] == "selling" && ledger["gates"].as_array().unwrap().len() == roster;
            is_ready.then_some(()).ok_or_else(|| format!("a gate does not sell: {ledger}"))
        });
    }

    #[track_caller]
    pub fn wait_for_each_gate(&self, check: impl Fn(&Gate) -> Result<(), String>) {
        wait_to_pass(|| self.gates.iter().try_for_each(|gate| check(&gate.lock())));
    }

    /// Copies every server's folder to where it outlives the test.
    pub fn keep_logs(&self, story: &str) -> PathBuf {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("chaos-{}", self.plan.seed));
        let _ = fs::remove_dir_all(&kept);
        fs::create_dir_all(&kept).unwrap();
        let copy = |folder: PathBuf, name: &str| run(Command::new("cp").arg("-R").arg(folder).arg(kept.join(name)));
        for (index, gate) in self.gates.iter().enumerate() {
            copy(gate.lock().path(""), &format!("gate{index}"));
        }
        if let Some(redis) = &self.redis {
            copy(redis.lock().path(""), "redis");
        }
        copy(self.nginx.lock().path(""), "nginx");
        copy(self.shop.lock().path(""), "shop");
        let orders: String =
            self.shop.lock().sql("SELECT * FROM orders").iter().map(|row| row.join("\t") + "\n").collect();
        fs::write(kept.join("orders.tsv"), orders).unwrap();
        fs::write(kept.join("story.txt"), story).unwrap();
        kept
    }
}

fn config(plan: &Plan, shop: &Shop, php_link: &Relay, redis_link: Option<&Relay>) -> Config {
    let mut lines = vec![
        format!("upstream.servers = ['fastcgi://{}']", php_link.port),
        format!("sale.max_per_buyer = {}", plan.max_per_buyer),
    ];
    lines.extend(ITEMS.iter().zip(plan.stock).map(|(item, units)| format!("sale.stock.{item} = {units}")));
    lines.extend(redis_link.map(|link| format!("redis = 'redis://{}'", link.port)));
    lines.extend(plan.is_by_fastcgi.then(|| "listen_fastcgi = 'unix:fcgi.sock'".into()));
    let order_id = if plan.reads_ids_of_direct_orders { "order_id = { json = 'order' }" } else { "" };
    mixed_sale(shop, 0, order_id).with(HASTE).with(&lines.join("\n"))
}

fn nginx_before(gates: &[Gate], plan: &Plan, shop: &Shop) -> Nginx {
    if plan.is_by_fastcgi {
        return Nginx::passing_fastcgi(&Endpoint::Unix(gates[0].path("fcgi.sock")), shop, true);
    }
    // By default Nginx shuns a gate that failed for ten seconds, which is longer than the sale.
    let forgive = |text: String, gate: &Gate| {
        let server = format!("server {}", gate.endpoint());
        text.replace(&server, &format!("{server} max_fails=0"))
    };
    Nginx::before_edited(&gates.iter().collect::<Vec<_>>(), "", |text| gates.iter().fold(text, forgive))
}
