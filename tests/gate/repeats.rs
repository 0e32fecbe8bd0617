//! A winner's second click gets the first answer, and nobody else ever does.

use crate::harness::*;

const SECRET: &str = "k3v9q1m7x5c2b8n4";

fn click(buyer: &str) -> Request {
    buy(buyer).cookie("PHPSESSID", SECRET)
}

#[test]
fn a_repeat_gets_the_first_answer_without_its_cookies() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    let (first, second) = (gate.send(click("ann")), gate.send(click("ann")));

    assert_eq!(second.assert_sold().body, first.body);
    assert_eq!((first.header("Set-Cookie"), second.header("Set-Cookie")), (Some("last_order=1"), None));
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn a_repeat_during_the_purchase_gets_its_answer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with("sale.max_per_buyer = 5"));
    let hold = shop.hold("php");
    let click = buy_with("ann", "stall=php").cookie("PHPSESSID", SECRET);
    let mut first = gate.begin(click.clone());
    shop.wait_for_requests(1);

    let mut second = gate.begin(click);
    gate.send(get("/echo.php")).assert_ok();
    hold.release();

    assert_eq!(second.reply().assert_sold().body, first.reply().body);
    assert_eq!(shop.orders().len(), 1);
}

#[test]
fn only_a_secret_earns_a_replay() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 10));
    let cases = [
        (buy(1).cookie("shop_sid", SECRET), "200"),
        (buy(2).header("Authorization", format!("Bearer {SECRET}")), "200"),
        (buy(3).header("X-Api-Token", SECRET), "buyer_limit"),
        (buy(4), "buyer_limit"),
        (buy(5).cookie("PHPSESSID", &SECRET[1..]), "buyer_limit"),
        (buy(6).cookie("theme", SECRET), "buyer_limit"),
    ];

    for (number, (click, repeat_outcome)) in cases.into_iter().enumerate() {
        gate.send(click.clone()).assert_sold();
        assert_eq!(gate.send(click).outcome(), repeat_outcome, "case {number}");
    }
    assert_eq!(shop.requests().len(), 6);
}

#[test]
fn a_request_that_differs_in_any_way_is_no_repeat() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));
    gate.send(click("ann")).assert_sold();

    for other in [
        buy("ann"),
        buy("ann").cookie("PHPSESSID", SECRET.to_uppercase()),
        buy_with("ann", "x=1").cookie("PHPSESSID", SECRET),
        click("ann").cookie("theme", "dark"),
        click("ann").header("Authorization", "Bearer someone-else"),
        click("ann").header("Host", "other.test"),
        click("ann").method("GET"),
        click("ann").form("note=1"),
    ] {
        gate.send(other).assert_refused(409, "buyer_limit");
    }
}

#[test]
fn replays_end_with_the_window() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(r#"limits.repeat_window = "200ms""#));
    gate.send(click("ann")).assert_sold();

    wait_until("the window to end", || gate.send(click("ann")).outcome() == "buyer_limit");

    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn a_buyer_whom_the_shop_refused_can_try_again() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for _ in 0..2 {
        gate.send(buy_with("ann", "shop=refuse").cookie("PHPSESSID", SECRET)).assert_ok();
    }

    assert_eq!(shop.requests().len(), 2);
}
