//! Stock, quantities, buyers and baskets, one request at a time.

use crate::harness::*;

const BASKETS: &str = r#"
    sale = { max_per_buyer = 5, stock = { 1002 = 1 } }
    route = { item = "param:cart[*][id]", quantity = "param:cart[*][num]" }"#;

#[test]
fn losers_never_reach_php() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));

    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_sold();
    gate.send(buy("cat")).assert_refused(409, "sold_out");

    assert_eq!(shop.buyers(), ["ann", "bob"]);
    assert_eq!(shop.requests().len(), 2);
    gate.expect_counts("1001", Counts::available(0).sold(2));
    assert_eq!(gate.sale_state("phones"), "sold_out");
}

#[test]
fn a_unit_that_the_shop_refuses_can_be_bought_again_by_the_same_buyer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    assert_eq!(gate.send(buy_with("ann", "shop=refuse")).json()["code"], 400);
    gate.send(buy("ann")).assert_sold();

    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn other_items_on_the_same_route_are_ordinary_trade() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale_with_limits(&shop, 0));

    for _ in 0..5 {
        gate.send(post("/buy.php?id=77&num=3").header("User-Agent", "python-requests/2.31")).assert_sold();
    }

    assert_eq!(shop.units_ordered("77"), 15);
}

#[test]
fn a_purchase_needs_a_buyer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    gate.send(post("/buy.php?id=1001")).assert_refused(401, "no_buyer");
    gate.send(buy("")).assert_refused(401, "no_buyer");
    assert!(gate.send(buy("x".repeat(129))).header("Stockgate-Refusal").is_some());
    gate.send(buy("x".repeat(128))).assert_sold();
}

#[test]
fn respelling_an_id_makes_no_new_buyer() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 10));
    gate.send(buy("bob")).assert_sold();
    gate.send(buy(7)).assert_sold();

    for same in ["bob", "BOB", "bob%20", "%62ob", "007", "%207", "7; uid=8"] {
        assert_eq!(gate.send(buy(same)).outcome(), "buyer_limit", "{same}");
    }
    assert_eq!(shop.orders().len(), 2);
}

#[test]
fn quantities_add_up_to_the_buyers_limit_for_each_item() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 10).with("sale = { max_per_buyer = 3, stock = { 1002 = 10 } }"));

    gate.send(buy_with("ann", "num=4")).assert_refused(409, "buyer_limit");
    gate.send(buy_with("ann", "num=2")).assert_sold();
    gate.send(buy_with("ann", "num=2")).assert_refused(409, "buyer_limit");
    gate.send(buy("ann")).assert_sold();
    gate.send(post("/buy.php?id=1002&num=3").buyer("ann")).assert_sold();

    assert_eq!((shop.units_ordered("1001"), shop.units_ordered("1002")), (3, 3));
}

#[test]
fn asking_for_more_than_is_left_takes_nothing() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(r#"sale.max_per_buyer = "off""#));

    gate.send(buy_with("ann", "num=3")).assert_sold();
    gate.send(buy_with("ann", "num=3")).assert_refused(409, "sold_out");
    gate.send(buy_with("ann", "num=2")).assert_sold();

    assert_eq!(shop.units_ordered("1001"), 5);
}

#[test]
fn a_basket_is_reserved_whole_or_not_at_all() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(BASKETS));
    let basket = "cart[a][id]=1001&cart[a][num]=2&cart[b][id]=77&cart[b][num]=9&cart[c][id]=1002";

    assert_eq!(gate.send(post("/buy.php?shop=refuse").form(basket).buyer("ann")).json()["code"], 400);
    gate.send(post("/buy.php").form(basket).buyer("bob")).assert_sold();
    gate.send(post("/buy.php").form(basket).buyer("cat")).assert_refused(409, "sold_out");

    gate.expect_counts("1001", Counts::available(3).sold(2));
    gate.expect_counts("1002", Counts::available(0).sold(1));
    assert_eq!(shop.buyers(), ["bob"; 3]);
}

#[test]
fn lines_of_the_same_item_add_up() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5).with(BASKETS));
    let twice = |item| post("/buy.php").form(format!("cart[0][id]={item}&cart[1][id]={item}")).buyer("ann");

    gate.send(twice(1002)).assert_refused(409, "sold_out");
    gate.send(twice(1001)).assert_sold();

    gate.expect_counts("1001", Counts::available(3).sold(2));
}

#[test]
fn a_basket_can_span_sales() {
    let shop = Shop::start();
    let second_sale = "[[sale]]\nname = 'cases'\nstock = { 2001 = 1 }";
    let gate = Gate::start(Config::sale(&shop, 5).with(BASKETS).with(second_sale));
    let basket = || post("/buy.php").form("cart[0][id]=1001&cart[1][id]=2001");

    gate.send(basket().buyer("ann")).assert_sold();
    gate.send(basket().buyer("bob")).assert_refused(409, "sold_out");

    gate.expect_counts("1001", Counts::available(4).sold(1));
}

#[test]
fn text_ids_are_compared_without_case() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0).without("sale.stock").with("sale.stock.Red-XL = 1"));

    gate.send(post("/buy.php?id=red-xl").buyer("ann")).assert_sold();
    gate.send(post("/buy.php?id=RED-XL").buyer("bob")).assert_refused(409, "sold_out");
    // A database's usual collation takes both of these for the item.
    for lookalike in ["red-xl%20", "r%C3%A9d-xl"] {
        gate.send(post(format!("/buy.php?id={lookalike}")).buyer("bob"));
    }
    gate.send(post("/buy.php?id=blue-xl").buyer("cat")).assert_sold();

    assert_eq!(shop.buyers(), ["ann", "cat"]);
}
