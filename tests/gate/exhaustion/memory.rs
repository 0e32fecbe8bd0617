//! Large requests and replies on many connections, under a cap on the gate's memory.

use super::*;

const CONNECTIONS: usize = 2500;

/// Without `max_buffered`, each of the crowds below needs more than the cap.
fn capped_gate(config: Config) -> Gate {
    Gate::start_under(&["prlimit", "--data=268435456"], config.with(NO_TIMEOUTS).with("limits.max_buffered = '8MiB'"))
}

#[test]
fn unfinished_heads_and_bodies_fill_only_their_share() {
    let shop = Shop::start();
    let gate = capped_gate(sale(&shop, ""));
    let long_head = get("/index.php").header("X-Padding", "x".repeat(60_000));
    let long_body = long_head.clone().method("POST").form(vec![b'x'; 65_000]);

    for (buyer, door) in doors(&gate, &shop).iter().enumerate() {
        for (buyer, request) in [(buyer * 2, &long_head), (buyer * 2 + 1, &long_body)] {
            let mut crowd: Vec<_> = (0..CONNECTIONS).map(|_| door.begin_without_last(30, request)).collect();

            let refused = wait_for("a refusal", || crowd.iter_mut().position(Connection::is_answered));
            door.reply(&mut crowd[refused]).assert_refused(503, "overloaded");
            door.send(buy(buyer)).assert_sold();

            drop(crowd);
            wait_until("the memory to come back", || door.send(request.clone()).outcome() == "200");
        }
    }
    gate.expect_counts("1001", Counts::available(1).sold(4));
}

#[test]
fn kept_connections_give_up_the_buffers_that_they_grew() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, "limits = { max_buffered = '1MiB', client_timeout = '2s' }"));
    let upload = || post("/echo.php").form(vec![b'x'; 300_000]);
    let mut kept = gate.begin(upload());
    kept.reply().assert_ok();

    wait_until("room for another upload", || gate.send(upload()).outcome() == "200");
}

#[test]
fn readers_who_stall_share_one_copy_of_a_large_page() {
    let shop = Shop::start();
    let gate = capped_gate(sale(&shop, "route = [{ action = 'cache', path = '/reply.php', ttl = '1h' }]"));
    let page = get("/reply.php?body=0123456789&times=80000");

    for (buyer, door) in doors(&gate, &shop).iter().enumerate() {
        door.send(page.clone()).assert_ok();
        let mut crowd: Vec<_> = (0..CONNECTIONS / 4).map(|_| door.begin(&page)).collect();
        wait_until("every reply to begin", || crowd.iter_mut().all(Connection::is_answered));

        door.send(buy(buyer)).assert_sold();
        for reader in [0, crowd.len() - 1] {
            assert!(door.reply(&mut crowd[reader]).body == b"0123456789".repeat(80_000));
        }
    }
}

#[test]
fn uploads_that_fill_their_room_on_disk_put_no_purchase_in_doubt() {
    let shop = Shop::start();
    let wordy = "route = { path = '/reply.php', sold = { status = 200 } }";
    let config = sale(&shop, NO_TIMEOUTS).with(wordy).with("limits = { max_body = '1KiB', max_upload = '128KiB' }");
    let gate = Gate::start(config);
    let upload = post("/reply.php").form(vec![b'x'; 100_000]);
    let [door, _] = doors(&gate, &shop);

    let mut crowd = Vec::new();
    wait_until("the room to fill", || {
        crowd.push(door.begin_without_last(1, &upload));
        crowd.iter_mut().any(Connection::is_answered)
    });
    first_reply(&mut crowd).assert_refused(503, "overloaded");

    gate.send(post("/reply.php?id=1001&body=x&times=131000").buyer("ann")).assert_ok();
    gate.expect_counts("1001", Counts::available(4).sold(1));
}

#[test]
fn oversized_heads_are_too_large_by_either_door() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, ""));
    let many_headers = (0..201).fold(buy("ann"), |request, number| request.header(&format!("X-{number}"), 1));

    for door in doors(&gate, &shop) {
        door.send(many_headers.clone()).assert_refused(413, "too_large");
        door.send(buy("ann").header("X-Padding", "x".repeat(70_000))).assert_refused(413, "too_large");
    }
    assert!(shop.requests().is_empty());
}
