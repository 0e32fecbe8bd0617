//! `stockgate winners`.

use std::fs;

use super::*;

/// Skips what is not a whole line of JSON, such as a complaint.
fn buyers_in(json_lines: &str) -> Vec<String> {
    let winners = json_lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    winners.map(|winner| text(&winner["buyer"])).collect()
}

#[test]
fn winners_come_in_order_and_are_the_shops_orders() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3).with(ORDER_IDS).with(SECOND_SALE));
    for request in [buy("zoe"), buy_with("bob", "shop=refuse"), buy_item("cat", "2001"), buy("ann"), buy("max")] {
        gate.send(request).assert_ok();
    }
    gate.expect_counts("1001", Counts::available(0).sold(3));

    assert_eq!(buyers_in(&gate.operate("winners --json")), shop.buyers());
    gate.operate("cancel --buyer ann");
    let csv = gate.operate("winners --sale phones");

    let middles: Vec<_> = csv.lines().map(|row| row.split(',').collect::<Vec<_>>()[1..6].join(",")).collect();
    assert_eq!(middles, ["sale,item,buyer,units,order", "phones,1001,zoe,1,1", "phones,1001,max,1,4"]);
    assert_says(&gate.refuses("winners --sale fones"), "no sale named");
}

#[test]
fn an_id_like_a_formula_stays_text_in_csv_and_is_exact_in_json() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 3));
    for buyer in ["=1*2", "@a%2C%22b", "a%3B=2"] {
        gate.send(buy(buyer)).assert_sold();
    }
    gate.expect_counts("1001", Counts::available(0).sold(3));

    let csv = gate.operate("winners");

    let cells: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(|row| row.unwrap()[3].to_owned()).collect();
    assert_eq!(cells, ["'=1*2", "'@a,\"b", "a;'=2"]);
    assert_eq!(buyers_in(&gate.operate("winners --format json")), shop.buyers());
}

#[test]
fn following_prints_each_winner_once_through_a_late_resolution_and_a_restart() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 4));
    gate.send(buy_with("ann", "shop=fail"));
    gate.send(buy("bob")).assert_sold();
    let output = gate.path("winners.jsonl");
    let _follower = Process::spawn(&mut gate.command(&["winners", "--follow", "--json"]), output.clone());
    let expect = |buyers: &[&str]| {
        let printed = || buyers_in(&fs::read_to_string(&output).unwrap());
        wait_until("more winners", || printed().len() >= buyers.len());
        assert_eq!(printed(), buyers);
    };

    expect(&["bob"]);
    gate.operate(&format!("resolve {} --as sold", gate.doubt_of("ann")));
    expect(&["bob", "ann"]);
    gate.stop();
    gate.resume();
    gate.send(buy("cat")).assert_sold();

    expect(&["bob", "ann", "cat"]);
    assert_eq!(shop.orders().len(), 3);
}
