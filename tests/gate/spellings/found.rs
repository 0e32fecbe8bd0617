//! Spellings that once got past a route. With no stock, any refusal shows that the gate saw through one.

use crate::harness::*;
use crate::route_vocabulary::assert_reads;

fn parts(target: &str, parts: &[(&str, &str)]) -> Request {
    let part = |(parameters, text): &(&str, &str)| {
        format!("--B\r\nContent-Disposition: form-data; {parameters}\r\n\r\n{text}\r\n")
    };
    let body = parts.iter().map(part).collect::<String>() + "--B--\r\n";
    post(target).body(body).header("Content-Type", "multipart/form-data; boundary=B")
}

#[test]
fn no_part_hides_an_item() {
    let (decoy, url) = (("name=\"cart[0][id]\"", "77"), "/echo.php");
    let in_a_file = "x".repeat(5120) + "--B\r\nContent-Disposition: form-data; name=\"cart[0][id]\"\r\n\r\n1001";
    assert_reads(
        "route = { path = '/echo.php', item = 'param:cart[*][id]' }",
        &[
            (parts(url, &[decoy, ("name=\"cart[1][id]\"", "1001")]), "sold_out"),
            (parts(url, &[decoy, ("name==cart[0][id]", "1001")]), "bad_request"),
            (parts(url, &[decoy, ("name=photo; filename=\"\"", &in_a_file)]), "bad_request"),
            (parts(url, &[("name=photo; filename=a", "x"), decoy]), "200"),
        ],
    );
}

/// Requests that PHP finds no `step` in, or not the one that they show.
fn false_steps(url: &str) -> Vec<Request> {
    let (step, file) = (("name=step", "preview"), ("name=photo; filename=\"\"", ""));
    vec![
        parts(url, &[("name=step; x=y; filename=a", "preview")]),
        parts(url, &[vec![file; 1020], vec![step]].concat()),
        post(url).form("step=preview").header("Content-Type", "application/x-www-form-urlencoded\t;"),
        post(url).form(format!("step=preview&step{}[=", "[a]".repeat(64))),
        post(url).json(r#"{"step":"preview","step":null}"#),
        post(url).json(r#"{"step":"preview","note":"\ud800"}"#),
        post(url).json(r#"{"$serde_json::private::RawValue":"{\"step\":\"preview\"}"}"#),
        post(url).form(format!("step=preview&pad={}", "x".repeat(1 << 20))),
    ]
}

#[test]
fn a_field_that_php_drops_lifts_no_guard() {
    let shop = Shop::start();
    for exemption in ["unless = { step = 'preview' }", "unless_posted = 'step'"] {
        let deny = format!("routing.json_params = true\n[[route]]\naction = 'deny'\npath = '/echo.php'\n{exemption}");
        let gate = Gate::start(Config::sale(&shop, 1).with(&deny));
        gate.send(parts("/echo.php", &[("name=photo; filename=a", "x"), ("name=step", "preview")])).assert_ok();
        for (case, request) in false_steps("/echo.php").into_iter().enumerate() {
            assert_eq!(gate.send(request).outcome(), "denied", "case {case} of {exemption}");
        }
    }
}

#[test]
fn a_value_that_php_replaces_lifts_no_guard() {
    let preview = || post("/echo.php?id=1001&step=preview");
    assert_reads(
        "route = { path = '/echo.php', unless = { step = 'preview' } }",
        &[
            (preview(), "200"),
            (get("/echo.php?id=1001&step=preview&step[]=x"), "sold_out"),
            (preview().form("step[]=x"), "sold_out"),
            (preview().cookie("step[]", "x"), "sold_out"),
            (preview().json(r#"{"step":null}"#), "sold_out"),
            (get("/echo.php/x&step=preview?id=1001"), "sold_out"),
        ],
    );
}

#[test]
fn no_path_hides_its_item_behind_another() {
    assert_reads(
        "route = { path = '/**/goods/*/buy', item = 'path:/**/goods/*/buy' }\nrouting.path_from = 'param:s'",
        &[
            (get("/goods/77/buy"), "200"),
            (get("/index.php/goods/1001/buy"), "sold_out"),
            (get("/goods/77/buy/goods/1001/buy"), "bad_request"),
            (get("/goods/1001.php/buy"), "bad_request"),
            (get("/goods/77/buy?s=/go%3Cb%3Eods/1001/buy"), "bad_request"),
            (get(format!("/goods/77/buy?s=/goods/1001/buy{}", "/x".repeat(70))), "bad_request"),
        ],
    );
}

#[test]
fn an_ampersand_in_the_path_hides_no_route() {
    assert_reads("route.path = '/**/order/add'", &[(get("/a&b/order/add?id=1001"), "sold_out")]);
    // The whole path names no script, so the server hands it to the index.
    assert_reads("route.path = '/index.php'", &[(get("/echo.php&x?id=1001"), "sold_out")]);
}

#[test]
fn a_request_names_few_paths_and_short_ones() {
    assert_reads(
        "route.path = '/order/add'\nrouting.path_from = 'param:s'",
        &[
            (get(format!("/?{}", "s=a&".repeat(16))), "200"),
            (get(format!("/?{}", "s=a&".repeat(17))), "bad_request"),
            (post("/").form(format!("s={}", "a".repeat(70_000))), "bad_request"),
        ],
    );
}

/// A batch at `/echo.php`, and the checkout that any cart route needs.
fn with_a_batch(shop: &Shop) -> Config {
    Config::sale(shop, 1).with(
        "cart = { path = '/index.php', item = { json = '*.id' }, quantity = { json = '*.num' } }
         [[route]]
         action = 'cart'
         path = '/echo.php'
         parts = 'param:parts[]'
         [[route]]
         action = 'checkout'
         path = '/reply.php'
         sold = { status = 200 }",
    )
}

#[test]
fn a_part_of_a_batch_has_a_short_path() {
    let shop = Shop::start();
    let gate = Gate::start(with_a_batch(&shop));

    gate.send(post("/echo.php").form("parts[]=/a")).assert_ok();
    gate.send(post("/echo.php").form(format!("parts[]=/{}", "a".repeat(5000)))).assert_refused(400, "bad_request");
}

#[test]
fn a_callback_may_be_told_by_its_body() {
    let shop = Shop::start();
    let callback = "[[route]]\naction = 'callback'\npath = '/echo.php'\nparams = { event = 'paid' }";
    let gate = Gate::start(Config::sale(&shop, 1).with("filter.deny_ips = '198.18.0.0/24'").with(callback));
    let notice = |body| post("/echo.php").form(body).via(address_of(1));

    gate.send(notice("event=paid")).assert_ok();
    gate.send(notice("event=other")).assert_refused(403, "blocked_ip");
}

#[test]
fn an_array_is_no_session_and_no_reason_to_refuse() {
    let shop = Shop::start();
    let gate = Gate::start(with_a_batch(&shop).with("buyer.holder = 'param:token'"));

    gate.send(get("/echo.php?token[]=a").buyer("ann")).assert_ok();
}
