//! What is not part of a sale passes unchanged, to PHP-FPM and to an HTTP shop alike.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::*;

/// Runs a check on a gate before PHP-FPM, and again on one before an HTTP shop.
fn on_both_upstreams(check: impl Fn(&Shop, &Gate)) {
    let shop = Shop::start();
    check(&shop, &Gate::start(Config::sale(&shop, 1)));

    println!("now with an HTTP shop");
    let web_server = Nginx::serving(&[(&shop, 1)]);
    let servers = format!("upstream.servers = '{}'", web_server.endpoint().url("http"));
    check(&shop, &Gate::start(Config::sale(&shop, 1).with(&servers).without("upstream.root")));
}

fn noise(length: usize) -> (Vec<u8>, String) {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let digest = hex::encode(Sha256::digest(&bytes));
    (bytes, digest)
}

#[test]
fn a_request_arrives_as_it_was_sent() {
    on_both_upstreams(|_, gate| {
        let request = post("/echo.php?a=%2F+b&a2[]=1").form("note=caf%C3%A9").cookie("theme", "dark");
        let seen = gate.send(request.header("Authorization", "Bearer abc").header("X-Note", "café")).json();

        assert_eq!(seen["server"]["REQUEST_URI"], "/echo.php?a=%2F+b&a2[]=1");
        assert_eq!(seen["server"]["HTTP_HOST"], "shop.test");
        assert_eq!(seen["server"]["HTTP_AUTHORIZATION"], "Bearer abc");
        assert_eq!(seen["server"]["HTTP_X_NOTE"], "café");
        assert_eq!(seen["get"], json!({"a": "/ b", "a2": ["1"]}));
        assert_eq!((&seen["post"], &seen["cookie"]), (&json!({"note": "café"}), &json!({"theme": "dark"})));
    });
}

#[test]
fn big_and_chunked_bodies_arrive_whole() {
    let (body, digest) = noise(5_000_000);
    on_both_upstreams(|_, gate| {
        let upload = post("/echo.php").method("PUT").body(body.clone());

        assert_eq!(gate.send(upload.clone()).json()["body_sha256"], digest);
        assert_eq!(gate.send(upload.chunked(70_001)).json()["body_sha256"], digest);
        assert_eq!(gate.send(post("/echo.php").form("a=1&b=2").chunked(3)).json()["post"], json!({"a": "1", "b": "2"}));
    });
}

#[test]
fn a_big_upload_passes_on_a_path_that_can_buy_unless_it_names_a_sale_item() {
    let (file, digest) = noise(3_000_000);
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).without("route.path").with("route.params.id = '*'"));
    let upload = |fields| post("/echo.php").multipart("----FormBoundary7MA4", &file, fields).buyer("ann");

    assert_eq!(gate.send(upload(&[("note", "hello")])).json()["files"]["upload"], digest);
    assert_eq!(gate.send(upload(&[("id", "77")])).json()["files"]["upload"], digest);
    gate.send(upload(&[("id", "1001")])).assert_refused(413, "too_large");
}

#[test]
fn a_big_download_arrives_whole() {
    on_both_upstreams(|_, gate| {
        let reply = gate.send(get("/reply.php?body=0123456789&times=2000000"));

        assert!(reply.assert_ok().body == b"0123456789".repeat(2_000_000), "{} bytes", reply.body.len());
    });
}

#[test]
fn a_download_starts_before_the_script_ends() {
    on_both_upstreams(|shop, gate| {
        let hold = shop.hold("php");
        let mut download = gate.begin(get("/reply.php?body=x&times=500000&stall_after=php"));

        wait_until("the first bytes", || download.is_answered());
        hold.release();

        assert!(download.reply().text().ends_with("xthe end"));
    });
}

