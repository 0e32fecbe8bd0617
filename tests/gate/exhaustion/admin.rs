//! The admin listener's own limits.

use super::*;

#[test]
fn silent_connections_cannot_lock_the_operator_out() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, NO_TIMEOUTS));

    let mut silent: Vec<_> = (0..100).map(|_| gate.admin().begin_raw(b"GET /metr")).collect();

    assert_eq!(gate.counts("1001"), Counts::available(5));
    silent.truncate(30);
    silent.into_iter().for_each(Connection::expect_close);
}

#[test]
fn stalled_and_oversized_requests_are_cut_off() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, "limits.client_timeout = '2s'"));
    let stalled = gate.admin().begin_raw(b"GET /metr");
    let orders = || post("/api/orders").header("Authorization", format!("Bearer {}", gate.token()));

    assert_eq!(gate.admin().send(get("/livez").header("X-Padding", "x".repeat(70_000))).status, 431);
    assert_eq!(gate.admin().send(orders().json("[".repeat(100_000))).status / 100, 4);
    let too_large = gate.admin().send(orders().json("").header("Content-Length", 1_u64 << 40));
    assert_eq!((too_large.status, too_large.json()["error"].as_str()), (413, Some("a body is at most 64 MiB")));

    stalled.expect_close();
}
