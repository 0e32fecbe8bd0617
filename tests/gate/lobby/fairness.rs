//! Speed wins nothing in a queue.

use std::collections::HashMap;

use super::steps::*;
use crate::harness::*;

const SCRIPTS: usize = 1000;
const PEOPLE: usize = 1000;
const STOCK: usize = 100;

#[test]
fn scripts_that_join_first_win_only_their_share_and_no_shows_strand_nothing() {
    let shop = Shop::start();
    let config = queued_sale(&shop, STOCK as u64).with("sale.pass_ttl = '1s'").with(UPCOMING);
    let gate = Gate::start(&config);
    for (first, requests) in [(0, SCRIPTS), (SCRIPTS, PEOPLE)] {
        Crowd { requests, connections: 64 }.send(&gate, |n| post(QUEUE).buyer(first + n)).assert_only(&["200"]);
    }
    let buyers: HashMap<_, _> = (0..SCRIPTS + PEOPLE).map(|buyer| (join(&gate, buyer), buyer)).collect();

    open(&gate, &config);
    let latecomer = join(&gate, "late");
    let order = drawn_order(&gate);
    assert!(order.len() == buyers.len() && !order.contains(&latecomer));
    // Every other one of those let in never shows up.
    for entrant in order.iter().skip(1).step_by(2) {
        let is_decided = |place: &serde_json::Value| place["status"] != "waiting" || place["state"] == "sold_out";
        let place = wait_for("a turn", || Some(place(&gate, entrant)).filter(is_decided));
        if place["state"] == "sold_out" {
            break;
        }
        gate.send(buy_showing(buyers[entrant], place["pass"].as_str().unwrap_or_default()));
    }

    let winners = shop.buyers();
    let scripts = winners.iter().filter(|buyer| buyer.parse::<usize>().unwrap() < SCRIPTS).count();
    println!("scripts won {scripts} of {}", winners.len());
    assert_eq!((winners.len(), shop.distinct_buyers()), (STOCK, STOCK));
    // The standard deviation is 4.9, so a fair draw fails this less than once in a million runs.
    assert!((25..=75).contains(&scripts), "scripts won {scripts}");
}
