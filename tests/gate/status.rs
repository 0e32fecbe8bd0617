//! `stockgate status` and the admin listener behind it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::harness::*;

#[test]
fn status_prints_the_counts_as_json_and_as_a_table() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 100).with("sale.max_per_buyer = 'off'"));
    let _hold = shop.hold("php");
    gate.send(buy_with("ann", "num=30"));
    gate.send(buy_with("bob", "num=5&shop=fail"));
    let _held = gate.begin(buy_with("cat", "num=2&stall=php"));
    gate.expect_counts("1001", Counts::available(63).held(2).sold(30).in_doubt(5));

    let json: Value = serde_json::from_str(&gate.cli(&["status", "--json"]).succeeded().stdout).unwrap();
    let table = gate.cli(&["status"]).succeeded().stdout;

    let item = &json["sales"]["phones"]["items"]["1001"];
    assert_eq!(["total", "available", "held", "sold", "in_doubt"].map(|count| &item[count]), [100, 63, 2, 30, 5]);
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("phones") && words.contains("1001 100 63 2 30 5"), "{table}");
}

#[test]
fn the_api_wants_the_token_and_is_not_public() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let with_token = |token: &str| get("/api/sales").header("Authorization", format!("Bearer {token}"));

    for request in [get("/api/sales"), with_token(""), with_token(&gate.token()[1..])] {
        assert_eq!(gate.admin().send(request).status, 401);
    }
    assert_eq!(gate.admin().send(with_token(&gate.token())).status, 200);
    assert_eq!(gate.send(with_token(&gate.token())).json()["shop"], shop.name());
}

#[test]
fn the_token_is_private_lasts_and_is_never_logged() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    let token = gate.token();

    gate.restart_with(Config::sale(&shop, 1));

    assert_eq!(fs::metadata(gate.path("state/admin.token")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(gate.token(), token);
    assert!(token.len() >= 32 && !gate.log().contains(&token));
}

#[test]
fn status_says_where_it_looked_for_a_gate_that_is_down() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.stop();

    let complaint = gate.cli(&["status"]).failed().stderr;

    assert!(complaint.contains(&gate.admin().to_string()), "{complaint}");
}
