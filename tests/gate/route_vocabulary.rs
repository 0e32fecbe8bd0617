//! The words that describe a shop's router. With no stock, `sold_out` shows that a request was read as a purchase.

use crate::harness::*;

/// `route` completes a buy route whose item is `param:id`, unless it says otherwise.
#[track_caller]
pub fn assert_reads(route: &str, cases: &[(Request, &str)]) {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0).without("route.path").with(route));
    for (request, outcome) in cases {
        let reply = gate.send(request.clone().buyer("ann"));
        assert_eq!(reply.outcome(), *outcome, "{}", request.bytes().escape_ascii());
    }
    assert_eq!(shop.requests().len(), cases.iter().filter(|(_, outcome)| *outcome == "200").count());
}

#[test]
fn params_match_globs_whatever_the_case_and_punctuation() {
    assert_reads(
        "route.params = { route = ['cart.add', 'pay/*.confirm'] }",
        &[
            (get("/?id=1001&route=cart.add"), "sold_out"),
            (get("/?id=1001&route=Ca-rt|ADD"), "sold_out"),
            (get("/?id=1001&route=home&route=cart.add"), "sold_out"),
            (post("/?id=1001").form("route=pay/cod.confirm"), "sold_out"),
            (get("/?id=1001&route=pay/cod.form"), "200"),
            (get("/?id=1001"), "200"),
        ],
    );
}

#[test]
fn unless_exempts_only_what_certainly_matches() {
    assert_reads(
        "route = { path = '/echo.php', unless = { step = 'preview' } }",
        &[
            (get("/echo.php?id=1001&step=preview"), "200"),
            (get("/echo.php?id=1001"), "sold_out"),
            (post("/echo.php?id=1001&step=preview").form("step=order"), "sold_out"),
            (get("/echo.php?id=1001&step=preview").cookie("step", "order"), "sold_out"),
            (get("/echo.php?id=1001&step=PREVIEW"), "sold_out"),
            (get("/echo.php?id=1001").form("step=preview"), "sold_out"),
            (post("/echo.php?id=1001").json(r#"{"step":"preview"}"#), "sold_out"),
        ],
    );
}

#[test]
fn json_exempts_only_where_the_shop_reads_it() {
    let preview = || post("/echo.php?id=1001").json(r#"{"step":"preview"}"#);
    assert_reads(
        "route = { path = '/echo.php', unless = { step = 'preview' } }\nrouting.json_params = true",
        &[(preview(), "200"), (preview().header("Content-Type", "text/plain"), "sold_out")],
    );
}

#[test]
fn padding_does_not_hide_a_route_in_a_mislabelled_body() {
    let padded = format!(r#"{{"pad":"{}","route":"cart.add"}}"#, "x".repeat(70_000));
    let text = |body: &str| post("/?id=1001").body(body).header("Content-Type", "text/plain");
    assert_reads("route.params = { route = 'cart.add' }", &[(text(&padded), "sold_out"), (text("[INFO] paid"), "200")]);
}

#[test]
fn any_lists_alternatives_and_paths_take_wildcards() {
    assert_reads(
        "route.any = [{ path = ['/**/order/add', '/pay_*_now'] }, { params = { quick = '*' }, methods = 'POST' }]",
        &[
            (get("/order/add?id=1001"), "sold_out"),
            (get("/en/api/Order/add.html?id=1001"), "sold_out"),
            (get("/pay_card_now?id=1001"), "sold_out"),
            (post("/anything?id=1001&quick"), "sold_out"),
            (get("/anything?id=1001&quick"), "200"),
            (get("/order/address?id=1001"), "200"),
        ],
    );
}

#[test]
fn a_path_or_method_may_come_from_elsewhere() {
    assert_reads(
        "route = { path = '/order/add', methods = 'POST' }
         routing = { path_from = 'param:s', method_from = ['param:_method', 'header:X-Method'], path_pairs = true }",
        &[
            (post("/?s=/order/add&id=1001"), "sold_out"),
            (post("/").form("s=order/add&id=1001"), "sold_out"),
            (get("/order/add?id=1001&_method=post"), "sold_out"),
            (get("/order/add?id=1001").header("X-Method", "POST"), "sold_out"),
            (post("/order/add/id/1001.html"), "sold_out"),
            (post("/?s=/order/add/id/1001"), "sold_out"),
            (post("/order/add/-id/1001"), "sold_out"),
            (post("/order/add/id|1001"), "sold_out"),
            (post("/order/add/id/1001?id=7"), "bad_request"),
            (post("/order/add/id/7"), "200"),
            (get("/order/add?id=1001"), "200"),
        ],
    );
}

#[test]
fn items_may_be_keys_or_parts_of_a_list() {
    assert_reads(
        r"[route]
          path = '/echo.php'
          item = ['param:qty[*] | key', 'param:list | split:, | match:^(\d+)']
          quantity = ['param:qty[*]', 'param:list | split:, | match::(\d+)']",
        &[
            (get("/echo.php?qty[7]=1&qty[1001]=1"), "sold_out"),
            (get("/echo.php?list=7:2,1001:1"), "sold_out"),
            (get("/echo.php?qty[01001]=1"), "bad_request"),
            (get("/echo.php?qty[7]=1001"), "200"),
            (get("/echo.php?list=7:1001"), "200"),
        ],
    );
}

#[test]
fn a_deny_route_beats_every_other_while_something_is_on_sale() {
    let shop = Shop::start();
    let deny = Config::sale(&shop, 5).with("[[route]]\naction = 'deny'\nparams = { express = '*' }");
    let gate = Gate::start(&deny);
    gate.send(buy_with("ann", "express=1")).assert_refused(403, "denied");
    gate.send(post("/echo.php").form("express=")).assert_refused(403, "denied");
    assert!(shop.requests().is_empty());

    Gate::start(deny.without("sale")).send(get("/echo.php?express=1")).assert_ok();
}

#[test]
fn a_family_shares_its_parents_stock_and_limit() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2).with("sale.families = { 1001 = [11, 12] }"));
    let order = |buyer, item| gate.send(post(format!("/buy.php?id={item}")).buyer(buyer)).outcome();

    let outcomes = [order("ann", 11), order("ann", 12), order("bob", 1001), order("cy", 12), order("cy", 13)];

    assert_eq!(outcomes, ["200", "buyer_limit", "200", "sold_out", "200"]);
    assert_eq!(shop.buyers(), ["ann", "bob", "cy"]);
}
