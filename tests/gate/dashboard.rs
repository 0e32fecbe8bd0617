//! The dashboard, in a real browser.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::harness::*;

/// Sold, in doubt, held, available and in line.
const FIGURES: &str = ".sale .figures dd";

fn log_in(gate: &Gate) -> Browser {
    let browser = Browser::open(&gate.admin().url("http"));
    browser.fill("#token", &gate.token());
    browser.click("#login", "Log in");
    browser.expect(".sale h3", &["phones"]);
    browser
}

/// Confirms the open question, and waits until the gate has made the change.
#[track_caller]
fn confirm(browser: &Browser, label: &str) {
    browser.click("dialog", label);
    browser.expect("dialog", &[]);
}

#[test]
fn an_operator_watches_a_sale_sell_out_pauses_it_and_resolves_a_doubt() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 20));
    let browser = log_in(&gate);
    browser.expect(".sale .state", &["Open"]);
    browser.expect(FIGURES, &["0", "0", "0", "20", "0"]);

    let markup = "<img src=x onerror=alert(1)>";
    gate.send(buy_with(utf8_percent_encode(markup, NON_ALPHANUMERIC), "shop=fail"));
    Crowd { requests: 500, connections: 16 }.send(&gate, buy);
    browser.expect(".sale .state", &["Sold out"]);
    browser.expect(FIGURES, &["19", "1", "0", "0", "0"]);
    browser.expect_containing("#charts .legend", "Sold out");
    browser.expect_containing("#alarms", "doubt");
    browser.expect("#doubts tbody th", &[markup]);

    browser.click(".sale", "Pause");
    confirm(&browser, "Pause");
    browser.expect(".sale .state", &["Paused"]);

    browser.click("#doubts", "Release");
    browser.expect_containing("dialog", markup);
    assert_eq!(browser.evaluate("return document.querySelector('img[src=x]')"), serde_json::Value::Null);
    confirm(&browser, "Release");
    browser.expect(FIGURES, &["19", "0", "0", "1", "0"]);
    browser.expect("#doubts tbody th", &[]);
    gate.send(buy("ann")).assert_refused(503, "paused");

    browser.click(".sale", "Resume");
    confirm(&browser, "Resume");
    gate.send(buy("ann")).assert_sold();
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn the_controls_change_the_gate_once_confirmed() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann").via("192.0.2.7")).assert_sold();
    let browser = log_in(&gate);

    browser.click("header", "Busy page");
    confirm(&browser, "Back");
    gate.send(get("/echo.php")).assert_ok();
    browser.click("header", "Busy page");
    confirm(&browser, "Close the shop");
    gate.send(get("/echo.php")).assert_refused(503, "overloaded");
    browser.click("header", "End busy page");
    confirm(&browser, "Open the shop");

    browser.click(".items", "Add");
    browser.fill("[name=units]", "4");
    confirm(&browser, "Add units");
    assert_eq!(gate.counts("1001"), Counts::available(4).sold(1));
    browser.click(".items", "Set");
    browser.fill("[name=total]", "3");
    confirm(&browser, "Set total");
    assert_eq!(gate.counts("1001"), Counts::available(2).sold(1));

    browser.click("header", "Cancel order");
    browser.evaluate("document.querySelector('[name=by]').value = 'buyer'");
    browser.fill("[name=id]", "ann");
    browser.fill("[name=item]", "1001");
    confirm(&browser, "Return its units");
    assert_eq!(gate.counts("1001"), Counts::available(3));

    browser.click("#bans", "New ban");
    browser.fill("[name=target]", "192.0.2.0/24");
    confirm(&browser, "Ban");
    gate.send(buy("bob").via("192.0.2.7")).assert_refused(403, "blocked_ip");
    browser.click("#bans", "Unban");
    confirm(&browser, "Unban");
    gate.send(buy("bob").via("192.0.2.7")).assert_sold();

    browser.click(".sale", "Shed");
    browser.fill("[name=shed]", "100");
    confirm(&browser, "Apply");
    gate.send(buy("cat")).assert_refused(503, "overloaded");
    assert_eq!(browser.errors(), [""; 0]);

    gate.configure(Config::sale(&shop, 1).with("no_such_key = 1"));
    browser.click("header", "Reload config");
    browser.click("dialog", "Reload");
    browser.expect_containing("dialog .error", "no_such_key");
}

