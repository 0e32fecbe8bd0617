//! Stock released at set times.

use jiff::{SignedDuration, Timestamp};

use super::*;

pub fn waves(seconds_and_units: &[(i64, u32)]) -> String {
    let wave = |(seconds, units): &(i64, u32)| {
        let at = Timestamp::now() + SignedDuration::from_secs(*seconds);
        format!("{{ at = {at:.3}, stock = {{ 1001 = {units} }} }}")
    };
    format!("sale.wave = [{}]", seconds_and_units.iter().map(wave).collect::<Vec<_>>().join(", "))
}

#[test]
fn a_wave_comes_at_its_time_and_only_once() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();

    gate.configure(Config::sale(&shop, 1).with(&waves(&[(2, 1), (3600, 50)])));
    gate.operate("reload");
    gate.expect_counts("1001", Counts::available(1).sold(1));
    gate.send(buy("bob")).assert_sold();
    gate.operate("reload");
    gate.stop();
    gate.resume();

    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert!(gate.status()["sales"]["phones"]["next_wave"].is_string());
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn a_wave_missed_while_the_gate_was_down_adds_to_the_operators_total() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1).with(&waves(&[(3600, 5)])));
    gate.operate("stock set 1001 10");

    gate.restart_with(Config::sale(&shop, 1).with(&waves(&[(-60, 5)])));

    assert_eq!(gate.counts("1001"), Counts::available(15));
}

#[test]
fn loading_the_sheet_again_does_not_take_back_a_wave() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 0).without("sale.stock");
    let mut gate = Gate::start(config.clone().with(&waves(&[(3600, 5)])));
    load_sheet(&gate, "item,stock\n1001,10", &[]).succeeded();
    gate.restart_with(config.with(&waves(&[(-60, 5)])));

    let again = load_sheet(&gate, "item,stock\n1001,10", &[]).succeeded().stdout;

    assert_says(&again, "0 item(s) changed");
    assert_eq!(gate.counts("1001"), Counts::available(15));
}
