//! The edge file: Nginx repeats the gate's refusals, and never hides anything for long.

use std::fmt::Display;
use std::thread::sleep;
use std::time::Duration;

use jiff::{Timestamp, ToSpan};

use crate::harness::*;

const LONGEST_HOLD: Duration = Duration::from_millis(250);
const ASKS: &str = "Stockgate-Edge";
const LONG_WINDOW: &str = "limits.repeat_window = '10m'";
const SESSION: &str = "k3v9q1m7x5c2b8n4";

/// A purchase with a secret in it, so that a repeat gets the first answer.
fn click(buyer: impl Display) -> Request {
    buy(buyer).cookie("PHPSESSID", SESSION)
}

/// Asks until the edge, and not the gate, has answered.
fn answer_of_edge(nginx: &Nginx, request: &Request) -> Reply {
    wait_for("an answer from the edge", || Some(nginx.send(request.clone())).filter(is_from_edge))
}

fn is_from_edge(reply: &Reply) -> bool {
    assert_eq!(reply.header(ASKS), None);
    reply.header("X-Upstream").is_none()
}

fn may_be_repeated(gate: &Gate, request: Request) -> bool {
    gate.send(request.header(ASKS, 1)).header(ASKS).is_some()
}

#[test]
fn the_edge_answers_as_the_gate_does_by_either_door() {
    let (shop, port) = (Shop::start(), Port::claim());
    let own_shape = "refusal.sold_out = { status = 200, headers = { X-Why = 'a: ${code}' } }";
    let gate = Gate::start(Config::sale(&shop, 0).with(own_shape).with(&format!("listen_fastcgi = '{port}'")));
    let requests = [
        buy("ann"),
        get("/buy.php?id=1001").header("Accept", "text/html"),
        get("/buy.php?id=1001"),
        post("/buy.php").form("id=1001&num=1"),
    ];

    for nginx in [Nginx::with_edge(&gate), Nginx::with_edge_by_fastcgi(&port, &shop)] {
        for request in &requests {
            let (direct, repeated) = (gate.send(request.clone()), answer_of_edge(&nginx, request));
            assert_eq!((repeated.status, repeated.text()), (200, direct.text()));
            for name in ["Content-Type", "Content-Length", "Cache-Control", "Stockgate-Refusal", "X-Why"] {
                assert_eq!(repeated.headers(name), direct.headers(name), "{name}");
            }
        }
    }
}

#[test]
fn few_of_a_crowd_reach_the_gate() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));
    let nginx = Nginx::with_edge(&gate);

    let replies: Vec<_> = (0..500).map(|buyer| nginx.send(buy(buyer).via(address_of(buyer)))).collect();

    assert!(replies.iter().all(|reply| reply.outcome() == "sold_out"));
    assert!(replies.iter().filter(|reply| !is_from_edge(reply)).count() < 100);
}

#[test]
fn other_requests_are_handed_over() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));
    let nginx = Nginx::with_edge(&gate);
    let gone = post("/buy.php").buyer("ann").form("id=1001");

    for (other, outcome) in [
        (gone.clone().form("id=7777"), "200"),
        (gone.clone().form("id=7777").chunked(3), "200"),
        (gone.clone().form("id=01001"), "bad_request"),
        (gone.clone().header("Content-Type", "text/plain"), "bad_request"),
        (post("/echo.php").form("id=1001"), "200"),
        (gone.clone().header("Host", "other.test"), "sold_out"),
    ] {
        answer_of_edge(&nginx, &gone);
        let reply = nginx.send(other);
        assert_eq!((reply.outcome().as_str(), is_from_edge(&reply)), (outcome, false));
    }
    assert!(!nginx.send(get("/echo.php")).text().to_lowercase().contains("edge"));
}

#[test]
fn a_returned_unit_is_hidden_no_longer_than_the_bound() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits.repeat_window = '100ms'"));
    let nginx = Nginx::with_edge(&gate);
    nginx.send(buy_with("ann", "shop=fail"));
    gate.expect_counts("1001", Counts::default().in_doubt(1));
    let doubts = gate.admin().send(get("/api/doubts").header("Authorization", format!("Bearer {}", gate.token())));
    let doubt = doubts.json()["reservations"][0]["id"].as_str().unwrap().to_owned();
    answer_of_edge(&nginx, &buy("bob")).assert_refused(409, "sold_out");

    gate.cli(&["resolve", &doubt, "--as", "released"]).succeeded();
    sleep(LONGEST_HOLD);

    nginx.send(buy("bob")).assert_sold();
}

