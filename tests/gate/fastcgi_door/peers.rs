//! Who may use the door, and what becomes of input that Nginx would never send.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::*;
use crate::harness::fastcgi::{PARAMS, STDIN, begin, record};

/// All of a purchase but its body.
fn opening(script: &Path, length: &str) -> Vec<u8> {
    let params = [
        ("SCRIPT_FILENAME", script.to_str().unwrap()),
        ("SCRIPT_NAME", "/buy.php"),
        ("REQUEST_METHOD", "POST"),
        ("CONTENT_TYPE", "application/x-www-form-urlencoded"),
        ("CONTENT_LENGTH", length),
        ("HTTP_COOKIE", "uid=ann"),
    ];
    fastcgi::opening(params)
}

fn purchase(script: &Path, length: &str) -> Vec<u8> {
    [opening(script, length), record(STDIN, b"id=1001"), record(STDIN, b"")].concat()
}

/// All that the gate says before it closes the connection.
fn exchange(source: &str, door: &Port, input: &[u8]) -> String {
    let address = |text: String| text.parse::<SocketAddr>().unwrap().into();
    let mut socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    socket.bind(&address(format!("{source}:0"))).unwrap();
    socket.connect(&address(door.to_string())).unwrap();
    let _ = socket.write_all(input);
    let mut output = Vec::new();
    if let Err(error) = socket.read_to_end(&mut output) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the gate kept the connection open");
    }
    String::from_utf8_lossy(&output).into_owned()
}

#[test]
fn malformed_or_stalled_input_never_reaches_php() {
    let (shop, door) = (Shop::start(), Port::claim());
    let changes = format!("listen_fastcgi = '{door}'\nlimits.client_timeout = '1s'");
    let (_gate, script) = (Gate::start(Config::sale(&shop, 1).with(&changes)), shop.root().join("buy.php"));

    for (input, refusal) in [
        (purchase(&script, "5"), "bad_request"),
        (purchase(&script, "9"), "bad_request"),
        (purchase(&script, "-7"), "bad_request"),
        ([begin(), record(PARAMS, b"\x7f\x7fshort"), record(PARAMS, b"")].concat(), "bad_request"),
        ([begin(), record(PARAMS, &[1; 60_000]).repeat(3)].concat(), "too_large"),
        (begin(), "too_slow"),
        (opening(&script, "7"), "too_slow"),
        (opening(&script, "900000"), "too_slow"),
        (purchase(&shop.root().join("../outside.php"), "7"), "not_found"),
    ] {
        let answer = exchange("127.0.0.1", &door, &input);
        assert!(answer.contains(&format!("stockgate-refusal: {refusal}")), "{refusal}: {answer}");
    }
    for input in [get("/buy.php").bytes(), record(STDIN, b"id=1001"), [begin(), begin()].concat()] {
        assert_eq!(exchange("127.0.0.1", &door, &input), "");
    }

    assert!(shop.requests().is_empty());
    assert!(exchange("127.0.0.1", &door, &purchase(&script, "7")).contains("Status: 200"));
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn only_trusted_peers_are_heard() {
    let (shop, door) = (Shop::start(), Port::claim());
    let gate =
        Gate::start(Config::sale(&shop, 1).with(&format!("listen_fastcgi = '{door}'\ntrusted_proxies = '127.0.0.1'")));
    let purchase = purchase(&shop.root().join("buy.php"), "7");

    assert_eq!(exchange("127.0.0.2", &door, &purchase), "");

    gate.expect_log("trusted_proxies");
    assert!(shop.requests().is_empty());
    assert!(exchange("127.0.0.1", &door, &purchase).contains("Status: 200"));
}

#[test]
fn the_socket_is_closed_to_other_users() {
    let shop = Shop::start();
    for (setting, mode) in [("", 0o660), ("socket_mode = '0600'", 0o600)] {
        let (gate, _) = start(&shop, 1, setting);
        assert_eq!(gate.path("fcgi.sock").metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}
