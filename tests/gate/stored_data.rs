//! A stored ledger opens whole or stops the gate. Starting empty would sell the stock again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::harness::*;

const LEDGER_KEY: &str = "stockgate:{shop}:ledger";

/// Harms the file of a gate that has sold its one unit.
#[track_caller]
fn assert_file_is_refused(harm: impl FnOnce(&Path), cause: &str) {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.stop();
    let ledger = gate.path("state/ledger.db");
    let backup = fs::read(&ledger).unwrap();

    harm(&ledger);

    // The first refusal must leave nothing that the second start takes for a new ledger.
    for _ in 0..2 {
        let complaint = gate.fail_to_start();
        assert!(complaint.contains("ledger.db") && complaint.contains(cause), "{complaint}");
    }
    fs::write(&ledger, backup).unwrap();
    gate.resume();
    gate.send(buy("bob")).assert_refused(409, "sold_out");
}

fn run_sql(ledger: &Path, sql: &str) {
    rusqlite::Connection::open(ledger).unwrap().execute_batch(sql).unwrap();
}

fn rewrite(ledger: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(ledger).unwrap();
    change(&mut bytes);
    fs::write(ledger, bytes).unwrap();
}

#[test]
fn after_a_stop_the_file_alone_has_every_sale() {
    let shop = Shop::start();
    let mut old = Gate::start(Config::sale(&shop, 1));
    old.send(buy("ann")).assert_sold();
    old.stop();

    let mut new = Gate::stopped(Config::sale(&shop, 1));
    fs::create_dir(new.path("state")).unwrap();
    fs::copy(old.path("state/ledger.db"), new.path("state/ledger.db")).unwrap();
    new.resume();

    new.send(buy("bob")).assert_refused(409, "sold_out");
}

#[test]
fn a_crashed_gates_file_is_refused_without_its_log() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.restart_with(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.kill();
    let (log, aside) = (gate.path("state/ledger.db-wal"), gate.path("log-aside"));

    fs::rename(&log, &aside).unwrap();

    for _ in 0..2 {
        let complaint = gate.fail_to_start();
        assert!(complaint.contains("ledger.db-wal, which is missing"), "{complaint}");
    }
    fs::rename(&aside, &log).unwrap();
    gate.resume();
    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn an_empty_log_is_the_operators_word_to_go_on_without_the_lost_one() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2));
    gate.send(buy("ann")).assert_sold();
    gate.restart_with(Config::sale(&shop, 2));
    gate.send(buy("bob")).assert_sold();
    gate.kill();

    gate.write("state/ledger.db-wal", "");
    gate.resume();

    gate.expect_counts("1001", Counts::available(1).sold(1));
}

#[test]
fn a_start_that_fails_after_a_crash_does_not_lose_the_log() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.kill();
    gate.configure(Config::sale(&shop, 1).with("listen_fastcgi = 'unix:/dev/null/fcgi.sock'"));
    assert!(gate.fail_to_start().contains("cannot listen"));

    gate.configure(Config::sale(&shop, 1));
    gate.resume();

    gate.send(buy("bob")).assert_refused(409, "sold_out");
}

#[test]
fn a_file_with_overwritten_pages_is_refused() {
    assert_file_is_refused(|ledger| rewrite(ledger, |bytes| bytes[4096..].fill(0)), "damaged");
}

#[test]
fn a_file_with_an_altered_record_is_refused() {
    let refill = r#"UPDATE records SET entry = replace(entry, '"total":1', '"total":9')"#;
    assert_file_is_refused(|ledger| run_sql(ledger, refill), "fails its checksum");
}

#[test]
fn a_truncated_file_is_refused() {
    assert_file_is_refused(|ledger| rewrite(ledger, |bytes| bytes.truncate(bytes.len() / 2)), "damaged");
}

#[test]
fn an_emptied_file_is_refused() {
    assert_file_is_refused(|ledger| rewrite(ledger, Vec::clear), "the file is empty");
}

