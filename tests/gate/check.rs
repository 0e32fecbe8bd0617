//! `stockgate check`.

use crate::harness::*;

const MISTAKES: &str = r#"
[upstream]
servers = ["fcgi://127.0.0.1:9000"]
root = "."
timeout = 30

[buyer]
from = "cookei:uid"

[limits]
per_buyr = "1/s"
per_ip = "fast"

[[sale]]
name = "phones"
stock = { 1001 = -5 }

[[route]]
action = "buy"
path = "/buy.php"
item = "param:id"
"#;

#[test]
fn every_mistake_is_reported_at_once_with_its_line_and_a_likely_fix() {
    let gate = Gate::stopped(MISTAKES);
    let file = std::fs::read_to_string(gate.path("stockgate.toml")).unwrap();

    let report = gate.cli(&["check"]).failed().text();

    for mistake in ["fcgi:", "timeout", "cookei", "per_buyr", "fast\"", "-5"] {
        let line = file.lines().position(|line| line.contains(mistake)).unwrap() + 1;
        assert!(report.contains(&format!("stockgate.toml:{line}")), "{mistake} on line {line}:\n{report}");
    }
    for fix in ["fastcgi://", "30s", "cookie", "per_buyer", "sold"] {
        assert!(report.contains(fix), "{fix}:\n{report}");
    }
    assert!(gate.fail_to_start().contains("per_buyr"));
}

#[test]
fn a_good_config_passes_with_a_word_on_claimed_ids_and_no_state_is_made() {
    let shop = Shop::start();
    let gate = Gate::stopped(Config::sale(&shop, 1));

    let report = gate.cli(&["check"]).succeeded().text();

    assert!(report.contains("claim"), "{report}");
    assert!(!gate.path("state").exists());
}

#[test]
fn settings_that_cannot_work_together_are_mistakes() {
    let shop = Shop::start();
    let good = || Config::sale(&shop, 1);
    let cases = [
        (good().without("buyer"), "buyer"),
        (good().without("upstream.root"), "root"),
        (good().without("route.path"), "path"),
        (good().without("route.item"), "item"),
        (good().with("sale.name = 'two words'"), "name"),
        (good().with("sale.opens = 2030-01-01T10:00:00"), "offset"),
        (good().with("sale = { opens = 2030-01-02T00:00:00Z, closes = 2030-01-01T00:00:00Z }"), "closes"),
        (good().with("[[sale]]\nname = 'again'\nstock = { 1001 = 1 }"), "1001"),
        (good().with("filter.deny_agents = '(unclosed'"), "(unclosed"),
        (good().with("filter.deny_ips_file = 'missing.txt'"), "missing.txt"),
        (good().with("refusal.soldout.status = 200"), "sold_out"),
    ];

    for (config, hint) in cases {
        let checked = Gate::stopped(config).cli(&["check"]);
        assert!(!checked.success && checked.text().contains(hint), "{hint}: {checked:?}");
    }
}

#[test]
fn broken_toml_and_a_missing_file_are_named() {
    let gate = Gate::stopped("[upstream");

    assert!(gate.cli(&["check"]).failed().text().contains("stockgate.toml:4"));
    assert!(run(Gate::binary().args(["check", "-c", "no-such.toml"])).failed().text().contains("no-such.toml"));
    assert!(run(Gate::binary().arg("check")).failed().text().contains("No config file was read"));
}

#[test]
fn the_shipped_example_passes() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/config/stockgate.toml");

    run(Gate::binary().args(["check", "-c", example])).succeeded();
}