#[test]
fn the_opening_is_never_hidden() {
    let shop = Shop::start();
    let opens = Timestamp::now() + 2.seconds();
    let gate = Gate::start(Config::sale(&shop, 1).with(&format!("sale.opens = {opens}")));
    let nginx = Nginx::with_edge(&gate);

    while Timestamp::now() < opens {
        nginx.send(post("/buy.php?id=1001"));
    }

    nginx.send(buy("ann")).assert_sold();
}

#[test]
fn just_after_a_sale_the_edge_answers_losers_and_hands_over_winners() {
    let mut clicks: Vec<_> = (0..20).map(click).collect();
    // Nginx and the gate may not see the same Cookie header in these.
    clicks.push(
        post("/buy.php?id=1001")
            .header("Cookie", "theme=dark")
            .another_header("Cookie", format!("uid=ann; PHPSESSID={SESSION}")),
    );
    clicks.push(click("eve").cookie("theme", "dark\t"));

    for by_fastcgi in [false, true] {
        let (shop, port) = (Shop::start(), Port::claim());
        let config = Config::sale(&shop, clicks.len() as u64).with(LONG_WINDOW);
        let gate = Gate::start(config.with(&format!("listen_fastcgi = '{port}'")));
        let nginx = if by_fastcgi { Nginx::with_edge_by_fastcgi(&port, &shop) } else { Nginx::with_edge(&gate) };
        let firsts: Vec<_> = clicks.iter().map(|click| nginx.send(click.clone())).collect();

        for (click, first) in clicks.iter().zip(&firsts) {
            answer_of_edge(&nginx, &buy("bob")).assert_refused(409, "sold_out");
            assert_eq!(nginx.send(click.clone()).assert_sold().body, first.body);
        }
    }
}

#[test]
fn a_winner_is_handed_over_even_if_nginx_changes_the_cookies() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(LONG_WINDOW));
    let nginx = Nginx::with_edge_and(&gate, r#"proxy_set_header Cookie "$http_cookie; site=1";"#);
    nginx.send(click("ann")).assert_sold();

    (0..5).for_each(|buyer| _ = nginx.send(buy(buyer)).assert_refused(409, "sold_out"));

    nginx.send(click("ann")).assert_sold();
}

#[test]
fn with_a_shared_ledger_the_edge_waits_until_no_gate_keeps_an_answer() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let config = Config::sale(&shop, 1).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    let [first, second] =
        ["10m", "100ms"].map(|window| Gate::start(config.clone().with(&format!("limits.repeat_window = '{window}'"))));
    first.expect_counts("1001", Counts::available(1));
    wait_until("a sale", || second.send(click("ann")).status == 200);

    wait_until("the news", || first.send(buy("bob")).outcome() == "sold_out");

    assert!(!may_be_repeated(&first, buy("bob")));
    wait_until("the window's end", || may_be_repeated(&second, buy("bob")));
}

#[test]
fn a_dead_gate_silences_the_edge() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 0));
    let nginx = Nginx::with_edge(&gate);
    answer_of_edge(&nginx, &buy("ann"));

    gate.kill();
    sleep(LONGEST_HOLD);

    assert_eq!(nginx.send(buy("ann")).outcome(), "502");
}

#[test]
fn only_a_refusal_that_anyone_would_get_may_be_repeated() {
    let shop = Shop::start();
    let gone = Config::sale(&shop, 0);
    let mut gate = Gate::start(gone.clone().with("route.params = { do = 'buy' }"));
    assert!(may_be_repeated(&gate, buy_with("ann", "do=buy")));
    assert!(!may_be_repeated(&gate, buy("ann").cookie("do", "buy")));
    assert!(!may_be_repeated(&gate, buy_with("ann", "do=buy").header("User-Agent", "scrapy")));
    assert!(!may_be_repeated(&gate, buy_with("ann", "do=buy").form("a".repeat(2000))));

    for change in ["route.quantity = 'header:X-Units'", "shadow = true", "trusted_proxies = ['192.0.2.0/24']"] {
        gate.restart_with(gone.clone().with(change));
        assert!(!may_be_repeated(&gate, buy("ann")), "{change}");
    }
}

#[test]
fn a_visitor_cannot_ask_for_the_edges_header() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));

    assert_eq!(Nginx::before(&gate).send(buy("ann").header(ASKS, 1)).header(ASKS), None);
}