#[test]
fn a_missing_file_is_not_made_anew() {
    assert_file_is_refused(|ledger| fs::remove_file(ledger).unwrap(), "is missing");
}

#[test]
fn a_newer_file_is_refused() {
    assert_file_is_refused(|ledger| run_sql(ledger, "PRAGMA user_version = 1000"), "Run a newer stockgate");
}

/// Harms a shared ledger whose one unit is sold, and starts a gate that has no copy of it.
#[track_caller]
fn assert_redis_is_refused(harm: &str, cause: &str) {
    let (redis, shop) = (Redis::start(), Shop::start());
    let config = || Config::sale(&shop, 1).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    let mut first = Gate::start(config());
    wait_until("a sale", || first.send(buy("ann")).outcome() != "store_unavailable");
    first.stop();
    redis.run(harm);
    let stored = || redis.query::<Vec<u8>>(&format!("DUMP {LEDGER_KEY}"));
    let before = stored();

    let complaint = Gate::stopped(config()).fail_to_start();

    assert!(complaint.contains(cause), "{complaint}");
    assert_eq!((stored(), shop.orders().len()), (before, 1));
}

#[test]
fn a_newer_ledger_in_redis_is_refused() {
    assert_redis_is_refused(&format!("HSET {LEDGER_KEY} format 1000"), "run a newer stockgate");
}

#[test]
fn a_damaged_record_in_redis_is_refused() {
    assert_redis_is_refused(&format!(r#"HSET {LEDGER_KEY} r:r0 {{"id":"r0","vers"#), "a record in Redis is damaged");
}

#[test]
fn a_record_of_an_unknown_kind_in_redis_is_refused() {
    let record = r#"{"id":"z0","version":1,"changed":0,"record":{"voucher":{}}}"#;
    assert_redis_is_refused(&format!("HSET {LEDGER_KEY} r:z0 {record}"), "written by a newer stockgate");
}

#[test]
fn a_key_of_another_type_in_redis_is_refused() {
    assert_redis_is_refused(&format!("SET {LEDGER_KEY} text"), "WRONGTYPE");
}

/// Each sample has a total raised from 1 to 4, a sale to ann, a doubt of bob's, a cancelled sale and a lapsed ban.
/// They stand for what users have stored, so they are never written again.
#[track_caller]
fn assert_sample_opens_whole(gate: &Gate, shop: &Shop) {
    gate.expect_counts("1001", Counts::available(2).sold(1).in_doubt(1));
    wait_until("the store", || gate.send(buy("cat")).outcome() != "store_unavailable");
    let outcomes = ["ann", "bob", "dan", "fay"].map(|buyer| gate.send(buy(buyer)).outcome());
    assert_eq!(outcomes, ["buyer_limit", "buyer_limit", "200", "sold_out"]);
    assert_eq!(shop.buyers(), ["cat", "dan"]);
}

#[test]
fn a_file_of_format_1_opens_whole() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 1));
    fs::create_dir(gate.path("state")).unwrap();
    gate.write("state/ledger.db", include_bytes!("samples/ledger-1.db"));
    gate.resume();
    assert_sample_opens_whole(&gate, &shop);
}

#[test]
fn redis_keys_of_format_1_open_whole() {
    let (redis, shop) = (Redis::start(), Shop::start());
    let fields: BTreeMap<String, String> = serde_json::from_str(include_str!("samples/redis-1.json")).unwrap();
    fields.iter().for_each(|(name, value)| redis.run(&format!("HSET {LEDGER_KEY} {name} {value}")));
    let gate = Gate::start(Config::sale(&shop, 1).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url())));
    // To the ledger this is a restored Redis, and the gate that wrote it could know of later sales.
    wait_until("the old gate to be known", || gate.status().to_string().contains("vm-63962a"));
    gate.cli(&["vouch", "vm-63962a"]).succeeded();
    assert_sample_opens_whole(&gate, &shop);
}
