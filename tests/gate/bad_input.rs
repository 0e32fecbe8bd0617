//! Malformed, oversized and stalled input is refused, reaches no script and changes no count.

use crate::harness::*;

#[track_caller]
fn assert_untouched(shop: &Shop, gate: &Gate) {
    assert_eq!(gate.counts("1001"), Counts::available(5));
    assert!(shop.requests().is_empty(), "{:?}", shop.requests());
    gate.send(buy("ann")).assert_sold();
}

#[test]
fn unclear_items_and_quantities_are_bad_requests() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));
    let ids = ["01001", "%2B1001", "+1001", "1001abc", "1001.0", "1.001e3", "1001%00", "", "77&id=1001", "1001&id=77"];
    let quantities = ["0", "-1", "1.5", "2e0", "two", "1&num=2", "99999999999999999999999"];
    let queries =
        ids.map(|id| format!("id={id}")).into_iter().chain(quantities.map(|num| format!("id=1001&num={num}")));

    for query in queries.chain(["num=1".into()]) {
        assert_eq!(gate.send(post(format!("/buy.php?{query}")).buyer("ann")).outcome(), "bad_request", "{query}");
    }
    gate.send(buy("ann").form("id=77")).assert_refused(400, "bad_request");
    assert_untouched(&shop, &gate);
}

#[test]
fn bodies_that_cannot_be_read_with_certainty_are_bad_requests() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));
    let part = "--b\r\nContent-Disposition: form-data; name=\"id\"\r\n\r\n1001\r\n--b--\r\n";
    let decoy = || post("/buy.php?id=77").buyer("ann");

    for request in [
        decoy().json(r#"{"id": 1001"#),
        decoy().json(format!(r#"{{"id": {}1001{}}}"#, "[".repeat(20_000), "]".repeat(20_000))),
        decoy().body(part).header("Content-Type", "multipart/form-data"),
        decoy().body(part).header("Content-Type", "multipart/form-data; xboundary=b; boundary=c"),
        decoy().body(format!("--b--\r\n{part}")).header("Content-Type", "multipart/form-data; boundary=b"),
        decoy().form("id=1001").another_header("Content-Type", "text/plain"),
    ] {
        gate.send(request).assert_refused(400, "bad_request");
    }
    assert_untouched(&shop, &gate);
}

#[test]
fn broken_http_is_refused_and_the_connection_closed() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));
    let head = "POST /buy.php?id=1001 HTTP/1.1\r\nHost: shop.test\r\nCookie: uid=ann\r\n";

    for bytes in [
        "\x16\x03\x01\x02\x00\x01 not HTTP\r\n\r\n".to_owned(),
        format!("{head}No colon\r\n\r\n"),
        format!("{head}Content-Length: -1\r\n\r\n"),
        format!("{head}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
        format!("{head}Content-Type: application/x-www-form-urlencoded\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"),
    ] {
        let mut connection = gate.begin_raw(bytes.as_bytes());
        assert_eq!(connection.reply().outcome(), "bad_request", "{bytes:?}");
        connection.expect_close();
    }
    assert_untouched(&shop, &gate);
}

#[test]
fn oversized_heads_are_refused() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));
    let many_headers = (0..101).fold(buy("ann"), |request, number| request.header(&format!("X-{number}"), 1));

    gate.send(many_headers).assert_refused(413, "too_large");
    gate.send(buy("ann").header("X-Padding", "x".repeat(70_000))).assert_refused(413, "too_large");

    assert_untouched(&shop, &gate);
}

#[test]
fn oversized_bodies_are_too_large() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(r#"limits = { max_body = "1KiB", max_upload = "16KiB" }"#));
    let padded = |item, size| post("/buy.php").form(format!("note={}&id={item}", "x".repeat(size))).buyer("ann");

    for request in [
        padded(1001, 2_000),
        padded(1001, 2_000).chunked(100),
        padded(77, 20_000),
        padded(77, 20_000).chunked(1_000),
        // The query already makes it a sale request, so the gate does not wait for the rest.
        buy("ann").form("note=").header("Content-Length", 2_000),
        padded(1001, 0).header("Content-Length", 1_u64 << 40),
    ] {
        gate.send(request).assert_refused(413, "too_large");
    }
    assert_untouched(&shop, &gate);
    gate.send(padded(77, 8_000)).assert_sold();
}

#[test]
fn too_many_fields_or_items_are_refused() {
    let shop = Shop::start();
    let stock: String = (2000..2101).map(|item| format!("sale.stock.{item} = 1\n")).collect();
    let by_list = "[[route]]\naction = 'buy'\npath = '/echo.php'\nitem = 'param:ids[]'\nsold = { status = 200 }";
    let gate = Gate::start(Config::sale(&shop, 5).with(&stock).with(by_list));
    let all_items: String = (2000..2101).map(|item| format!("ids[]={item}&")).collect();

    for request in [buy("ann").form("x=1&".repeat(1_001)), post("/echo.php").form(all_items).buyer("ann")] {
        let outcome = gate.send(request).outcome();
        assert!(matches!(&*outcome, "bad_request" | "too_large"), "{outcome}");
    }
    assert_untouched(&shop, &gate);
}

#[test]
fn stalled_requests_are_cut_off() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(r#"limits.client_timeout = "300ms""#));

    let mut half_a_head = gate.begin_raw(b"POST /buy.php?id=1001 HTTP/1.1\r\nCookie: uid=ann\r\n");
    let mut half_a_body = gate.begin(post("/buy.php").form("id=1001").header("Content-Length", 50).buyer("ann"));

    half_a_body.reply().assert_refused(408, "too_slow");
    half_a_head.reply().assert_refused(408, "too_slow");
    half_a_head.expect_close();
    assert_untouched(&shop, &gate);
}

#[test]
fn a_body_cut_short_buys_nothing() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));

    gate.begin(post("/buy.php").form("id=1001").header("Content-Length", 8).buyer("ann")).hang_up();

    assert_untouched(&shop, &gate);
}
