//! The shape of the gate's own answers, and replacing it.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_refusal_is_problem_json_or_a_page() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));

    let problem = gate.send(buy("ann").header("Accept", "*/*"));
    let page = gate.send(buy("ann").header("Accept", "text/html,application/xhtml+xml,*/*;q=0.8"));

    assert_eq!(problem.assert_refused(409, "sold_out").header("Content-Type"), Some("application/problem+json"));
    assert_eq!((&problem.json()["status"], &problem.json()["code"]), (&json!(409), &json!("sold_out")));
    assert!(page.assert_refused(409, "sold_out").header("Content-Type").unwrap().starts_with("text/html"));
    assert!(page.text().to_lowercase().contains("sold out"));
}

#[test]
fn a_route_answers_in_the_shops_own_shape() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0).with(
        r#"[route.refusal.default]
        status = 200
        headers = { Content-Type = "application/json", X-Why = "${code}" }
        body = '{"code":400,"msg":"${message}"}'

        [route.refusal.bad_request]
        status = 302
        headers = { Location = "/help" }"#,
    ));

    let reply = gate.send(buy("ann"));

    assert_eq!(reply.assert_refused(200, "sold_out").headers("Content-Type"), ["application/json"]);
    assert_eq!(reply.header("X-Why"), Some("sold_out"));
    assert!(reply.json()["msg"].as_str().is_some_and(|message| !message.is_empty() && !message.contains('$')));
    assert_eq!(gate.send(buy_with("ann", "id=2")).assert_refused(302, "bad_request").header("Location"), Some("/help"));
}

#[test]
fn the_site_has_replacements_that_a_route_can_beat() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 0).with(
        "filter.deny_ips = '203.0.113.1'
        refusal = { blocked_ip = { body_file = 'blocked.html' }, sold_out = { body = 'site' } }
        route.refusal.sold_out.body = 'route'",
    ));
    gate.write("blocked.html", "<h1>${code}</h1>");
    gate.resume();

    assert_eq!(gate.send(get("/").via("203.0.113.1")).assert_refused(403, "blocked_ip").text(), "<h1>blocked_ip</h1>");
    assert_eq!(gate.send(buy("ann")).assert_refused(409, "sold_out").text(), "route");
}

#[test]
fn losers_keep_their_connection() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));
    let mut connection = gate.endpoint().try_connect().unwrap();

    for request in [buy(1), buy(2).form("note=hello"), buy(3).form("note=hello").chunked(4), buy(4)] {
        connection.exchange(&request).unwrap().assert_refused(409, "sold_out");
    }
}

#[test]
fn a_refusals_own_page_counts_no_refusal_and_never_redirects() {
    let shop = Shop::start();
    let to_page = "refusal.default = { status = 303, headers = { Location = '/_stockgate/refusals/${code}' } }";
    let gate = Gate::start(Config::sale(&shop, 0).with(to_page));

    gate.send(get("/_stockgate/refusals/sold_out")).assert_refused(409, "sold_out");

    assert_eq!(gate.status()["requests"]["sold_out"].as_u64().unwrap_or(0), 0);
}

#[test]
fn a_token_in_the_path_stays_out_of_the_log() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));

    gate.send(get("/buy.php/token/hunter2?id=1001").buyer("ann")).assert_refused(409, "sold_out");

    gate.expect_log("/buy.php/token/");
    assert!(!gate.log().contains("hunter2"));
}
