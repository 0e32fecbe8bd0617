//! No spelling of a purchase walks around the gate, and no ordinary spelling is refused.
//!
//! The judge is real PHP-FPM: the shop in `tests/shops/spellings` reports what it could have sold.
//! `SPELLING_SEED` and `SPELLING_CASES` widen the search.

mod found;
mod large;
mod speller;
mod variables;

use serde_json::json;

use crate::harness::*;
use speller::Speller;

const ITEMS: [&str; 2] = ["1001", "1002"];

fn config(shop: &Shop) -> Config {
    let route = |matching, item, quantity| {
        let outcome = "sold = { json = 'code', equals = 200 }\nrefused = { json = 'code', equals = 400 }";
        format!("[[route]]\naction = 'buy'\n{matching}\nitem = '{item}'\nquantity = '{quantity}'\n{outcome}")
    };
    Config::sale(shop, 1_000_000)
        .without("route")
        .with("sale = { max_per_buyer = 'off', stock = { 1002 = 1_000_000 } }")
        .with("limits = { doubts_in_a_row = 1_000_000, unresolved_per_ip = 'off' }")
        .with(&route("path = '/buy.php'", "param:item_id", "param:item_num"))
        .with(&route("path = '/basket.php'", "param:my_cart[*][id]", "param:my_cart[*][num]"))
        .with(&route("path = '/api.php'", "json:my_cart.*.id", "json:my_cart.*.num"))
        .with(&route("path = '/index.php'\nparams = { go_to = 'order/create' }", "param:item_id", "param:item_num"))
}

#[test]
fn whatever_php_would_sell_was_reserved() {
    let shop = Shop::start_fixture("spellings");
    let gate = Gate::start(config(&shop));
    let nginx = Nginx::before(&gate);
    check_spellings(&shop, &gate, |seed| if seed % 4 == 0 { nginx.endpoint() } else { gate.endpoint() });
}

#[test]
fn whatever_php_would_sell_through_the_fastcgi_door_was_reserved() {
    let (shop, door) = (Shop::start_fixture("spellings"), Port::claim());
    let gate = Gate::start(config(&shop).with(&format!("listen_fastcgi = '{door}'")));
    let nginx = Nginx::passing_fastcgi(&door.endpoint(), &shop, true);
    check_spellings(&shop, &gate, |_| nginx.endpoint());
}

fn check_spellings(shop: &Shop, gate: &Gate, door_for: impl Fn(u64) -> Endpoint) {
    let (first_seed, cases) = (setting("SPELLING_SEED", 1), setting("SPELLING_CASES", 2000));
    let mut available = ITEMS.map(|item| gate.counts(item).available);
    let (mut purchases, mut refusals) = (0, 0);

    for seed in first_seed..first_seed + cases {
        let request = Speller::new(seed).purchase().buyer(seed);
        let reply = door_for(seed).send(request.clone());
        if reply.status != 200 {
            refusals += 1;
            continue;
        }
        let units = reply.json()["units"].take();
        for (item, available) in ITEMS.into_iter().zip(&mut available) {
            let reserved = std::mem::replace(available, gate.counts(item).available) - *available;
            let seen = units[item].as_f64().unwrap_or(0.0);
            let request = request.bytes();
            let request = request.escape_ascii();
            assert!(reserved as f64 >= seen, "seed {seed}: PHP saw {seen} of {item}, {reserved} reserved: {request}");
        }
        purchases += u64::from(ITEMS.iter().any(|item| units.get(item).is_some()));
    }

    println!("{cases} spellings: {purchases} bought, {refusals} refused");
    assert!(purchases >= cases / 10 && refusals >= cases / 10, "the spellings no longer probe both sides");
    let reached_php = shop.requests().len() as u64;
    assert_eq!(reached_php, cases - refusals, "a request that PHP saw was not judged");
}

