//! `stock load`, from a sheet and from the shop's database.

use std::time::Instant;

use super::*;

const PRODUCTS: &str = "CREATE TABLE products (id INT PRIMARY KEY, quantity DECIMAL(10, 3));
                        INSERT INTO products VALUES (1001, 2), (1002, 100)";
const QUERY: &str = "SELECT id AS item, quantity AS Stock FROM products;";

fn gate_without_stock(shop: &Shop) -> Gate {
    Gate::start(Config::sale(shop, 0).without("sale.stock"))
}

fn load_query(gate: &Gate, shop: &Shop, query: &str) -> Finished {
    gate.cli(&["stock", "load", "--query", query, "--database", &shop.database_url()])
}

#[test]
fn a_loaded_sheet_is_guarded_at_once_and_loading_it_again_refills_nothing() {
    let shop = Shop::start();
    let mut gate = gate_without_stock(&shop);
    let sheet = "\u{feff}Name;Item;Stock\r\nPhone;1001;1\r\nCase;1002;7\r\n";

    assert_says(&load_sheet(&gate, sheet, &["--sale", "phones"]).succeeded().stdout, "1002 - 7 0 2 item(s) changed");
    gate.send(buy("ann")).assert_sold();
    gate.stop();
    gate.resume();
    assert_says(&load_sheet(&gate, sheet, &[]).succeeded().stdout, "0 item(s) changed, 2 unchanged");

    gate.send(buy("bob")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_dry_run_shows_the_change_without_making_it() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3));

    let shown = load_sheet(&gate, "item,stock\n1001,9\n01002,4\n", &["--dry-run"]).succeeded().stdout;

    assert_says(&shown, "01002 - 4 0 1001 3 9 0 2 item(s) would change");
    assert_says(&shown, "Warning: 01002 is matched as text");
    assert_eq!(gate.status()["sales"]["phones"]["totals"]["total"], 3);
}

#[test]
fn one_wrong_row_is_named_and_nothing_is_loaded() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3).with(SECOND_SALE));

    for (row, complaint) in [("1003,lots", "row 4: the stock \"lots\""), ("2001,1", "2001 is in sale \"cases\"")] {
        let sheet = format!("item,stock\n1001,9\n1002,4\n{row}\n");
        assert_says(&load_sheet(&gate, &sheet, &["--sale", "phones"]).failed().stderr, complaint);
    }

    assert_says(&load_sheet(&gate, "item,stock\n1001,9", &[]).failed().stderr, "name the sale with --sale");
    assert_eq!(gate.status()["sales"]["phones"]["totals"]["total"], 3);
}

#[test]
fn a_hundred_thousand_items_load_and_status_stays_short() {
    let shop = Shop::start();
    let mut gate = gate_without_stock(&shop);
    let rows: String = (1..=100_000).map(|item| format!("{item},1\n")).collect();
    let timed = |what: &str, step: &mut dyn FnMut() -> String| {
        let (started, output) = (Instant::now(), step());
        println!("{what}: {:.2?}", started.elapsed());
        output
    };

    let loaded = timed("load", &mut || load_sheet(&gate, &format!("item,stock\n{rows}"), &[]).succeeded().stdout);
    gate.send(buy_item("ann", "77777")).assert_sold();
    gate.send(buy_item("bob", "77777"));
    timed("restart", &mut || {
        gate.stop();
        gate.resume();
        String::new()
    });
    let status = timed("status", &mut || gate.operate("status"));
    let metrics = timed("metrics", &mut || gate.admin().send(get("/metrics")).text());

    assert_says(&loaded, "100000 item(s) changed");
    assert_says(&status, "77777 1 0 0 1 0 0 phones open (all 100000) 100000 99999 0 1");
    assert!(loaded.lines().count() < 60 && status.lines().count() < 60 && metrics.lines().count() < 300);
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_query_repeated_after_sales_neither_refills_nor_counts_them_twice() {
    let shop = Shop::start();
    let gate = gate_without_stock(&shop);
    shop.sql(PRODUCTS);

    load_query(&gate, &shop, QUERY).succeeded();
    gate.send(buy("ann")).assert_sold();
    shop.sql("UPDATE products SET quantity = quantity - 1");
    let again = load_query(&gate, &shop, QUERY).succeeded().stdout;

    assert_says(&again, "1002 100 99 0 1 item(s) changed, 0 unchanged. 1 item(s) have begun to sell");
    gate.send(buy("bob")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(2));
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn a_query_that_writes_changes_nothing() {
    let shop = Shop::start();
    let gate = gate_without_stock(&shop);
    shop.sql(PRODUCTS);

    for query in [
        "UPDATE products SET quantity = 0",
        "DELETE FROM products RETURNING id AS item, quantity AS stock",
        "TRUNCATE products",
        "DROP TABLE products",
        "SELECT 1 AS item, 1 AS stock; DELETE FROM products",
    ] {
        assert_says(&load_query(&gate, &shop, query).failed().stderr, "the query failed");
    }

    assert_eq!(shop.sql("SELECT SUM(quantity) FROM products"), [["102.000"]]);
    assert_eq!(gate.status()["sales"]["phones"]["item_count"], 0);
}

#[test]
fn a_wrong_query_or_database_is_explained_without_the_password() {
    let shop = Shop::start();
    let gate = gate_without_stock(&shop);
    let nowhere = format!("mysql://shop:hunter2@localhost/shop?socket={}", gate.path("none.sock").display());

    assert_says(&load_query(&gate, &shop, "SELECT 1 AS id").failed().stderr, "columns named `item` and `stock`");
    assert_says(&load_query(&gate, &shop, "SELECT 1 item, NULL stock").failed().stderr, "row 1: the stock is empty");
    assert_says(&gate.cli(&["stock", "load", "--query", QUERY]).failed().stderr, "--database");
    for url in [&nowhere, "shop:hunter2"] {
        let complaint = gate.cli(&["stock", "load", "--query", QUERY, "--database", url]).failed().stderr;
        assert!(complaint.contains("database") && !complaint.contains("hunter2"), "{complaint}");
    }
}
