//! Reading the config again, by signal and by command.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use rustix::process::Signal;

use super::*;

#[test]
fn a_signal_or_the_command_applies_the_file() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    gate.configure(Config::sale(&shop, 2));
    gate.signal(Signal::HUP);
    gate.expect_counts("1001", Counts::available(2));
    gate.write("deny.txt", "192.0.2.9\n");
    gate.configure(Config::sale(&shop, 2).with("filter.deny_ips_file = 'deny.txt'"));
    gate.operate("reload");

    gate.send(buy("ann").via("192.0.2.9")).assert_refused(403, "blocked_ip");
    assert!(shop.orders().is_empty());
}

#[test]
fn a_bad_file_changes_nothing_and_raises_an_alarm_until_it_is_mended() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for (mistake, complaint) in [
        ("limits.per_buyr = 'off'", "per_buyr"),
        ("threads = 7", "a change of `threads` needs a restart"),
        ("sale.name = 'fones'", "the sale \"phones\" is open"),
    ] {
        gate.configure(Config::sale(&shop, 50).with(mistake));
        assert_says(&gate.refuses("reload"), complaint);
    }
    gate.configure("[upstream");
    gate.signal(Signal::HUP);
    wait_until("four failures", || gate.log().matches("the reload failed").count() == 4);

    assert_eq!(gate.alarms(), ["reload_failed"]);
    assert_says(&gate.refuses("status"), "give both --admin and --state-dir");
    gate.operate(&format!("status --admin {} --state-dir {}", gate.admin(), gate.path("state").display()));
    gate.send(buy("ann")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));
    gate.configure(Config::sale(&shop, 1));
    gate.operate("reload");
    assert!(gate.alarms().is_empty());
}

#[test]
fn check_points_out_an_emptied_list_and_an_invisible_space() {
    let shop = Shop::start();
    let gate = Gate::stopped(Config::sale(&shop, 1).with("filter.deny_ips_file = 'deny.txt'"));
    gate.write("deny.txt", "");
    assert_says(&gate.cli(&["check"]).succeeded().text(), "a list file has no addresses");

    gate.configure("shadow =\u{a0}true");
    assert_says(&gate.cli(&["check"]).failed().text(), "no-break");
}

#[test]
fn a_reload_keeps_the_line_and_the_rate_limits() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits.per_buyer = '1/1h'"));
    let hold = shop.hold("php");
    let mut refused = gate.begin(buy_with("ann", "stall=php&shop=refuse"));
    shop.wait_for_requests(1);
    let mut runner_up = gate.begin(buy("bob"));
    wait_until("bob to line up", || gate.status()["sales"]["phones"]["totals"]["waiting"] == 1);

    gate.operate("reload");
    hold.release();

    refused.reply().assert_ok();
    runner_up.reply().assert_sold();
    gate.operate("stock add 1001 1");
    gate.send(buy("ann")).assert_refused(429, "rate_limited");
    assert_eq!(shop.buyers(), ["bob"]);
}

#[test]
fn a_hundred_reloads_under_load_lose_no_request_and_change_no_count() {
    const STOCK: usize = 1000;
    let shop = Shop::start();
    let config =
        |round: usize| Config::sale(&shop, STOCK as u64).with(&format!("upstream.max_in_flight = {}", 8 + round % 2));
    let gate = Gate::start(config(0));
    let (is_done, sent) = (AtomicBool::new(false), AtomicUsize::new(0));
    let visit = |_| match sent.fetch_add(1, Relaxed) {
        number if number % 2 == 0 => buy(number).via(address_of(number)),
        _ => get("/index.php"),
    };

    thread::scope(|scope| {
        let load = scope.spawn(|| {
            for _ in (0..200).take_while(|_| !is_done.load(Relaxed)) {
                let tally = Crowd { requests: 200, connections: 8 }.send(&gate, visit);
                tally.assert_only(&["200", "sold_out", "all_held"]);
            }
        });
        for round in 1..=100 {
            wait_until("more requests", || sent.load(Relaxed) >= round * 40 || load.is_finished());
            gate.configure(config(round));
            gate.api(post("/api/reload")).assert_ok();
        }
        is_done.store(true, Relaxed);
    });

    gate.expect_counts("1001", Counts::available(0).sold(STOCK as u64));
    assert_eq!((shop.orders().len(), shop.distinct_buyers()), (STOCK, STOCK));
    let counted: u64 = gate.status()["requests"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
    assert_eq!(counted, sent.load(Relaxed) as u64);
    println!("{counted} requests during the reloads");
}
