//! With Redis, a change made on one gate reaches the others.

use std::time::Instant;

use super::waves::waves;
use super::*;

fn two_gates(config: Config, redis: &Redis) -> [Gate; 2] {
    let config = config.with(&format!("redis = '{}'\nredis_timeout = '10s'\nthreads = 1", redis.url()));
    let gates = [Gate::start(&config), Gate::start(&config)];
    wait_until("both gates to sell", || gates.iter().all(|gate| gate.status()["ledger"]["state"] == "selling"));
    gates
}

/// Explaining, so that the wait buys nothing.
#[track_caller]
fn wait_for_verdict(gate: &Gate, verdict: &str) {
    let request = r#"{"method": "POST", "target": "/buy.php?id=1002", "headers": [["Cookie", "uid=ann"]], "client": "192.0.2.1"}"#;
    wait_until(verdict, || gate.api(post("/api/explain").json(request)).json()["verdict"] == verdict);
}

#[test]
fn stock_switches_and_bans_reach_the_other_gate() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let [here, there] = two_gates(Config::sale(&shop, 1), &redis);

    for (command, verdict) in [
        ("stock set 1002 0", "sold_out"),
        ("stock add 1002 1", "purchase"),
        ("pause", "paused"),
        ("resume", "purchase"),
        ("shed 100", "overloaded"),
        ("shed 0", "purchase"),
        ("ban --buyer ann", "blocked_buyer"),
        ("busy on", "overloaded"),
        ("ban 192.0.2.1", "blocked_ip"),
        ("unban 192.0.2.1", "overloaded"),
        ("busy off", "blocked_buyer"),
        ("stock remove 1002", "ordinary"),
    ] {
        here.operate(command);
        wait_for_verdict(&there, verdict);
    }
}

#[test]
fn a_wave_comes_once_and_either_gate_resolves_and_lists_its_units() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let [here, there] = two_gates(Config::sale(&shop, 1).with(&waves(&[(2, 1)])), &redis);
    [&here, &there].iter().for_each(|gate| gate.expect_counts("1001", Counts::available(2)));
    here.send(buy_with("ann", "shop=fail"));
    there.send(buy("bob")).assert_sold();

    there.operate(&format!("resolve {} --as sold", there.doubt_of("ann")));

    here.expect_counts("1001", Counts::available(0).sold(2));
    assert_eq!(here.operate("winners"), there.operate("winners"));
    here.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn without_redis_changes_are_refused_and_lists_admit_they_may_be_short() {
    let (shop, mut redis) = (Shop::start(), Redis::start());
    let [here, _there] = two_gates(Config::sale(&shop, 1), &redis);
    here.send(buy("ann")).assert_sold();
    here.expect_counts("1001", Counts::available(0).sold(1));

    redis.kill();
    wait_until("the gate to notice", || here.admin().send(get("/readyz")).status == 503);

    for command in ["stock add 1001 1", "pause", "cancel --buyer ann"] {
        assert_says(&here.refuses(command), "the ledger is unavailable");
    }
    assert_says(&here.refuses("doubts"), "may be incomplete");
    assert_says(&here.cli(&["winners"]).failed().stdout, "phones,1001,ann");
    here.operate("reload");
}

#[test]
fn a_hundred_thousand_items_reach_the_other_gate() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let [here, there] = two_gates(Config::sale(&shop, 1), &redis);
    let rows: String = (1002..101_002).map(|item| format!("{item},0\n")).collect();

    let started = Instant::now();
    load_sheet(&here, &format!("item,stock\n{rows}"), &[]).succeeded();
    println!("loaded: {:.2?}", started.elapsed());
    wait_for_verdict(&there, "sold_out");
    println!("on the other gate: {:.2?}", started.elapsed());

    assert_eq!(there.api(get("/api/sales?limit=0")).json()["sales"]["phones"]["item_count"], 100_001);
}