#[test]
fn an_operator_changes_the_items_of_a_sale_and_archives_it() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy_with("ann", "shop=fail"));
    let browser = log_in(&gate);

    browser.click("#doubts", "Mark sold");
    confirm(&browser, "Mark sold");
    assert_eq!(gate.counts("1001"), Counts::available(0).sold(1));

    browser.click(".sale", "New item");
    browser.fill("[name=item]", "1002");
    browser.fill("[name=total]", "5");
    confirm(&browser, "Set total");
    browser.expect(".items tbody th", &["1001", "1002"]);
    browser.click(".items [data-key='1002']", "Remove");
    confirm(&browser, "Remove");
    browser.expect(".items tbody th", &["1001"]);

    gate.configure(Config::sale(&shop, 1).without("sale").with(r#"retired_sales = ["phones"]"#));
    browser.click("header", "Reload config");
    confirm(&browser, "Reload");
    browser.expect(".sale", &[]);
    browser.click("#servers", "Archive a sale");
    browser.fill("[name=sale]", "phones");
    confirm(&browser, "Archive");
    assert_eq!(gate.path("state/archive").read_dir().unwrap().count(), 1);
}

#[test]
fn a_frozen_ledger_names_the_missing_gate_and_thaws_when_it_is_vouched_for() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let config = Config::sale(&shop, 5).with(&format!("redis = \"{}\"", redis.url()));
    let (gate, mut doomed) = (Gate::start(&config), Gate::start(&config));
    let browser = log_in(&gate);
    browser.expect("#servers li button", &["Vouch"]);

    doomed.kill();
    redis.run("FLUSHALL");
    browser.expect("#standing .pill", &["Ledger frozen"]);
    browser.expect("#servers .pill", &["Missing"]);

    browser.click("#servers", "Vouch");
    confirm(&browser, "Vouch");
    browser.expect("#standing .pill", &["Ledger OK"]);
    gate.send(buy("ann")).assert_sold();
}

#[test]
fn a_huge_catalogue_shows_a_few_items_and_is_searched() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let rows: String = (100_001..200_000).map(|item| format!("{item},5\n")).collect();
    let sheet = gate.write("stock.csv", format!("item,stock\n{rows}"));
    gate.cli(&["stock", "load", "--sale", "phones", sheet.to_str().unwrap()]).succeeded();

    let browser = log_in(&gate);
    assert_eq!(browser.texts(".items tbody th").len(), 10);

    browser.fill("#item-search", "154321");
    browser.expect(".items tbody th", &["154321"]);
}

#[test]
fn the_page_needs_the_token_and_says_when_the_gate_is_gone() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    let browser = Browser::open(&gate.admin().url("http"));

    browser.fill("#token", "not-the-token");
    browser.click("#login", "Log in");
    browser.expect("#login-error", &["The gate refused this token."]);
    browser.expect(".sale", &[]);

    browser.fill("#token", &gate.token());
    browser.click("#login", "Log in");
    browser.expect(".sale h3", &["phones"]);
    assert_eq!(browser.evaluate("return document.cookie + localStorage.length"), "0");

    gate.stop();
    browser.expect_containing("#offline", "did not answer");
    gate.resume();
    browser.expect("#offline", &[]);

    browser.click("header", "Log out");
    browser.expect("#login button", &["Log in"]);
    assert_eq!(browser.evaluate("return sessionStorage.length"), 0);
}

#[test]
fn the_page_runs_only_its_own_files_and_cannot_be_framed() {
    let gate = Gate::start(Config::sale(&Shop::start(), 1));

    let page = gate.admin().send(get("/"));

    let policy = page.assert_ok().header("Content-Security-Policy").unwrap();
    for rule in ["default-src 'none';", "script-src 'self';", "frame-ancestors 'none';"] {
        assert!(policy.contains(rule), "{policy}");
    }
}
