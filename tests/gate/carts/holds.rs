//! An add to the cart holds units for a while.

use std::thread;

use serde_json::json;

use super::*;

#[test]
fn a_crowd_orders_exactly_the_stock_through_either_door() {
    for is_fastcgi in [false, true] {
        let door = Port::claim();
        let (shop, gate) = start(5, &format!("listen_fastcgi = '{door}'"));
        let nginx =
            if is_fastcgi { Nginx::passing_fastcgi(&door.endpoint(), &shop, true) } else { Nginx::before(&gate) };
        let shop_around = |number: usize| {
            let mut visitor =
                if number.is_multiple_of(2) { Visitor::member(&nginx, number + 1) } else { Visitor::guest(&nginx) };
            if visitor.add(1001).status != 200 {
                visitor.add_from_wishlist(1001);
            }
            visitor.check_out().outcome()
        };

        let outcomes: Vec<String> = thread::scope(|scope| {
            let crowd: Vec<_> = (0..100).map(|number| scope.spawn(move || shop_around(number))).collect();
            crowd.into_iter().map(|visitor| visitor.join().unwrap()).collect()
        });

        assert_eq!(shop.units_ordered("1001"), 5);
        assert!(outcomes.iter().all(|outcome| ["200", "all_held", "sold_out"].contains(&&**outcome)), "{outcomes:?}");
        gate.expect_counts("1001", Counts::available(0).sold(5));
    }
}

