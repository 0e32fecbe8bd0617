//! A ledger that cannot be trusted stops the gate. Starting empty would sell the stock again.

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
    // Folds any log into the file, so that the file alone is the ledger.
    run_sql(&ledger, "PRAGMA wal_checkpoint(TRUNCATE)");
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
