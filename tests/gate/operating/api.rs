//! Who may use the admin API, and how it says no.

use super::*;

fn pause() -> Request {
    post("/api/switches").json(r#"{"paused": true}"#)
}

#[test]
fn every_call_needs_the_token() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let looks = ["sales", "live", "doubts", "winners", "bans"].map(|path| get(format!("/api/{path}")));
    let changes = "sales/phones/stock sales/phones/archive reservations/r1/resolve cancel bans unban gates/g/vouch reload explain";
    let changes = changes.split(' ').map(|path| post(format!("/api/{path}")).json("{}"));

    for request in looks.into_iter().chain(changes).chain([pause()]) {
        let wrong = request.clone().header("Authorization", format!("Bearer {}", "0".repeat(64)));
        assert_eq!([request, wrong].map(|request| gate.admin().send(request).status), [401, 401]);
    }
    gate.send(buy("ann")).assert_sold();
}

#[test]
fn another_sites_page_is_refused_even_with_the_token() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for (name, value) in [
        ("Origin", "https://other.test"),
        ("Origin", "http://shop.test:81"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        assert_eq!(gate.api(pause().header(name, value)).status, 403, "{name}: {value}");
    }
    assert_eq!(gate.sale_state("phones"), "open");

    gate.api(pause().header("Origin", "http://shop.test")).assert_ok();
    assert_eq!(gate.sale_state("phones"), "paused");
}

#[test]
fn every_mistake_is_answered_in_json() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for (request, status) in [
        (get("/api/sales?limit=many"), 400),
        (get("/api/sales?sale=fones"), 404),
        (get("/api/reload"), 405),
        (post("/api/switches").json("{"), 400),
        (post("/api/switches").json("{}"), 400),
        (post("/api/switches").json(r#"{"pause": true}"#), 422),
        (post("/api/switches").json(r#"{"shed": 101}"#), 400),
        (post("/api/switches").form(r#"{"paused": true}"#), 415),
        (post("/api/explain").json(r#"{"method": "a b", "target": "/"}"#), 400),
    ] {
        let reply = gate.api(request);
        assert!(reply.status == status && reply.json()["error"].is_string(), "{reply:?}");
    }
    assert!(gate.alarms().is_empty());
}