#[test]
fn a_hold_lapses_however_often_its_buyer_adds_again() {
    let (shop, gate) = start(1, "sale.hold = '2s'");
    let (mut first, mut second, mut clicks) = (holder(&gate), Visitor::guest(&gate), 0);
    let reservations = || gate.log().matches("its deadline passed").count();

    wait_until("the hold to lapse", || {
        clicks += 1;
        first.send(post(format!("/add.php?id=1001&click={clicks}")));
        reservations() > 0
    });

    first.set_quantity(1001, 0).assert_ok();
    gate.expect_counts("1001", Counts::available(1));
    second.add(1001).assert_ok();
    second.check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_lapsed_hold_leaves_the_item_in_the_cart_but_not_the_right_to_it() {
    let (shop, gate) = start(1, "sale.hold = '300ms'");
    let mut late = holder(&gate);
    gate.expect_counts("1001", Counts::available(1));

    holder(&gate).check_out().assert_sold();

    late.check_out().assert_refused(409, "sold_out");
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_hold_follows_its_guest_into_a_new_session_and_through_a_login() {
    let (shop, gate) = start(1, "");
    let mut guest = holder(&gate);
    let first_session = guest.session.clone();
    Visitor::guest(&gate).add(1001).assert_refused(409, "all_held");

    guest.log_in(7);

    assert_ne!(guest.session, first_session);
    guest.check_out().assert_sold();
    assert_eq!(shop.buyers(), ["7"]);
    gate.expect_counts("1001", Counts::available(0).sold(1));
}

#[test]
fn new_guests_who_send_the_same_bytes_each_get_a_hold() {
    let (shop, gate) = start(2, "");
    let hold = shop.hold("php");
    let adds = [(); 2].map(|()| Visitor::guest(&gate).begin(post("/add.php?id=1001&stall=php")));

    shop.wait_for_requests(2);
    hold.release();

    assert_eq!(adds.map(|mut add| add.reply().outcome()), ["200"; 2]);
    gate.expect_counts("1001", Counts::available(0).held(2));
}

#[test]
fn an_analytics_cookie_does_not_make_two_new_guests_one() {
    let (_shop, gate) = start(2, "");
    let add = || post("/add.php?id=1001").cookie("sbjs_session", "pgs%3D1%7C%7C%7Ccpg%3Dhttps%3A%2F%2Fshop.example%2F");
    // One household, so that not even the address differs.
    let mut guests = vec![Visitor::guest(&gate); 2];

    for guest in &mut guests {
        guest.send(add()).assert_ok();
    }

    assert!(guests[1].session.is_some() && guests[0].session != guests[1].session);
    gate.expect_counts("1001", Counts::available(0).held(2));
}

/// One who has no session yet, and one whose session the shop will replace.
fn new_guests(test: impl Fn(&Shop, &Gate, Visitor)) {
    for session in [None, Some("0123456789abcdef0123456789".to_owned())] {
        let (shop, gate) = start(1, "");
        std::fs::write(shop.path("sessions.ini"), "session.use_strict_mode = 1").unwrap();
        let mut guest = Visitor::guest(&gate);
        guest.session = session;
        test(&shop, &gate, guest);
    }
}

#[test]
fn a_hold_whose_new_session_reaches_nobody_goes_back_on_sale() {
    new_guests(|shop, gate, guest| {
        let hold = shop.hold("php");
        let click = guest.begin(post("/add.php?id=1001&stall=php"));
        shop.wait_for_requests(1);

        click.hang_up();
        hold.release();

        gate.expect_counts("1001", Counts::available(1));
    });
}

#[test]
fn a_guests_second_click_gets_the_session_and_hold_of_a_first_that_was_dropped() {
    new_guests(|shop, gate, mut guest| {
        let (hold, click) = (shop.hold("php"), || guest.begin(post("/add.php?id=1001&stall=php")));
        let first = click();
        shop.wait_for_requests(1);
        let later = [click(), click()];
        gate.send(get("/page.php")).assert_ok();

        first.hang_up();
        hold.release();

        let mut replies = Vec::from(later.map(|mut click| click.reply()));
        replies.retain(|reply| reply.header("Set-Cookie").is_some());
        assert_eq!((replies.len(), shop.requests().len()), (1, 2));
        guest.keep_session(&replies[0]);
        gate.expect_counts("1001", Counts::available(0).held(1));
        guest.check_out().assert_sold();
        assert_eq!(shop.units_ordered("1001"), 1);
    });
}

#[test]
fn a_guests_hold_gives_a_member_no_second_unit() {
    let (shop, gate) = start(5, "");
    for expected in ["200", "buyer_limit"] {
        let mut guest = holder(&gate);
        guest.log_in(7);
        assert_eq!(guest.check_out().outcome(), expected);
    }
    assert_eq!(shop.buyers(), ["7"]);
}

#[test]
fn what_leaves_the_cart_or_never_got_in_goes_back_on_sale() {
    let (_shop, gate) = start(3, "sale.max_per_buyer = 3");
    let mut guest = Visitor::guest(&gate);
    guest.send(post("/add.php?id=1001&refuse")).assert_ok();
    gate.expect_counts("1001", Counts::available(3));
    guest.send(post("/add.php?id=1001&num=3")).assert_ok();
    gate.expect_counts("1001", Counts::available(0).held(3));

    guest.set_quantity(1001, 1).assert_ok();
    gate.expect_counts("1001", Counts::available(2).held(1));
    guest.set_quantity(1001, 0).assert_ok();
    gate.expect_counts("1001", Counts::available(3));
}

#[test]
fn a_body_that_only_starts_like_json_passes_where_any_page_can_add() {
    let (_shop, gate) = start(0, "");
    let upload = |text: &str| gate.send(post("/page.php").header("Content-Type", "text/plain").body(text.to_owned()));

    upload(r"{\rtf1\ansi Our terms\par}").assert_ok();
    upload("{\"log\": \"add-to-cart\"}\n{\"log\": 2}\n").assert_ok();

    upload(r#"{"add-to-cart": 1001, "and": }"#).assert_refused(400, "bad_request");
}

#[test]
fn a_batch_holds_its_items_and_cannot_order() {
    let (shop, gate) = start(3, "sale.max_per_buyer = 2");
    let add = |id, num| json!({"path": "/add.php", "body": {"id": id, "num": num}});
    let batch = |parts| post("/batch.php").json(json!({"requests": parts}));
    let mut guest = Visitor::guest(&gate);

    guest.send(batch([add(1001, 2), add(1001, 1)])).assert_refused(409, "buyer_limit");
    guest.send(batch([add(1001, 1), json!({"path": "/checkout.php"})])).assert_refused(400, "bad_request");
    guest.send(batch([add(7, 9), add(1001, 2)])).assert_ok();

    gate.expect_counts("1001", Counts::available(1).held(2));
    guest.check_out().assert_sold();
    assert_eq!((shop.units_ordered("1001"), shop.units_ordered("7")), (2, 9));
}

#[test]
fn only_the_adds_in_a_batch_name_items() {
    let (_shop, gate) = start(1, "");
    let widget = json!({"path": "/widgets", "body": {"id": "block-5"}});
    let edit = json!({"path": "/edit.php", "body": {"row": "row7", "num": 0}});
    let add = json!({"path": "/add.php", "body": {"id": 1001, "num": 1}});

    Visitor::guest(&gate).send(post("/batch.php").json(json!({"requests": [widget, edit, add]}))).assert_ok();

    gate.expect_counts("1001", Counts::available(0).held(1));
}

#[test]
fn a_batch_that_swaps_one_sale_item_for_another_gives_the_first_back() {
    let (_shop, gate) = start(1, "sale.stock.1002 = 1");
    let remove = json!({"path": "/edit.php", "body": {"row": "row1001", "num": 0}});
    let add = json!({"path": "/add.php", "body": {"id": 1002, "num": 1}});

    holder(&gate).send(post("/batch.php").json(json!({"requests": [remove, add]}))).assert_ok();

    gate.expect_counts("1001", Counts::available(1));
    gate.expect_counts("1002", Counts::available(0).held(1));
}

#[test]
fn a_batch_cannot_hold_a_denied_request_or_one_that_orders_by_a_parameter() {
    let routes = "route = [{ action = 'deny', path = '/pay.php' }, { action = 'deny', params = { do = 'pay' } }]";
    let (shop, gate) = start(1, routes);
    for path in ["/pay.php", "/index.php?do=pay"] {
        let batch = post("/batch.php").json(json!({"requests": [{"path": path}]}));
        Visitor::guest(&gate).send(batch).assert_refused(400, "bad_request");
    }
    assert!(shop.requests().is_empty());
}

#[test]
fn only_holds_check_out_after_the_sale_closes() {
    let (shop, mut gate) = start(5, "");
    let (mut in_time, mut late) = (holder(&gate), Visitor::guest(&gate));
    gate.expect_counts("1001", Counts::available(4).held(1));

    gate.restart_with(cart_sale(&shop, 5).with("sale.closes = 2020-01-01T00:00:00Z"));

    late.add(1001).assert_refused(410, "closed");
    late.add_from_wishlist(1001);
    late.check_out().assert_refused(410, "closed");
    in_time.check_out().assert_sold();
    assert_eq!(shop.units_ordered("1001"), 1);
}

#[test]
fn a_plain_add_of_a_second_item_costs_no_look_into_the_cart() {
    let (shop, gate) = start(1, "sale.stock.1002 = 1");

    holder(&gate).add(1002).assert_ok();

    assert_eq!(shop.requests().len(), 2);
}
