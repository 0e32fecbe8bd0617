//! The shop's own orders settle what traffic cannot.

mod query;
mod reports;
mod unpaid;

use crate::harness::*;

const QUERY: &str = "SELECT id AS order_id, buyer, item, quantity, status, created FROM orders
    WHERE created >= ${since} AND item IN (${items})";

/// Config that reads the records several times a second.
pub fn reading(shop: &Shop, query: &str) -> String {
    let statuses = "sold = 'paid'\nunpaid = 'pending'\ncancelled = 'cancelled'\nignored = 'draft'";
    format!("[records]\ndatabase = '{}'\nquery = '''{query}'''\nevery = '100ms'\n{statuses}", shop.database_url())
}

/// Its orders start as `pending`.
fn shop() -> Shop {
    let shop = Shop::start();
    shop.sql("ALTER TABLE orders ADD status VARCHAR(20) DEFAULT 'pending', ADD created INT DEFAULT UNIX_TIMESTAMP()");
    shop
}

fn config(shop: &Shop, stock: u64) -> Config {
    Config::sale(shop, stock).with(&reading(shop, QUERY))
}

fn start(stock: u64, changes: &str) -> (Shop, Gate) {
    let shop = shop();
    let gate = Gate::start(config(&shop, stock).with(changes));
    (shop, gate)
}

/// Returns once a whole reading has begun and ended.
fn wait_for_a_reading(gate: &Gate) {
    for _ in 0..2 {
        let read_at = || gate.status()["records"]["read_at"].clone();
        let before = read_at();
        wait_until("a reading of the records", || read_at() != before);
    }
}

fn expect_alarm(gate: &Gate, code: &str) -> String {
    wait_for(code, || {
        let status = gate.status();
        Some(status["alarms"].as_array()?.iter().find(|alarm| alarm["code"] == code)?["message"].to_string())
    })
}