#[test]
fn statuses_and_repeated_headers_are_relayed() {
    on_both_upstreams(|_, gate| {
        let headers = "header[]=Set-Cookie:a=1&header[]=Set-Cookie:b=2&header[]=Location:/next";
        for status in [201, 302, 404, 429, 500] {
            let reply = gate.send(get(format!("/reply.php?warn&status={status}&body=hello&{headers}")));

            assert_eq!((reply.outcome(), reply.text()), (status.to_string(), "hello".into()));
            assert_eq!(reply.headers("Set-Cookie"), ["a=1", "b=2"]);
            assert_eq!((reply.header("Location"), reply.header("Status")), (Some("/next"), None));
        }
    });
}

#[test]
fn replies_without_a_body_keep_the_connection_in_step() {
    on_both_upstreams(|_, gate| {
        let mut connection = gate.endpoint().try_connect().unwrap();

        for (method, status) in [("HEAD", 200), ("GET", 204), ("GET", 304), ("GET", 200)] {
            let request = get(format!("/reply.php?status={status}&body=hello")).method(method);
            assert_eq!(connection.exchange(&request).unwrap().status, status);
        }
    });
}

#[test]
fn a_scripts_wrong_content_length_neither_hangs_nor_spills_into_the_next_reply() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let nginx = Nginx::before(&gate);

    for length in [2, 500] {
        let reply = nginx.send(get(format!("/reply.php?body=hello&header[]=Content-Length:{length}")));

        assert_eq!(reply.text(), "hello");
        assert_eq!(nginx.send(get("/reply.php?body=next")).text(), "next");
    }
}

#[test]
fn a_head_near_the_limit_is_framed_for_fpm() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let (query, cookie) = ("q".repeat(25_000), "c".repeat(35_000));

    let seen = gate.send(get(format!("/echo.php?q={query}")).cookie("c", &cookie)).json();

    assert!(seen["get"]["q"] == query && seen["cookie"]["c"] == cookie);
}

#[test]
fn php_sees_the_visitors_address_host_and_scheme() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let nginx = Nginx::before(&gate);

    let plain = nginx.send(get("/echo.php").via("192.0.2.7").header("X-Forwarded-Proto", "https")).json();
    let secure = gate.send(get("/echo.php").header("X-Forwarded-Proto", "https")).json();

    assert_eq!(plain["server"]["REMOTE_ADDR"], "192.0.2.7");
    assert_eq!(plain["server"]["SERVER_NAME"], "shop.test");
    assert_eq!((&plain["server"]["REQUEST_SCHEME"], plain["server"].get("HTTPS")), (&json!("http"), None));
    assert_eq!((&secure["server"]["HTTPS"], &secure["server"]["SERVER_PORT"]), (&json!("on"), &json!("443")));
}

#[test]
fn raw_quotes_in_a_query_survive_nginx_and_are_still_read() {
    on_both_upstreams(|_, gate| {
        let nginx = Nginx::before(gate);

        let seen = nginx.send(get(r#"/echo.php?filter={"a":"<é>"}"#)).json();
        assert_eq!(seen["get"]["filter"], r#"{"a":"<é>"}"#);
        assert_eq!(seen["server"].get("HTTP_STOCKGATE_QUERY"), None);
        nginx.send(buy_with("ann", r#"note="hi""#)).assert_sold();
        nginx.send(buy_with("bob", r#"note="hi""#)).assert_refused(409, "sold_out");
    });
}

#[test]
fn nginx_follows_x_accel_redirect() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let nginx = Nginx::before_all(&[&gate], "location = /invoice.txt { internal; }");
    nginx.publish("invoice.txt", "paid");

    assert_eq!(nginx.send(get("/reply.php?header[]=X-Accel-Redirect:/invoice.txt")).text(), "paid");
}

#[test]
fn concurrent_visitors_each_get_their_own_reply() {
    on_both_upstreams(|_, gate| {
        std::thread::scope(|scope| {
            for visitor in 0..24 {
                scope.spawn(move || {
                    for page in 0..10 {
                        let name = format!("{visitor}-{page}");
                        gate.begin(get("/reply.php?body=abandoned")).hang_up();
                        assert_eq!(gate.send(get(format!("/reply.php?body={name}"))).text(), name);
                    }
                });
            }
        });
    });
}
