//! Metrics, live samples and the log.

use std::fs::File;

use super::*;

#[test]
fn metrics_pass_promtool_and_take_no_label_from_a_request() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("shadow = true"));
    gate.send(buy("ann")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));
    gate.send(buy("visitor"));
    gate.send(get("/visitor"));

    let metrics = gate.admin().send(get("/metrics")).assert_ok().text();

    let scraped = File::open(gate.write("metrics.txt", &metrics)).unwrap();
    run(program("promtool").args(["check", "metrics"]).stdin(scraped)).succeeded();
    for line in [
        r#"stockgate_requests_total{outcome="purchase"} 1"#,
        r#"stockgate_shadow_refusals_total{code="sold_out"} 1"#,
        r#"stockgate_item_units{item="1001",sale="phones",state="sold"} 1"#,
        r#"stockgate_shop_duration_seconds_count{class="winner"} 1"#,
    ] {
        assert_says(&metrics, line);
    }
    assert!(!metrics.contains("visitor"));
    gate.admin().send(get("/readyz")).assert_ok();
}

#[test]
fn live_samples_add_up_to_the_requests_and_name_the_heaviest_address() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 0));

    Crowd { requests: 2000, connections: 2 }.send(&gate, |buyer| buy(buyer).via(address_of(buyer % 2 * buyer)));

    let sampled = |live: &Value| -> u64 {
        live["samples"].as_array().unwrap().iter().filter_map(|sample| sample["requests"]["sold_out"].as_u64()).sum()
    };
    let live = wait_for("the samples", || Some(gate.api(get("/api/live")).json()).filter(|live| sampled(live) == 2000));
    assert_eq!(live["addresses"][0]["address"], address_of(0).to_string());
}

#[test]
fn the_json_log_has_every_fate_and_action_and_no_secret() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 2).with("log.format = 'json'");
    let mut gate = Gate::start(&config);
    let with_secrets = |buyer: &str, behaviour: &str| {
        let request = buy_with(buyer, &format!("shop={behaviour}&password=hunter2"));
        request.cookie("PHPSESSID", "hunter2").header("Authorization", "Bearer hunter2")
    };

    for (buyer, behaviour) in [("ann", "refuse"), ("bob", "sell"), ("cat", "die")] {
        gate.send(with_secrets(buyer, behaviour));
    }
    let resolve = format!("resolve {} --as sold", gate.doubt_of("cat"));
    Crowd { requests: 500, connections: 2 }.send(&gate, |buyer| with_secrets(&buyer.to_string(), "sell"));
    let commands =
        "cancel --buyer bob,stock add 1001 1,pause,resume,shed 5,busy on,ban 192.0.2.1,unban 192.0.2.1,reload";
    [&*resolve].into_iter().chain(commands.split(',')).for_each(|command| drop(gate.operate(command)));
    gate.configure(config.with("redis = 'rediz://shop:hunter2@localhost'\nredis_pasword = 'hunter2'"));
    gate.refuses("reload");
    gate.stop();

    let log = gate.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let all = |message: &str, field: &str| {
        let lines = lines.iter().filter(|line| text(&line["message"]).starts_with(message));
        lines.map(|line| text(&line[field])).collect::<Vec<_>>()
    };
    let mut fates: Vec<_> = all("reservation", "buyer").into_iter().zip(all("reservation", "fate")).collect();
    fates.sort();
    assert_eq!(format!("{fates:?}"), r#"[("ann", "released"), ("bob", "sold"), ("cat", "in_doubt")]"#);
    assert_eq!(
        all("operator", "action").join(" "),
        "resolve cancel stock pause resume shed busy ban unban reload reload"
    );
    assert!((1..100).contains(&all("refusal", "code").len()), "{log}");
    assert_says(&log, "unknown key `redis_pasword`");
    assert!(!log.contains("hunter2") && !log.contains(&gate.token()), "{log}");
}
