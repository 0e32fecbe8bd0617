//! A checkout is judged by what the shop says is in the cart.

use std::fs;

use super::*;

const HTML_CART: &str = r#"
[cart]
path = "/cart.php?html"
valid = { contains = 'id="cart"' }
item = { matches = '/product/(\d+)' }
quantity = { matches = 'name="num" value="(\d+)"' }
"#;

fn with_each_look_up(stock: u64, test: impl Fn(&Shop, &Gate)) {
    for is_html in [false, true] {
        let shop = cart_shop();
        let config = cart_sale(&shop, stock).with("sale.max_per_buyer = 3");
        test(&shop, &Gate::start(if is_html { config.without("cart").with(HTML_CART) } else { config }));
    }
}

#[test]
fn a_quantity_raised_by_row_is_counted_at_checkout() {
    with_each_look_up(2, |shop, gate| {
        let mut guest = holder(gate);
        guest.add(7).assert_ok();
        for (units, outcome) in [(4, "buyer_limit"), (3, "all_held"), (2, "200")] {
            guest.set_quantity(1001, units).assert_ok();
            assert_eq!(guest.send(post("/checkout.php").header("Accept-Encoding", "gzip")).outcome(), outcome);
        }
        assert_eq!(shop.units_ordered("1001"), 2);
        gate.expect_counts("1001", Counts::available(0).sold(2));
    });
}

#[test]
fn an_unreadable_cart_refuses_the_checkout_and_keeps_the_hold() {
    with_each_look_up(1, |shop, gate| {
        let mut guest = holder(gate);
        fs::write(shop.path("broken-cart"), "").unwrap();

        guest.check_out().assert_refused(400, "bad_request");

        assert!(shop.orders().is_empty());
        gate.expect_counts("1001", Counts::available(0).held(1));
        fs::remove_file(shop.path("broken-cart")).unwrap();
        guest.check_out().assert_sold();
    });
}

#[test]
fn carts_filled_before_the_sale_get_only_what_there_is() {
    let shop = cart_shop();
    let mut gate = Gate::start(cart_sale(&shop, 2).without("sale"));
    let mut early = [(); 3].map(|()| holder(&gate));
    gate.restart_with(cart_sale(&shop, 2).with("sale.opens = 2100-01-01T00:00:00Z"));
    early[0].check_out().assert_refused(403, "not_open");

    gate.restart_with(cart_sale(&shop, 2));

    assert_eq!(early.map(|mut guest| guest.check_out().outcome()), ["200", "200", "sold_out"]);
    assert_eq!(shop.units_ordered("1001"), 2);
}

#[test]
fn behind_the_fastcgi_door_alone_the_cart_is_found_under_nginxs_root() {
    let shop = cart_shop();
    let mut gate = Gate::stopped(cart_sale(&shop, 1).without("upstream.root"));
    let door = format!("listen_fastcgi={}", gate.endpoint());
    gate.launch(&mut gate.command(&["run", "--set", "listen=off", "--set", &door]));
    let nginx = Nginx::passing_fastcgi(&gate.endpoint(), &shop, false);
    let mut guests = [(); 2].map(|()| Visitor::guest(&nginx));
    guests.iter_mut().for_each(|guest| guest.add_from_wishlist(1001));

    let outcomes = guests.map(|mut guest| guest.send(post("/checkout.php/confirm").form("terms=1")).outcome());

    assert_eq!(outcomes, ["200", "sold_out"]);
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_refused_checkout_leaves_the_unit_in_the_cart() {
    let (shop, gate) = start(1, "");
    let mut guest = holder(&gate);

    assert_eq!(guest.send(post("/checkout.php?shop=refuse")).json()["code"], 400);

    gate.expect_counts("1001", Counts::available(0).held(1));
    guest.check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_failed_checkout_keeps_its_unit_for_the_retry() {
    let (shop, gate) = start(1, "");
    let mut guest = holder(&gate);

    for _ in 0..2 {
        assert_eq!(guest.send(post("/checkout.php?shop=decline")).json()["code"], 402);
        gate.expect_counts("1001", Counts::available(0).in_doubt(1));
    }

    assert_eq!(Visitor::guest(&gate).add(1001).status, 409);
    guest.check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 1);
    gate.expect_counts("1001", Counts::available(0).sold(1));
}

#[test]
fn declined_cards_do_not_pause_the_sale() {
    let (shop, gate) = start(5, "limits.doubts_in_a_row = 2");
    for _ in 0..3 {
        holder(&gate).send(post("/checkout.php?shop=decline")).assert_ok();
    }
    holder(&gate).check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 4);
}

#[test]
fn the_same_order_id_twice_is_one_sale() {
    let (shop, gate) = start(5, "sale.max_per_buyer = 'off'");
    let mut guest = holder(&gate);

    for click in 0..3 {
        guest.send(post(format!("/checkout.php?shop=pay-later&click={click}"))).assert_sold();
    }

    assert_eq!(shop.units_ordered("1001"), 1);
    gate.expect_counts("1001", Counts::available(4).sold(1));
}

#[test]
fn one_request_cannot_both_add_and_order() {
    let (shop, gate) = start(0, "");
    for request in [post("/checkout.php?add-to-cart=1001"), post("/checkout.php").form("add-to-cart=1001")] {
        Visitor::guest(&gate).send(request).assert_refused(400, "bad_request");
    }
    assert!(shop.requests().is_empty());
}

