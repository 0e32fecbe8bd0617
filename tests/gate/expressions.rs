//! Each source and step of a value expression, on a live sale.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::harness::*;

#[test]
fn items_and_quantities_are_read_from_every_source() {
    let shop = Shop::start();
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let packed = encode(&encode(&BASE64_STANDARD.encode(r#"[{"goods_id":"1001","n":2}]"#)));
    let lines = json!({"items": [{"sku": 77, "n": 9}, {"sku": 1001, "n": 2}]});
    let cases = [
        ("json:items.*.sku", "json:items.*.n", post("/echo.php").body(lines.to_string())),
        ("param:ids[]", "param:nums[]", post("/echo.php").form("ids[]=77&ids[]=1001&nums[]=9&nums[]=2")),
        ("param:id", "param:n", post("/echo.php").json(json!({"id": "1001", "n": 2}))),
        ("header:X-Item", "cookie:n", post("/echo.php").header("x-item", 1001).cookie("n", 2)),
        ("path:/echo.php/*/buy", "const:2", post("/echo.php/1001/buy")),
        ("const:1001", "param:n", post("/echo.php?n=2")),
        (
            "param:data | urldecode | base64 | json:*.goods_id",
            "param:data | urldecode | base64 | json:*.n",
            post("/echo.php").form(format!("data={packed}")),
        ),
    ];

    for (item, quantity, request) in cases {
        println!("{item}");
        let route = format!("path = '/echo.php', item = '{item}', quantity = '{quantity}', sold = {{ status = 200 }}");
        let gate = Gate::start(Config::sale(&shop, 5).with(&format!("sale.max_per_buyer = 2\nroute = {{ {route} }}")));

        gate.send(request.buyer("ann")).assert_ok();

        gate.expect_counts("1001", Counts::available(3).sold(2));
    }
}

#[test]
fn the_buyer_is_read_from_a_header_a_parameter_or_json() {
    let shop = Shop::start();
    let purchase = || post("/buy.php?id=1001");
    let cases = [
        ("header:X-User", purchase().header("X-User", "ann")),
        ("param:user", purchase().form("user=ann")),
        ("json:user.id", purchase().json(json!({"user": {"id": 7}}))),
    ];

    for (source, request) in cases {
        let gate = Gate::start(Config::sale(&shop, 5).with(&format!("buyer.from = '{source}'")));

        gate.send(request.clone()).assert_sold();

        gate.send(request).assert_refused(409, "buyer_limit");
        gate.send(buy("bob")).assert_refused(401, "no_buyer");
    }
}

#[test]
fn two_different_buyers_in_one_request_are_refused() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("buyer.from = 'param:user'"));

    gate.send(post("/buy.php?id=1001&user=ann").form("user=bob")).assert_refused(400, "bad_request");
    gate.send(post("/buy.php?id=1001&user=ann").form("user=ann&id=1001")).assert_sold();
}
