//! Records that the shop sends to the admin API.

use serde_json::{Value, json};

use super::*;

fn report(gate: &Gate, order: Value) -> Reply {
    let request = post("/api/orders").json(json!({"orders": [order]}));
    gate.admin().send(request.header("Authorization", format!("Bearer {}", gate.token())))
}

#[test]
fn a_report_settles_a_doubt_and_later_cancels_it_and_no_other() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3));
    for buyer in ["ann", "bob"] {
        assert_eq!(gate.send(buy_with(buyer, "shop=fail")).status, 500);
    }
    gate.expect_counts("1001", Counts::available(1).in_doubt(2));
    let order = |status| json!({"order_id": 1, "item": 1001, "buyer": "ann", "status": status});

    assert_eq!(report(&gate, order("sold")).json(), json!({"lines": 1, "counted": 1, "changes": 1}));
    assert_eq!(report(&gate, order("sold")).json()["changes"], 0);
    gate.expect_counts("1001", Counts::available(1).sold(1).in_doubt(1));

    report(&gate, order("cancelled")).assert_ok();
    gate.expect_counts("1001", Counts::available(2).in_doubt(1));
}

#[test]
fn a_report_needs_the_token_and_a_known_status() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3));
    let order = |status| json!({"order_id": "A-1", "item": "1001", "quantity": 2, "status": status});

    assert_eq!(gate.admin().send(post("/api/orders").json(json!({"orders": [order("sold")]}))).status, 401);
    assert!(report(&gate, order("shipped")).json()["error"].is_string());
    gate.expect_counts("1001", Counts::available(3));

    report(&gate, order("unpaid")).assert_ok();
    gate.expect_counts("1001", Counts::available(1).sold(2));
}
