//! What visitors see through a real Nginx.

use rustix::process::Signal;
use sha2::{Digest, Sha256};

use super::*;

fn with_and_without_kept_connections(stock: u64, test: impl Fn(&Shop, &Gate, &Nginx)) {
    for keeps_connections in [false, true] {
        let shop = Shop::start();
        let (gate, door) = start(&shop, stock, "");
        test(&shop, &gate, &Nginx::passing_fastcgi(&door, &shop, keeps_connections));
    }
}

#[test]
fn a_crowd_buys_exactly_the_stock_by_a_path_that_only_nginx_knows() {
    with_and_without_kept_connections(20, |shop, gate, nginx| {
        let click = |buyer| post("/flash/1001").buyer(buyer).via(address_of(buyer));
        let tally = Crowd { requests: 1000, connections: 32 }.send(nginx, click);

        tally.assert_only(&["200", "sold_out", "all_held"]);
        assert_eq!((shop.orders().len(), shop.distinct_buyers(), shop.requests().len()), (20, 20, 20));
        gate.expect_counts("1001", Counts::available(0).sold(20));
        nginx.send(buy("late")).assert_refused(409, "sold_out");
    });
}

#[test]
fn php_sees_what_it_would_without_the_gate() {
    with_and_without_kept_connections(1, |shop, _, nginx| {
        let direct = Nginx::passing_fastcgi(shop.fastcgi(), shop, false);
        for request in [
            get("/about/us?q=\"<ü>").cookie("a", 1).via("203.0.113.9"),
            post("/echo.php/more/path?x=1").form("a=1&b[]=2").chunked(3),
            get("/echo.php").method("PUT").json("{}").header("Authorization", "Basic YTpi").header("X-Empty", ""),
        ] {
            let [through, expected] = [nginx, &direct].map(|server| {
                let mut seen = server.send(request.clone()).json();
                seen["server"].as_object_mut().unwrap().retain(|name, _| !name.starts_with("REQUEST_TIME"));
                seen
            });
            assert_eq!(through, expected);
            assert_eq!(through["server"]["SHOP_EDITION"], "deluxe");
        }
    });
}

#[test]
fn big_uploads_and_downloads_pass_whole() {
    with_and_without_kept_connections(1, |shop, _, nginx| {
        let upload: Vec<u8> = (0..5_000_000u32).map(|at| (at % 251) as u8).collect();
        let digest: String = Sha256::digest(&upload).iter().map(|byte| format!("{byte:02x}")).collect();

        assert_eq!(nginx.send(post("/echo.php").body(upload.clone())).json()["body_sha256"], digest);
        assert_eq!(nginx.send(post("/echo.php").multipart("x7", &upload, &[])).json()["files"]["upload"], digest);
        assert!(nginx.send(get("/reply.php?body=abcde&times=2000000")).body == b"abcde".repeat(2_000_000));
        nginx.send(buy("ann").body(upload)).assert_refused(413, "too_large");
        nginx.send(buy("ann").multipart("x7", &[0; 500_000], &[])).assert_sold();
        assert_eq!(shop.buyers(), ["ann"]);
    });
}

#[test]
fn the_shops_error_page_is_served_for_a_body_that_nginx_dropped() {
    with_and_without_kept_connections(1, |_, _, nginx| {
        for length in [100, 100_000] {
            let reply = nginx.send(post("/tiny").body(vec![b'x'; length]));
            assert_eq!((reply.status, &reply.json()["server"]["SCRIPT_NAME"]), (413, &"/echo.php".into()));
        }
    });
}

#[test]
fn statuses_and_repeated_cookies_are_relayed() {
    with_and_without_kept_connections(1, |_, _, nginx| {
        let reply = nginx.send(get("/reply.php?status=418&body=tea&header[]=Set-Cookie:a=1&header[]=Set-Cookie:b=2"));
        assert_eq!((reply.status, reply.headers("Set-Cookie"), reply.text()), (418, vec!["a=1", "b=2"], "tea".into()));
        assert_eq!(nginx.send(get("/reply.php?status=204")).status, 204);
        nginx.send(get("/reply.php?body=tea").method("HEAD")).assert_ok();
    });
}

#[test]
fn a_hang_up_loses_a_place_in_line_but_never_a_purchase() {
    with_and_without_kept_connections(1, |shop, gate, nginx| {
        let waiting = |count| wait_until("the line", || gate.status()["sales"]["phones"]["totals"]["waiting"] == count);
        let hold = shop.hold("php");
        let winner = nginx.begin(buy_with("ann", "stall=php"));
        shop.wait_for_requests(1);
        let runner_up = nginx.begin(buy("bob"));
        waiting(1);

        winner.hang_up();
        runner_up.hang_up();

        waiting(0);
        hold.release();
        gate.expect_counts("1001", Counts::available(0).sold(1));
        assert_eq!(shop.buyers(), ["ann"]);
    });
}

#[test]
fn a_drain_finishes_the_purchase_and_does_not_wait_for_idle_connections() {
    let shop = Shop::start();
    let (mut gate, door) = start(&shop, 1, "");
    let (nginx, hold) = (Nginx::passing_fastcgi(&door, &shop, true), shop.hold("php"));
    let mut purchase = nginx.begin(buy_with("ann", "stall=php"));
    shop.wait_for_requests(1);
    nginx.send(get("/echo.php")).assert_ok();

    gate.signal(Signal::TERM);
    wait_until("the drain", || gate.admin().send(get("/readyz")).status == 503);
    hold.release();

    purchase.reply().assert_sold();
    assert!(gate.wait_for_exit().success());
    assert_eq!(shop.buyers(), ["ann"]);
}
