//! Kinds of upstream, the ring over several of them, and their failure.

use crate::harness::*;

fn ring_of(shops: &[(&Shop, u32)]) -> Config {
    let servers: Vec<_> = shops.iter().map(|(shop, weight)| format!("{} weight={weight}", shop.url())).collect();
    Config::sale(shops[0].0, 5).with(&format!("upstream.servers = {servers:?}"))
}

/// The shop that serves each of 200 buyers.
fn homes(server: &impl Server) -> Vec<String> {
    let buyers = (1..=100).flat_map(|number| [number.to_string(), format!("user-{number}")]);
    buyers.map(|buyer| server.send(get("/echo.php").buyer(buyer)).json()["shop"].as_str().unwrap().into()).collect()
}

#[test]
fn a_sale_runs_over_unix_sockets() {
    let shop = Shop::start_on_unix_socket();
    let gate = Gate::start_on_unix_socket(Config::sale(&shop, 1).with("trusted_proxies = []"));
    let nginx = Nginx::before(&gate);

    nginx.send(buy("ann")).assert_sold();
    nginx.send(buy("bob")).assert_refused(409, "sold_out");

    assert_eq!(nginx.send(get("/echo.php").via("192.0.2.7")).json()["server"]["REMOTE_ADDR"], "192.0.2.7");
}

#[test]
fn a_sale_runs_before_an_http_shop() {
    let shop = Shop::start();
    let web_server = Nginx::serving(&[(&shop, 1)]);
    let servers = format!("upstream.servers = '{}'", web_server.endpoint().url("http"));
    let gate = Gate::start(Config::sale(&shop, 3).with(&servers).without("upstream.root"));

    assert_eq!(gate.send(buy_with("ann", "shop=die")).outcome(), "502");
    assert_eq!(gate.send(buy_with("bob", "shop=refuse")).json()["code"], 400);
    Crowd { requests: 100, connections: 10 }.send(&gate, buy);

    assert_eq!(shop.orders().len(), 3);
    gate.expect_counts("1001", Counts::available(0).sold(2).in_doubt(1));
}

#[test]
fn an_http_shop_that_closes_its_kept_connections_puts_no_purchase_in_doubt() {
    let shop = Shop::start();
    let web_server = Nginx::serving(&[(&shop, 1)]);
    let relay = Relay::to(web_server.port());
    let servers = format!("upstream.servers = 'http://{}'", relay.port);
    let gate = Gate::start(Config::sale(&shop, 30).with(&servers).without("upstream.root"));

    for buyer in 0..30 {
        gate.send(buy(buyer)).assert_sold();
        relay.lead_to(web_server.port());
    }

    assert_eq!(shop.requests().len(), 30);
    gate.expect_counts("1001", Counts::available(0).sold(30));
}

#[test]
fn an_http_shop_may_listen_on_a_unix_socket_and_learns_the_address() {
    let shop = Shop::start();
    let inner = Gate::start_on_unix_socket(Config::sale(&shop, 1));
    let gate = Gate::start(format!("upstream.servers = '{}'", inner.endpoint().url("http")));

    let server =
        gate.send(get("/echo.php").via("192.0.2.7").header("X-Forwarded-Proto", "https")).json()["server"].take();

    assert_eq!([&server["REMOTE_ADDR"], &server["HTTPS"]], ["192.0.2.7", "on"]);
}

#[test]
fn buyers_land_where_nginx_would_send_them() {
    let shops = [Shop::start(), Shop::start(), Shop::start_on_unix_socket()];
    let weighted = [(&shops[0], 1), (&shops[1], 3), (&shops[2], 2)];
    let gate = Gate::start(ring_of(&weighted));

    let expected = homes(&Nginx::serving(&weighted));

    assert_eq!(homes(&gate), expected);
    assert!(shops.iter().all(|shop| expected.iter().any(|home| home == shop.name())));
    gate.send(buy(1)).assert_sold();
    assert_eq!(shops.iter().find(|shop| shop.name() == expected[0]).unwrap().buyers(), ["1"]);
}

#[test]
fn a_dead_servers_buyers_move_on_and_come_back() {
    let [mut first, second, third] = [(); 3].map(|()| Shop::start());
    let weighted = [(&first, 1), (&second, 1), (&third, 1)];
    let (gate, nginx) = (Gate::start(ring_of(&weighted)), Nginx::serving(&weighted));
    let usual = homes(&gate);

    first.stop();
    assert_eq!(homes(&gate), homes(&nginx));
    first.resume();

    wait_until("buyers to return", || homes(&gate) == usual);
}

#[test]
fn a_purchase_that_finds_its_server_dead_is_sent_once_to_another() {
    let (mut dead, alive) = (Shop::start(), Shop::start());
    let gate = Gate::start(ring_of(&[(&dead, 50), (&alive, 1)]));
    dead.stop();

    for buyer in 0..5 {
        gate.send(buy(buyer)).assert_sold();
    }

    assert_eq!(alive.requests().len(), 5);
    gate.expect_counts("1001", Counts::available(0).sold(5));
}

#[test]
fn a_purchase_that_never_left_costs_no_unit() {
    let mut shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    shop.stop();

    gate.send(buy("ann")).assert_refused(502, "shop_unreachable");
    gate.send(get("/echo.php")).assert_refused(502, "shop_unreachable");
    gate.expect_counts("1001", Counts::available(1));
    shop.resume();

    wait_until("the shop to be tried again", || gate.send(buy("ann")).outcome() != "shop_unreachable");
    assert_eq!(shop.buyers(), ["ann"]);
}
