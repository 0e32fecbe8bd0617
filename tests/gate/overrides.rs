//! Flags and variables.

use crate::harness::*;

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let shop = Shop::start();
    let total = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut gate = Gate::stopped(Config::sale(&shop, 1));
        gate.launch(gate.command(&["run"]).envs(variables.iter().copied()).args(flags));
        gate.counts("1001").available
    };

    assert_eq!(total(&[], &[]), 1);
    assert_eq!(total(&[("STOCKGATE_STOCK", "1001=2")], &[]), 2);
    assert_eq!(total(&[("STOCKGATE_STOCK", "1001=2")], &["--stock", "1001=3"]), 3);
}

#[test]
fn set_reaches_any_key() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 5));

    gate.launch(&mut gate.command(&["run", "--set", "limits.per_ip=1/60m"]));

    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_refused(429, "rate_limited");
    assert!(gate.cli(&["check", "--set", "limits.line_wiat=1s"]).failed().text().contains("line_wait"));
}

#[test]
fn a_one_item_sale_runs_from_flags_alone() {
    let shop = Shop::start();
    let mut gate = Gate::stopped("not even TOML");
    let mut command = Gate::binary();
    command.args(["run", "--listen", &gate.endpoint().to_string(), "--admin", &gate.admin().to_string()]);
    command.arg("--state-dir").arg(gate.path("state")).args(["--upstream", &shop.url(), "--root"]).arg(shop.root());
    command.args("--buyer cookie:uid --path /buy.php --item param:id --stock 1001=1".split(' '));
    gate.launch(command.args(["--sold", "json:code=200", "--refused", "json:code=400"]));

    gate.send(buy_with("ann", "shop=refuse")).assert_ok();
    gate.send(buy("bob")).assert_sold();
    gate.send(buy("cat")).assert_refused(409, "sold_out");

    gate.expect_counts("1001", Counts::available(0).sold(1));
}
