//! Buyers whom the gate verifies: by PHP's session, by a signed token, or by asking the shop.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::carts::{cart_sale, cart_shop, mixed_sale};
use crate::harness::*;

const WHO_AM_I: &str = "[buyer]\nfrom = 'shop'
shop = { path = '/me.php', id = { json = 'user.id' }, credentials = 'cookie:PHPSESSID', failures = '1/m burst 5' }";
const SECRET: &str = "a secret that only the shop and the gate know";

fn members_only(shop: &Shop, changes: &str) -> Gate {
    Gate::start(cart_sale(shop, 10).with("buyer.guests = false").with(changes))
}

#[track_caller]
fn assert_winner_without_secret(gate: &Gate, buyer: &str, secret: &str) {
    gate.expect_counts("1001", Counts::available(9).sold(1));
    let winners = gate.cli(&["winners", "--json"]).succeeded().stdout;
    assert_eq!(serde_json::from_str::<Value>(&winners).unwrap()["buyer"], buyer);
    assert!(!winners.contains(secret) && !gate.log().contains(secret));
}

fn assert_knows_members(shop: &Shop, gate: &Gate) {
    let mut member = Visitor::guest(gate);
    member.add(7).assert_ok();
    member.add(1001).assert_refused(401, "no_buyer");
    member.log_in(7);
    member.add(1001).assert_ok();
    member.check_out().assert_sold();

    Visitor::member(gate, 7).add(1001).assert_refused(409, "buyer_limit");
    assert_eq!(shop.units_ordered("1001"), 1);
    assert_winner_without_secret(gate, "7", member.session.as_ref().unwrap());

    member.send(get("/login.php")).assert_ok();
    wait_until("the logout to count", || member.add(1001).outcome() == "no_buyer");
}

#[test]
fn sessions_in_files_name_the_buyer() {
    for serializer in ["php", "php_serialize"] {
        let shop = cart_shop();
        fs::write(shop.path("sessions.ini"), format!("session.serialize_handler = {serializer}")).unwrap();
        assert_knows_members(&shop, &members_only(&shop, ""));
    }
}

#[test]
fn sessions_in_redis_name_the_buyer() {
    for serializer in ["php", "php_serialize"] {
        let (shop, redis) = (cart_shop(), Redis::start());
        let store = format!("session.save_handler = redis\nsession.save_path = tcp://{}", redis.port);
        fs::write(shop.path("sessions.ini"), format!("{store}\nsession.serialize_handler = {serializer}")).unwrap();
        assert_knows_members(&shop, &members_only(&shop, &format!("buyer.session.redis = '{}'", redis.url())));
        assert!(redis.query::<u64>("DBSIZE") > 0);
    }
}

#[test]
fn the_shop_names_the_buyer_when_asked() {
    let shop = cart_shop();
    assert_knows_members(&shop, &members_only(&shop, &WHO_AM_I.replace("1/m burst 5", "off")));
}