#[test]
fn what_browsers_send_is_never_refused() {
    let shop = Shop::start_fixture("spellings");
    let gate = Gate::start(config(&shop));
    let nginx = Nginx::before(&gate);
    let fields = [("item_id", "1001"), ("note", "two\r\nlines, 100% \"ü\" --"), ("item_num", "2")];
    let form = "csrf=a%2Bb%3D&item_id=1001&item_num=2&note=%E4%BD%A0+x&tags%5B%5D=a&tags%5B%5D=b&empty=&submit.x=3";
    let cart = json!({"my_cart": [{"id": 77, "num": 1}, {"id": 1001, "num": 2}], "note": "\u{1f600}", "coupon": null});
    let purchases = [
        get("/buy.php?item_id=1001&item_num=2&utm_source=a|b&_=1700000000&off=50%"),
        post("/buy.php").form(form),
        post("/buy.php?item_id=1001").form(form).chunked(16),
        post("/buy.php").form(form).header("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8"),
        post("/buy.php").multipart("----WebKitFormBoundary7MA4YWxkTrZu0gW", b"\x89PNG\r\n--", &fields),
        post("/buy.php").multipart("----geckoformboundary9b1c4e0f5a7d2c3e8f6a1b0d4c7e9f2a", b"", &fields),
        post("/buy.php").multipart("---------------------------735323031399963166993862150", b"x", &fields),
        post("/buy.php").json(json!({"item_id": 1001, "item_num": "2"})),
        post("/buy.php?item_id=1001&item_num=2").json(""),
        post("/buy.php?item_id=1001&item_num=2").body("hello").header("Content-Type", "text/plain;charset=UTF-8"),
        post("/?go_to=order%2Fcreate").form(form),
        post("/basket.php").form("my_cart%5B0%5D%5Bid%5D=1001&my_cart%5B0%5D%5Bnum%5D=2"),
        post("/api.php").json(&cart).header("Content-Type", "application/json;charset=utf-8"),
        post("/api.php").json(format!("{cart:#}\n")).header("Content-Type", "text/plain;charset=UTF-8"),
    ];
    let count = purchases.len() as u64;

    for (buyer, purchase) in purchases.into_iter().enumerate() {
        let purchase = purchase.cookie("_ga", "GA1.2.3").cookie("prefs", r#"{"a":1}"#).buyer(buyer).cookie("_ga", "4");
        assert_eq!(nginx.send(purchase).json()["units"]["1001"], 2, "case {buyer}");
    }
    gate.expect_counts("1001", Counts::available(1_000_000 - 2 * count).sold(2 * count));
}

#[test]
fn what_curl_sends_is_never_refused() {
    let shop = Shop::start_fixture("spellings");
    let gate = Gate::start(config(&shop));
    let url = format!("{}/buy.php", gate.endpoint().url("http"));
    let photo = format!("photo=@{}", gate.write("photo.jpg", [0xff; 100_000]).display());
    let spellings: [&[&str]; 6] = [
        &["--get", "-d", "item_id=1001"],
        &["--http1.0", "-d", "item_id=1001", "--data-urlencode", "note=a&b"],
        &["-d", "item_id=1001", "-H", "Transfer-Encoding: chunked"],
        &["-d", r#"{"item_id": 1001}"#, "-H", "Content-Type: application/json"],
        &["-F", "item_id=1001", "-F", "note=hi;type=text/plain"],
        &["-F", &photo, "-F", "item_id=1001", "-H", "Expect: 100-continue"],
    ];

    for (buyer, arguments) in spellings.into_iter().enumerate() {
        let common = ["--disable", "--silent", "--noproxy", "*", "--max-time", "30", "-b", &format!("uid={buyer}")];
        let reply = run(program("curl").args(common).args(arguments).arg(&url)).succeeded().stdout;
        assert!(reply.contains(r#""1001":1"#), "{arguments:?}: {reply}");
    }
    gate.expect_counts("1001", Counts::available(1_000_000 - 6).sold(6));
}
