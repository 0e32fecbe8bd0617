//! Pause, shed and the busy page.

use super::*;

#[test]
fn a_pause_stops_one_sale_or_all_and_survives_a_crash() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 5).with(SECOND_SALE));

    gate.operate("pause --sale phones");
    gate.kill();
    gate.resume();
    gate.send(buy("ann")).assert_refused(503, "paused");
    gate.send(buy_item("bob", "2001")).assert_sold();

    gate.operate("pause");
    gate.send(buy_item("cat", "2001")).assert_refused(503, "paused");
    gate.send(get("/echo.php")).assert_ok();
    assert_says(&gate.refuses("resume --sale cases"), "set for all sales");

    gate.operate("resume");
    gate.send(buy("dan")).assert_sold();
    assert_eq!(shop.buyers(), ["bob", "dan"]);
}

#[test]
fn a_pause_empties_the_line_and_lets_a_forward_finish() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let hold = shop.hold("php");
    let mut winner = gate.begin(buy_with("ann", "stall=php"));
    shop.wait_for_requests(1);
    let mut runner_up = gate.begin(buy("bob"));
    wait_until("bob to line up", || gate.status()["sales"]["phones"]["totals"]["waiting"] == 1);

    gate.operate("pause");

    runner_up.reply().assert_refused(503, "paused");
    hold.release();
    winner.reply().assert_sold();
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn resume_ends_the_pause_that_doubts_caused() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2).with("limits = { doubts_in_a_row = 1, doubt_pause = '1h' }"));
    gate.send(buy_with("ann", "shop=fail"));
    assert_eq!(gate.alarms()[0], "doubt_pause");

    gate.operate("resume");

    gate.send(buy("bob")).assert_sold();
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn shedding_turns_away_its_share_of_sale_requests() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    gate.operate("shed 30%");
    // Those that pass name no buyer, so that PHP has nothing to do.
    let tally = Crowd { requests: 2000, connections: 2 }.send(&gate, |_| post("/buy.php?id=1001"));
    assert!((450..750).contains(&tally.count("overloaded")), "{tally:?}");

    gate.operate("shed 100 --sale phones");
    gate.send(buy("ann")).assert_refused(503, "overloaded");
    gate.send(get("/echo.php")).assert_ok();
    gate.operate("shed 0");
    gate.send(buy("bob")).assert_sold();
    assert_eq!(shop.buyers(), ["bob"]);
}

#[test]
fn the_busy_page_spares_callbacks_and_allowed_addresses() {
    let shop = Shop::start();
    let spared = "filter.allow_ips = '192.0.2.1'\n[[route]]\naction = 'callback'\npath = '/notify.php'";
    let gate = Gate::start(Config::sale(&shop, 1).with(spared));

    gate.operate("busy on");

    gate.send(get("/echo.php")).assert_refused(503, "overloaded");
    gate.send(buy("ann")).assert_refused(503, "overloaded");
    gate.send(post("/notify.php")).assert_ok();
    gate.send(get("/echo.php").via("192.0.2.1")).assert_ok();
    assert_eq!((shop.requests().len(), gate.alarms()), (2, vec!["busy".to_owned()]));
    gate.operate("busy off");
    gate.send(buy("ann")).assert_sold();
}
