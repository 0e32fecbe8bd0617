//! `stock set`, `add` and `remove`.

use super::*;

#[test]
fn a_changed_total_counts_what_is_sold_and_survives_a_crash() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.send(buy("ann")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));

    for command in ["stock set 1001 4", "stock add 1001 3", "stock add 1001 -5"] {
        gate.operate(command);
    }
    gate.kill();
    gate.resume();

    gate.send(buy("bob")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(2));
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn a_removed_item_is_ordinary_trade_and_remembers_its_sales_if_it_returns() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    gate.operate("stock set 1002 1");
    gate.send(buy_item("ann", "1002")).assert_sold();

    assert_says(&gate.operate("stock remove 1002"), "ordinary trade");
    gate.send(buy_item("bob", "1002")).assert_sold();
    gate.restart_with(Config::sale(&shop, 1));
    gate.send(buy_item("cat", "1002")).assert_sold();
    gate.operate("stock set 1002 1");

    gate.send(buy_item("dan", "1002")).assert_refused(409, "sold_out");
    assert_eq!(shop.buyers(), ["ann", "bob", "cat"]);
}

#[test]
fn a_mistaken_change_says_what_is_wrong() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3));

    for (command, complaint) in [
        ("stock add 1001 -4", "a total is from 0"),
        ("stock add 1001 9223372036854775807", "a total is from 0"),
        ("stock add 1002 1", "item 1002 is not in this sale"),
        ("stock remove 1001", "is in the config"),
        ("stock set 1001 1 --sale fones", "no sale named \"fones\"; the config has [\"phones\"]"),
    ] {
        assert_says(&gate.refuses(command), complaint);
    }
    gate.expect_counts("1001", Counts::available(3));
}

#[test]
fn a_total_below_the_sales_raises_the_alarm_and_a_cancellation_pays_it_off_first() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 2));
    gate.send(buy("ann")).assert_sold();
    gate.send(buy("bob")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(2));

    assert_says(&gate.operate("stock set 1001 1"), "Warning");
    assert_says(&gate.operate("status"), "critical: phones: 1 unit(s) taken beyond the total");
    assert_says(&gate.admin().send(get("/metrics")).text(), "stockgate_alarm{code=\"over\"} 1");
    gate.operate("cancel --buyer ann");

    assert!(gate.alarms().is_empty());
    gate.send(buy("cat")).assert_refused(409, "sold_out");
    assert_eq!(shop.orders().len(), 2);
}
