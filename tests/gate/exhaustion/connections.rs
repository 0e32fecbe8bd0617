//! `max_connections`, and the limit on open files.

use super::*;

#[test]
fn idle_connections_make_way_at_the_cap() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, "limits = { max_connections = 2, client_timeout = '2s' }"));

    for (buyer, door) in doors(&gate, &shop).iter().enumerate() {
        let _idle = [door.endpoint.begin_raw(b""), door.endpoint.begin_raw(b"")];
        door.send(buy(buyer)).assert_sold();
    }
}

#[test]
fn visitors_cannot_take_the_descriptors_that_the_shop_redis_and_the_operator_need() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let config = sale(&shop, NO_TIMEOUTS).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    let gate = Gate::start_under(&["prlimit", "--nofile=256"], config);
    gate.expect_log("the limit on open files");
    let mut kept = gate.begin(get("/index.php"));
    kept.reply().assert_ok();
    let upload = post("/buy.php").form(vec![b'x'; 100_000]);

    let _crowd: Vec<_> =
        (0..150).flat_map(|_| doors(&gate, &shop).map(|door| door.begin_without_last(20, &upload))).collect();
    redis.run("CLIENT KILL TYPE normal");

    assert_eq!(gate.counts("1001"), Counts::available(5));
    let answered = || Some(kept.exchange(&buy("ann")).unwrap()).filter(|reply| reply.outcome() != "store_unavailable");
    wait_for("Redis", answered).assert_sold();
    assert!(!gate.log().contains("Too many open files"));
}

#[test]
fn with_no_descriptor_left_the_gate_is_busy_and_the_shop_is_not_down() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, NO_TIMEOUTS));
    let mut kept = gate.begin(get("/index.php"));
    kept.reply().assert_ok();

    gate.limit_open_files(Some(0));
    let (mut visitor, mut operator) = (gate.begin(buy("ann")), gate.admin().begin(get("/readyz")));
    gate.expect_log("cannot accept a connection");
    for request in [buy("bob"), get("/index.php")] {
        kept.exchange(&request).unwrap().assert_refused(503, "overloaded");
    }
    gate.limit_open_files(None);

    assert_eq!(alarms(&gate), "[]");
    visitor.reply().assert_sold();
    operator.reply().assert_ok();
    gate.expect_counts("1001", Counts::available(4).sold(1));
}
