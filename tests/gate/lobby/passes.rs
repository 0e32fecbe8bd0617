//! Passes, in a race.

use super::steps::*;
use crate::harness::*;

fn pass_of(gate: &Gate, buyer: &str) -> String {
    text(&gate.send(post(PASS).buyer(buyer)).assert_ok().json()["pass"])
}

#[test]
fn a_pass_comes_only_after_the_opening_and_travels_in_a_cookie_or_the_url() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 5).with("sale.pass = true").with(UPCOMING);
    let mut gate = Gate::start(&config);
    gate.send(post(PASS).buyer("ann")).assert_refused(403, "not_open");
    open(&gate, &config);
    gate.send(post(PASS)).assert_refused(401, "no_buyer");
    gate.send(post(PASS).buyer("ann").header("User-Agent", "python-requests/2")).assert_refused(403, "blocked_agent");

    let given = gate.send(post(PASS).buyer("ann").via(address_of(1)));
    let shown = gate.send(get(PASS).header("Cookie", cookies_of(&given)));
    assert_eq!(text(&shown.json()["expires"]), text(&given.json()["expires"]));
    let bobs = pass_of(&gate, "bob");
    gate.kill();
    gate.resume();

    let from_elsewhere = post("/buy.php?id=1001").via(address_of(2));
    gate.send(from_elsewhere.header("Cookie", cookies_of(&given)).buyer("ann")).assert_sold();
    gate.send(buy_showing("bob", &bobs)).assert_sold();
    gate.send(post("/buy.php?id=77").buyer("cy")).assert_sold();
    assert_eq!(shop.buyers(), ["ann", "bob", "cy"]);
}

#[test]
fn a_pass_that_is_missing_forged_or_for_another_buyer_or_sale_is_refused() {
    let shop = Shop::start();
    let cases = "[[sale]]\nname = 'cases'\npass = true\nstock = { 2001 = 5 }";
    let gate = Gate::start(Config::sale(&shop, 5).with("sale.pass = true").with(cases));
    let anns = pass_of(&gate, "ann");
    let (expires, signature) = anns.split_once('-').unwrap();
    let for_cases = text(&gate.send(post("/_stockgate/sales/cases/pass").buyer("ann")).json()["pass"]);

    let wrong = [format!("{expires}-{}", "0".repeat(32)), format!("9{expires}-{signature}"), expires.into(), for_cases];
    for pass in wrong.into_iter().chain([String::new(), pass_of(&gate, "bob")]) {
        gate.send(buy_showing("ann", &pass)).assert_refused(403, "pass_required");
    }
    gate.send(buy("ann")).assert_refused(403, "pass_required");

    assert_eq!(shop.requests().len(), 0);
    gate.send(buy_showing("ann", &anns)).assert_sold();
}

#[test]
fn a_pass_expires() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("sale = { pass = true, pass_ttl = '300ms' }"));
    let given = gate.send(post(PASS).buyer("ann")).json();

    wait_until("its end", || jiff::Timestamp::now() > text(&given["expires"]).parse().unwrap());

    gate.send(buy_showing("ann", &text(&given["pass"]))).assert_refused(403, "pass_required");
    assert_eq!(shop.orders().len(), 0);
}
