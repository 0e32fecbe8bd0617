//! A preset lies under the user's own config, which can change any part of it.

use crate::harness::*;

fn preset(shop: &Shop, name: &str) -> Config {
    Config::sale(shop, 0).without("route").without("buyer").with(&format!("preset = '{name}'"))
}

fn add() -> Request {
    post("/index.php?route=checkout/cart.add").form("product_id=1001")
}

#[test]
fn every_preset_loads_and_an_unknown_one_lists_them() {
    let shop = Shop::start();
    let complaint = Gate::stopped(preset(&shop, "nonesuch")).cli(&["check"]).failed().stderr;
    for (name, _) in stockgate::config::PRESETS {
        Gate::stopped(preset(&shop, name)).cli(&["check"]).succeeded();
        assert!(complaint.contains(name), "{complaint}");
    }
}

#[test]
fn a_route_is_changed_or_switched_off_by_its_name() {
    let shop = Shop::start();
    let with =
        |change: &str| Gate::start(preset(&shop, "opencart").with(&format!("[[route]]\nname = 'add'\n{change}")));

    let reply = with("refusal.default.status = 418").send(add());
    assert!(reply.assert_refused(418, "sold_out").json()["error"].is_object());

    let moved = with("params = { go = 'basket' }");
    moved.send(post("/?go=basket&product_id=1001")).assert_refused(200, "sold_out");
    moved.send(add()).assert_ok();

    with("enabled = false").send(add()).assert_ok();
}

#[test]
fn the_buyer_and_the_cart_can_be_replaced_and_routes_added() {
    let shop = Shop::start();
    let own = "buyer = { from = 'cookie:uid', guests = false }\nsale.stock = { 1001 = 1 }
        [[route]]\naction = 'deny'\npath = '/buy.php'";
    let gate = Gate::start(preset(&shop, "woocommerce").with(own).with("cart.path = '/reply.php?own-cart'"));

    assert_eq!(gate.send(get("/?add-to-cart=1001")).outcome(), "no_buyer");
    gate.send(buy("ann")).assert_refused(403, "denied");
    assert_eq!(gate.send(post("/?wc-ajax=checkout").buyer("ann")).outcome(), "bad_request");
    assert_eq!(shop.requests().iter().map(|arrival| &*arrival.query).collect::<Vec<_>>(), ["own-cart"]);
}