#[test]
fn a_checkout_of_some_rows_counts_only_those() {
    let (shop, gate) = start(1, "route.rows = 'param:rows | split:,'");
    let mut guest = holder(&gate);
    guest.add(7).assert_ok();

    guest.send(post("/checkout.php?rows=row7")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).held(1));
    guest.send(post("/checkout.php?rows=row1001,row9")).assert_refused(400, "bad_request");
    guest.check_out().assert_refused(400, "bad_request");
    guest.send(post("/checkout.php?rows=row1001")).assert_sold();

    assert_eq!((shop.units_ordered("1001"), shop.units_ordered("7")), (1, 1));
    gate.expect_counts("1001", Counts::available(0).sold(1));
}

#[test]
fn ordinary_customers_skip_every_rule_of_the_sale() {
    let (shop, gate) = start(0, "buyer.guests = false\nlimits = { per_buyer = '1/m', per_ip = '1/m' }");
    gate.cli(&["pause"]).succeeded();
    let mut guest = Visitor::guest(&gate);

    for _ in 0..3 {
        guest.add(7).assert_ok();
        guest.send(post("/checkout.php").header("User-Agent", "python-requests/2")).assert_sold();
    }

    assert_eq!(shop.units_ordered("7"), 3);
}

#[test]
fn ordinary_customers_check_out_while_redis_is_down() {
    let mut redis = Redis::start();
    let (shop, gate) = start(5, &format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    wait_until("the ledger", || gate.status()["ledger"]["state"] == "selling");
    let (mut winner, mut customer) = (holder(&gate), Visitor::member(&gate, 7));

    redis.kill();

    customer.add(7).assert_ok();
    customer.check_out().assert_sold();
    winner.check_out().assert_refused(503, "store_unavailable");
    assert_eq!((shop.units_ordered("7"), shop.units_ordered("1001")), (1, 0));
}

#[test]
fn the_records_find_a_guests_failed_checkout_by_email() {
    let shop = cart_shop();
    let query = "SELECT number AS order_id, buyer, email, item, quantity, status, created FROM orders";
    let gate = Gate::start(cart_sale(&shop, 2).with(&crate::records::reading(&shop, query)));
    holder(&gate).send(post("/checkout.php?shop=decline&email=Ann@shop.test")).assert_ok();
    gate.expect_counts("1001", Counts::available(1).in_doubt(1));

    shop.sql("UPDATE orders SET status = 'paid'");

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert!(!gate.log().to_lowercase().contains("ann@"));
}

#[test]
fn a_decoy_cannot_narrow_what_the_gate_reads_of_a_cart() {
    for (setting, decoy) in [("route.rows = 'param:rows | split:,'", "rows"), ("cart.pass_params = 'token'", "token")] {
        let (shop, gate) = start(0, setting);
        let mut guest = Visitor::guest(&gate);
        guest.add(7).assert_ok();
        guest.add_from_wishlist(1001);

        let unread_by_php =
            post("/checkout.php").header("Content-Type", "text/plain").body(format!(r#"{{"{decoy}":"row7"}}"#));
        guest.send(unread_by_php).assert_refused(400, "bad_request");
        if decoy == "rows" {
            guest.send(post("/checkout.php?rows=row7").cookie("rows", "row1001")).assert_refused(400, "bad_request");
        }

        assert!(shop.orders().is_empty());
    }
}

#[test]
fn failing_checkouts_cannot_keep_a_unit_for_good() {
    let shop = cart_shop();
    let query = "SELECT number AS order_id, buyer, email, item, quantity, status, created FROM orders WHERE 0";
    let gate = Gate::start(cart_sale(&shop, 1).with(&crate::records::reading(&shop, query)).with("sale.hold = '1s'"));
    let mut guest = Visitor::guest(&gate);
    guest.add_from_wishlist(1001);
    let mut fail = || guest.send(post("/checkout.php?shop=decline"));
    assert_eq!(fail().json()["code"], 402);

    wait_until("the retries to end", || fail().outcome() == "buyer_limit");

    gate.expect_counts("1001", Counts::available(0).in_doubt(1));
}

#[test]
fn a_holder_cannot_check_out_without_end() {
    let (shop, gate) = start(1, "limits.per_buyer = '1/m burst 5'");
    let mut guest = holder(&gate);

    wait_until("the holder's limit", || guest.send(post("/checkout.php?shop=refuse")).outcome() == "rate_limited");

    assert!(shop.requests().len() > 2 * 5);
    gate.expect_counts("1001", Counts::available(0).held(1));
}

#[test]
fn a_webhook_that_looks_like_an_edit_is_a_callback_unless_it_has_a_cart() {
    let (_shop, gate) = start(1, "route = [{ action = 'callback', path = '/edit.php' }]");
    let mut guest = holder(&gate);
    gate.cli(&["busy", "on"]).succeeded();

    gate.send(post("/edit.php?row=row1001&num=2")).assert_ok();
    guest.set_quantity(1001, 2).assert_refused(503, "overloaded");
}

#[test]
fn shadow_mode_forwards_a_page_whose_session_cannot_be_read() {
    let (_shop, gate) = start(1, "shadow = true\nbuyer.holder = 'param:token'");
    gate.send(post("/cart.php").form("a=1").header("Content-Encoding", "gzip")).assert_ok();
}

#[test]
fn a_doubt_that_its_retry_has_settled_cannot_be_resolved_into_a_second_sale() {
    let (shop, gate) = start(2, "");
    let mut guest = holder(&gate);
    guest.send(post("/checkout.php?shop=decline"));
    let doubt = wait_for("the doubt", || {
        Some(gate.api(get("/api/doubts")).json()["reservations"][0]["id"].as_str()?.to_owned())
    });
    guest.check_out().assert_sold();

    gate.cli(&["resolve", &doubt, "--as", "sold"]).failed();

    gate.expect_counts("1001", Counts::available(1).sold(1));
    assert_eq!(shop.units_ordered("1001"), 1);
}
