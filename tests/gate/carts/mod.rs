//! Shops where buyers fill a cart, and the order itself names no item.

mod checkouts;
mod holds;
mod races;

use crate::harness::*;

const CARTS: &str = r#"
[cart]
path = "/cart.php"
item = { json = "items.*.id" }
quantity = { json = "items.*.quantity" }
row = { json = "items.*.row" }

[[route]]
action = "checkout"
path = "/checkout.php"
email = "param:email"
sold = { json = "code", equals = 200 }
refused = { json = "code", equals = 400 }
failed = { json = "code", equals = 402 }
order_id = { json = "order" }

[[route]]
action = "cart"
any = [{ path = "/add.php" }, { params = { add-to-cart = "*" } }]
item = ["param:id", "param:add-to-cart"]
quantity = "param:num"
refused = { json = "error" }

[[route]]
action = "cart"
path = "/edit.php"

[[route]]
action = "cart"
path = "/batch.php"
parts = "json:requests.*.path"
item = "json:requests.*.body.id"
quantity = "json:requests.*.body.num"
"#;

pub const ORDERS_QUERY: &str = "SELECT number AS order_id, buyer, email, item, quantity, status, created FROM orders
    WHERE created >= ${since} AND item IN (${items})";

pub fn cart_shop() -> Shop {
    let shop = Shop::start_fixture("carts");
    shop.sql(
        "ALTER TABLE orders ADD number INT, ADD email TEXT, ADD status TEXT, ADD KEY (number),
         ADD created INT DEFAULT UNIX_TIMESTAMP()",
    );
    shop
}

/// Members are known by their session, and guests may buy. `route.KEY` changes the checkout.
pub fn cart_sale(shop: &Shop, stock: u64) -> Config {
    let buyer = format!("from = 'session:user.id', guests = true, session.save_path = '{}'", shop.path("").display());
    Config::sale(shop, stock).without("route").with(CARTS).with(&format!("buyer = {{ {buyer} }}"))
}

/// With `/buy.php` beside the cart, which orders at once. `buy_keys` are more keys for its route.
pub fn mixed_sale(shop: &Shop, stock: u64, buy_keys: &str) -> Config {
    cart_sale(shop, stock).with(&format!(
        "[[route]]
        action = 'buy'
        path = '/buy.php'
        item = 'param:id'
        quantity = 'param:num'
        sold = {{ json = 'code', equals = 200 }}
        refused = {{ json = 'code', equals = 400 }}
        {buy_keys}"
    ))
}

fn start(stock: u64, changes: &str) -> (Shop, Gate) {
    let shop = cart_shop();
    let gate = Gate::start(cart_sale(&shop, stock).with(changes));
    (shop, gate)
}

/// A guest with item 1001 in their cart.
#[track_caller]
fn holder(door: &impl Server) -> Visitor {
    let mut guest = Visitor::guest(door);
    guest.add(1001).assert_ok();
    guest
}
