//! A visitor who trickles or stops reading keeps no PHP slot.

use super::*;

const ONE_SLOT: &str = "upstream = { max_in_flight = 1, queue_wait = '10m', timeout = '10m' }";

#[test]
fn a_reader_who_stalls_loses_the_slot() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, ONE_SLOT).with("limits = { reader_timeout = '300ms', client_timeout = '2s' }"));

    for (buyer, door) in doors(&gate, &shop).iter().enumerate() {
        let mut stalled = door.begin(&get("/reply.php?body=0123456789&times=3000000"));
        wait_until("the reply to begin", || stalled.is_answered());

        door.send(buy(buyer)).assert_sold();
        stalled.expect_close();
    }
}

#[test]
fn an_upload_that_trickles_loses_the_slot() {
    let shop = Shop::start();
    let gate = Gate::start(sale(&shop, ONE_SLOT).with("limits.client_timeout = '1s'"));
    let upload = post("/echo.php").header("Content-Length", 50_000_000).header("Content-Type", "image/png");

    for (buyer, door) in doors(&gate, &shop).iter().enumerate() {
        let (end, drop) =
            if door.root.is_some() { (8, fastcgi::record(fastcgi::STDIN, b"x")) } else { (0, b"x".into()) };
        let mut trickling = door.begin_without_last(end, &upload);
        wait_until("the upload to take the slot", || {
            trickling.write(&drop);
            gate.status()["servers"][0]["in_use"] == 1
        });
        let mut purchase = door.begin(&buy(buyer));

        wait_until("the purchase", || {
            trickling.write(&drop);
            purchase.is_answered()
        });

        door.reply(&mut purchase).assert_sold();
    }
}
