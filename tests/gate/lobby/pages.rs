//! The sale's state, its page and the scripts, as they are served.

use jiff::Timestamp;
use serde_json::json;

use super::steps::*;
use crate::harness::*;

#[test]
fn the_state_gives_the_clock_and_what_can_be_had_but_no_counts() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 1).with("sale.stock.1002 = 7").with(UPCOMING);
    let gate = Gate::start(&config);

    let (before, reply) = (Timestamp::now().as_millisecond(), gate.send(get(STATE)));
    let now = text(&reply.json()["now"]).parse::<Timestamp>().unwrap().as_millisecond();
    assert!((before..=Timestamp::now().as_millisecond()).contains(&now));
    assert_eq!(reply.header("Cache-Control"), Some("public, max-age=1"));
    assert_eq!([&reply.json()["state"], &reply.json()["opens"]], ["upcoming", "2999-01-01T00:00:00Z"]);

    open(&gate, &config);
    gate.send(buy("ann")).assert_sold();
    let state = gate.send(get(STATE)).json();
    assert_eq!(state["state"], "open");
    assert_eq!(state["items"], json!({"1001": {"available": false}, "1002": {"available": true}}));
    gate.send(get("/_stockgate/sales/shoes")).assert_refused(404, "not_found");
    gate.send(post(QUEUE).buyer("ann")).assert_refused(404, "not_found");
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn the_page_speaks_the_visitors_language_and_escapes_the_title() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("sale.title = 'Phones <b>'"));
    let page = |request| gate.send(request).assert_ok().text();

    assert!(page(get(PAGE)).contains("<h1>Phones &lt;b&gt;</h1>"));
    assert!(page(get(PAGE).header("Accept-Language", "fr, zh-CN;q=0.9, en;q=0.8")).contains("已售罄"));
    assert!(page(get(format!("{PAGE}?lang=en")).header("Accept-Language", "zh")).contains("Sold out"));
}

#[test]
fn the_template_can_be_replaced() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(queued_sale(&shop, 1).with("sale.page_template = 'ours.html'"));
    gate.write("ours.html", "{% if %}");
    assert!(gate.fail_to_start().contains("page_template"));

    gate.write("ours.html", "{{ sale }} in {{ lang }}{% if queue %}, with a queue{% endif %}");
    gate.resume();

    assert_eq!(gate.send(get(PAGE)).text(), "phones in en, with a queue");
}

#[test]
fn the_shipped_nginx_files_reach_the_lobby_through_either_door() {
    let (shop, fastcgi) = (Shop::start(), Port::claim());
    let gate = Gate::start(queued_sale(&shop, 2).with(&format!("listen_fastcgi = '{fastcgi}'")));

    let doors = [("ann", Nginx::before(&gate)), ("bob", Nginx::passing_fastcgi(&fastcgi.endpoint(), &shop, true))];
    for (buyer, nginx) in doors {
        let script = nginx.send(get("/_stockgate/stockgate.js"));
        assert_eq!(script.assert_ok().header("Content-Type"), Some("text/javascript; charset=utf-8"));
        let pass = wait_for_turn(&nginx, &join(&nginx, buyer));
        nginx.send(buy_showing(buyer, &pass)).assert_sold();
    }
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}
