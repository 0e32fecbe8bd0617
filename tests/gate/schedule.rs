//! Opening and closing times.

use jiff::{Timestamp, ToSpan};

use crate::harness::*;

#[test]
fn a_sale_refuses_before_it_opens() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("sale.opens = 2999-01-01T10:00:00+08:00"));

    gate.send(buy("ann")).assert_refused(403, "not_open");

    assert_eq!(gate.sale_state("phones"), "upcoming");
    gate.send(post("/buy.php?id=77")).assert_sold();
}

#[test]
fn a_sale_opens_on_time_without_a_restart() {
    let shop = Shop::start();
    let opens = Timestamp::now() + 700.milliseconds();
    let gate = Gate::start(Config::sale(&shop, 2).with(&format!("sale.opens = {opens}")));

    wait_until("the opening", || gate.send(buy("ann")).outcome() != "not_open");

    assert!(Timestamp::now() >= opens);
    assert_eq!((shop.buyers(), gate.sale_state("phones")), (vec!["ann".into()], "open".into()));
}

#[test]
fn a_closed_sale_refuses_or_becomes_ordinary_trade() {
    let shop = Shop::start();
    let closed = Config::sale(&shop, 1).with("sale.closes = 2001-01-01T00:00:00Z");
    let mut gate = Gate::start(&closed);
    gate.send(buy("ann")).assert_refused(410, "closed");
    assert_eq!(gate.sale_state("phones"), "closed");

    gate.restart_with(closed.with("sale.after_close = 'ordinary'"));

    gate.send(post("/buy.php?id=1001&num=3")).assert_sold();
    assert_eq!(gate.counts("1001"), Counts::available(1));
}