#[test]
fn an_invented_session_is_nobody_and_never_a_path() {
    let shop = cart_shop();
    let gate = members_only(&shop, "");
    fs::create_dir(shop.path("sess_x")).unwrap();
    fs::write(shop.path("upload"), r#"user|a:1:{s:2:"id";i:7;}"#).unwrap();

    for id in ["invented", "x/../upload", "x%2F..%2Fupload", &"a".repeat(256), ""] {
        gate.send(post("/add.php?id=1001").cookie("PHPSESSID", id)).assert_refused(401, "no_buyer");
    }

    assert!(shop.requests().is_empty());
}

#[test]
fn invented_sessions_cause_few_questions_to_the_shop() {
    let shop = cart_shop();
    let gate = members_only(&shop, WHO_AM_I);

    let tally = Crowd { requests: 300, connections: 16 }.send(&gate, |number| {
        post(["/add.php?id=1001", "/checkout.php", "/edit.php"][number % 3])
            .cookie("PHPSESSID", format!("fake{number}"))
    });

    assert!(tally.count("rate_limited") >= 280, "{tally:?}");
    assert!(shop.requests().len() <= 30, "{} requests reached PHP", shop.requests().len());
    Visitor::member(&gate, 7).add(1001).assert_ok();
}

#[test]
fn an_allowed_address_is_not_limited_in_questions() {
    let shop = cart_shop();
    let gate = members_only(&shop, &format!("filter.allow_ips = '127.0.0.1'\n{WHO_AM_I}"));
    for number in 0..10 {
        gate.send(post("/add.php?id=1001").cookie("PHPSESSID", format!("old{number}"))).assert_refused(401, "no_buyer");
    }
}

#[test]
fn nobody_is_looked_up_once_the_item_is_gone() {
    let shop = cart_shop();
    let gate = Gate::start(cart_sale(&shop, 0).with(WHO_AM_I));
    gate.send(post("/add.php?id=1001").cookie("PHPSESSID", "anyone")).assert_refused(409, "sold_out");
    assert!(shop.requests().is_empty());
}

fn sign(algorithm: Algorithm, key: &EncodingKey, claims: &Value) -> String {
    jsonwebtoken::encode(&Header::new(algorithm), claims, key).unwrap()
}

fn assert_checks_tokens(shop: &Shop, gate: &Gate, algorithm: Algorithm, key: &EncodingKey, wrong_secret: &[u8]) {
    let claims = |id: u32, exp: u64| json!({"jti": {"id": id}, "exp": exp, "iss": "shop"});
    let buy = |token: &str| gate.send(post("/buy.php?id=1001").header("Authori-zation", format!("Bearer {token}")));
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let later = jsonwebtoken::get_current_timestamp() + 3600;
    let good = sign(algorithm, key, &claims(7, later));
    let parts: Vec<_> = good.split('.').collect();

    for bad in [
        sign(Algorithm::HS256, &EncodingKey::from_secret(wrong_secret), &claims(7, later)),
        sign(algorithm, key, &claims(7, later - 7200)),
        sign(algorithm, key, &json!({"jti": {"id": 7}, "iss": "another shop"})),
        sign(algorithm, key, &json!({"jti": {"id": 7}, "iss": "shop", "nbf": later})),
        [parts[0], &encode(claims(8, later)), parts[2]].join("."),
        [&encode(json!({"alg": "none"})), parts[1], ""].join("."),
        "nonsense".into(),
    ] {
        buy(&bad).assert_refused(401, "no_buyer");
    }
    buy(&good).assert_sold();
    buy(&sign(algorithm, key, &claims(7, later + 1))).assert_refused(409, "buyer_limit");

    assert_eq!(shop.orders().len(), 1);
    assert_winner_without_secret(gate, "7", parts[2]);
}

fn token_sale(shop: &Shop, key: &str) -> Config {
    let token = format!("{{ from = 'header:Authori-zation', issuer = 'shop', {key} }}");
    Config::sale(shop, 10).with(&format!("buyer = {{ from = 'token:jti.id', token = {token} }}"))
}

#[test]
fn only_a_token_signed_with_the_secret_names_a_buyer() {
    let shop = Shop::start();
    let gate = Gate::start(token_sale(&shop, &format!("secret = '{SECRET}'")));
    assert_checks_tokens(&shop, &gate, Algorithm::HS256, &EncodingKey::from_secret(SECRET.as_bytes()), b"a guess");
}

#[test]
fn only_a_token_signed_with_the_private_key_names_a_buyer() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(token_sale(&shop, "public_key_file = 'public.pem'"));
    let private = run(program("openssl").args(["genrsa", "2048"])).succeeded().stdout;
    let private_file = gate.write("private.pem", &private);
    let public = run(program("openssl").args(["rsa", "-pubout", "-in"]).arg(private_file)).succeeded().stdout;
    gate.write("public.pem", &public);
    gate.resume();

    let key = EncodingKey::from_rsa_pem(private.as_bytes()).unwrap();
    assert_checks_tokens(&shop, &gate, Algorithm::RS256, &key, public.as_bytes());
}

#[test]
fn a_session_id_taken_as_the_buyer_is_never_shown() {
    let (shop, session) = (Shop::start(), "k3j4h5g6f7d8s9a0q1w2e3r4t5");
    let gate = Gate::start(Config::sale(&shop, 10).with("buyer.from = 'cookie:PHPSESSID'"));
    gate.send(post("/buy.php?id=1001").cookie("PHPSESSID", session)).assert_sold();
    gate.expect_log("sold");

    let winners = gate.cli(&["winners"]).succeeded().stdout;
    assert!(winners.contains(",~") && !winners.contains(session) && !gate.log().contains(session), "{winners}");
}

#[test]
fn a_pass_holder_does_not_wait_behind_those_who_ask_for_one() {
    let shop = cart_shop();
    let asking = "sale.pass = true\nbuyer.shop.pass_params = ['stall']";
    let gate = Gate::start(cart_sale(&shop, 10).without("buyer").with(WHO_AM_I).with(asking));
    let ask = |query: &str| post(format!("/_stockgate/sales/phones/pass{query}"));
    let [mut first, others @ ..] = [1, 2, 3, 4, 5, 6, 7].map(|id| Visitor::member(&gate, id));
    let pass = first.send(ask("")).assert_ok().json()["pass"].as_str().unwrap().to_owned();
    let (_hold, so_far) = (shop.hold("php"), shop.requests().len());
    let _crowd = others.map(|member| member.begin(ask("?stall=php")));
    shop.wait_for_requests(so_far + 4);

    let add = post(format!("/add.php?id=1001&stockgate_pass={pass}")).cookie("new", "look-up");

    first.send(add).assert_ok();
    gate.expect_counts("1001", Counts::available(9).held(1));
}

#[test]
fn a_verified_buyers_repeat_click_gets_the_first_answer_whatever_their_cookie_is_called() {
    let shop = cart_shop();
    fs::write(shop.path("sessions.ini"), "session.name = logged_in").unwrap();
    let gate = Gate::start(mixed_sale(&shop, 10, "").with("buyer = { guests = false, session.cookie = 'logged_in' }"));
    let login = gate.send(get("/login.php?user=7"));
    let cookie = login.headers("Set-Cookie").pop().unwrap().split(';').next().unwrap().to_owned();

    let [first, second] = [(); 2].map(|()| gate.send(post("/buy.php?id=1001").header("Cookie", &cookie)));

    assert_eq!(first.assert_sold().text(), second.text());
    assert_eq!(shop.buyers(), ["7"]);
}
