//! The edge file: Nginx repeats the gate's refusals, and never hides anything for long.

use std::thread::sleep;
use std::time::Duration;

use jiff::{Timestamp, ToSpan};

use crate::harness::*;

const LONGEST_HOLD: Duration = Duration::from_millis(250);
const ASKS: &str = "Stockgate-Edge";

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
fn a_winners_repeat_click_gets_its_answer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits.repeat_window = '2s'"));
    let nginx = Nginx::with_edge(&gate);
    let click = buy("ann").cookie("PHPSESSID", "k3v9q1m7x5c2b8n4");
    let first = nginx.send(click.clone());

    (0..5).for_each(|buyer| _ = nginx.send(buy(buyer)).assert_refused(409, "sold_out"));

    assert_eq!(nginx.send(click).assert_sold().body, first.body);
    answer_of_edge(&nginx, &buy("bob")).assert_refused(409, "sold_out");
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
