//! Which requests a route matches.

use crate::harness::*;

#[test]
fn no_spelling_of_the_path_walks_around_nginx_and_the_gate() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));
    let nginx = Nginx::before(&gate);

    for path in ["//buy.php", "/%62uy.php", "/BUY.php", "/x%2f..%2fbuy.php", "/./buy.php/", "/buy.php/a.css"] {
        for method in ["GET", "POST", "PUT", "OPTIONS"] {
            let request = post(format!("{path}?id=1001")).method(method).buyer("ann");
            assert_eq!(nginx.send(request).outcome(), "sold_out", "{method} {path}");
        }
    }
}

#[test]
fn a_route_on_the_front_controller_covers_every_path_that_runs_it() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0).with("upstream.front_controller = '/buy.php'"));

    gate.send(post("/no/such/page?id=1001").buyer("ann")).assert_refused(409, "sold_out");
}

#[test]
fn routes_match_on_parameters_and_methods() {
    let shop = Shop::start();
    let route = "route = { path = '/echo.php', methods = 'POST', params = { do = ['order', 'rush'], key = '*' } }";
    let gate = Gate::start(Config::sale(&shop, 0).with(route));
    let outcome = |request: Request| gate.send(request.buyer("ann")).outcome();

    assert_eq!(outcome(post("/echo.php?id=1001&do=order&key=1")), "sold_out");
    assert_eq!(outcome(post("/echo.php?id=1001").form("do=rush&key=x")), "sold_out");
    assert_eq!(outcome(post("/echo.php?id=1001&do=view&key=1")), "200");
    assert_eq!(outcome(post("/echo.php?id=1001&do=order")), "200");
    assert_eq!(outcome(get("/echo.php?id=1001&do=order&key=1")), "200");
}

#[test]
fn callbacks_skip_filters_but_cannot_buy() {
    let shop = Shop::start();
    let callbacks = "filter.deny_ips = '203.0.113.1'\n[[route]]\naction = 'callback'\nparams = { notify = 'paid' }";
    let gate = Gate::start(Config::sale_with_limits(&shop, 0).with(callbacks));
    let notice = post("/notify.php?notify=paid&id=1001").header("User-Agent", "python-requests/2").via("203.0.113.1");

    Crowd { requests: 50, connections: 2 }.send(&gate, |_| notice.clone()).assert_only(&["200"]);

    gate.send(buy_with("ann", "notify=paid")).assert_refused(409, "sold_out");
}

#[test]
fn a_preflight_reaches_the_shop_with_nothing_to_buy() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("route.path = '/echo.php'"));
    let preflight = post("/echo.php?id=1001").method("OPTIONS").form("id=1001").buyer("ann");
    let preflight = preflight.header("Origin", "https://app.test").header("Access-Control-Request-Method", "POST");

    let seen = gate.send(preflight.header("Authorization", "Bearer ann")).json();

    assert_eq!([&seen["server"]["REQUEST_METHOD"], &seen["server"]["HTTP_ORIGIN"]], ["OPTIONS", "https://app.test"]);
    assert_eq!([&seen["server"]["REQUEST_URI"], &seen["server"]["QUERY_STRING"]], ["/echo.php", ""]);
    assert_eq!((seen["server"].get("HTTP_COOKIE"), seen["server"].get("HTTP_AUTHORIZATION")), (None, None));
    assert_eq!(seen["body_length"], 0);
    assert_eq!(gate.counts("1001"), Counts::available(1));
}

#[test]
fn a_preflight_for_a_purchase_in_the_body_is_not_refused() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let preflight = get("/buy.php").method("OPTIONS").header("Origin", "https://app.test");

    gate.send(preflight.header("Access-Control-Request-Method", "POST")).assert_ok();

    assert_eq!(shop.requests()[0].method, "OPTIONS");
}

#[test]
fn a_head_request_cannot_buy() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    gate.send(buy("ann").method("HEAD"));

    assert!(shop.orders().is_empty());
    assert_eq!(gate.counts("1001"), Counts::available(1));
}
