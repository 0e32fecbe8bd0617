//! The end of a sale: the shop's database and its log of requests, against the promises and every gate's ledger.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::logbook::Logbook;
use super::plan::ITEMS;
use super::shopper::{STALLS, buy_calmly};
use super::site::Site;
use crate::harness::*;

/// An order that is paid or can be, or the ledger's sale of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Sale {
    order: String,
    item: String,
    units: u64,
    /// The ledger and the shop have no name in common for a guest.
    member: Option<String>,
}

/// A worker that is killed as it saves a session empties it. The gate remembers the member for a moment longer, and the
/// shop writes their order with neither a member nor a guest's email.
const LOST_SESSION: &str = "(lost session)";

pub fn close_the_sale(site: &Site, logbook: &Logbook) {
    site.wait_until_selling();
    wait_until_idle(site);
    let orders = check_orders(site);
    logbook.count("result: orders while faults struck", orders.len() as u64);
    site.wait_for_each_gate(|gate| check_nothing_is_forgotten(gate, &orders));
    let in_doubt = site.gates[0].lock().status()["sales"]["phones"]["totals"]["in_doubt"].as_u64().unwrap();
    logbook.count("result: units in doubt when the faults stopped", in_doubt);

    logbook.note("the records are read");
    read_the_records(site);
    logbook.note("the last crowd comes");
    sell_what_is_left(site);

    let orders = check_orders(site);
    for (item, stock) in ITEMS.into_iter().zip(site.plan.stock) {
        assert_eq!(units_of(&orders, item), stock, "stranded: item {item} is sold out with too few orders");
    }
    site.wait_for_each_gate(|gate| check_ledger_is(gate, &orders));
    check_requests(&site.shop.lock(), logbook);
    site.gates.iter().for_each(|gate| assert!(!gate.lock().log().contains("panicked"), "a gate panicked"));
    logbook.count("result: orders in all", orders.len() as u64);
}

fn wait_until_idle(site: &Site) {
    site.wait_for_each_gate(|gate| {
        let server = &gate.status()["servers"][0];
        let is_idle = server["in_use"] == 0 && server["waiting"] == 0;
        is_idle.then_some(()).ok_or_else(|| format!("a gate never frees its slots: {server}"))
    });
    // Ends the requests that no gate is waiting for any more.
    let mut shop = site.shop.lock();
    shop.stop();
    shop.resume();
}

/// No oversell, and no buyer over their limit. Returns the orders.
fn check_orders(site: &Site) -> BTreeSet<Sale> {
    let rows =
        site.shop.lock().sql("SELECT number, item, quantity, buyer, email FROM orders WHERE status != 'cancelled'");
    let (mut orders, mut by_buyer) = (BTreeSet::new(), BTreeMap::<_, u64>::new());
    for row in rows {
        let [order, item, units, buyer, email] = row.try_into().unwrap();
        let nobody = email.is_empty().then(|| LOST_SESSION.to_owned());
        let (units, member) = (units.parse().unwrap(), Some(buyer).filter(|buyer| buyer != "0").or(nobody));
        *by_buyer.entry((member.clone().unwrap_or(email), item.clone())).or_default() += units;
        orders.insert(Sale { order, item, units, member });
    }
    for (item, stock) in ITEMS.into_iter().zip(site.plan.stock) {
        let ordered = units_of(&orders, item);
        assert!(ordered <= stock, "oversold: {ordered} of {stock} units of item {item}");
    }
    for ((buyer, item), units) in by_buyer {
        assert!(units <= site.plan.max_per_buyer, "over the limit: buyer {buyer} has {units} of item {item}");
    }
    orders
}

fn check_nothing_is_forgotten(gate: &Gate, orders: &BTreeSet<Sale>) -> Result<(), String> {
    ITEMS.into_iter().try_for_each(|item| {
        let (counts, ordered) = (gate.counts(&item.to_string()), units_of(orders, item));
        let is_covered = counts.sold + counts.in_doubt >= ordered;
        is_covered.then_some(()).ok_or_else(|| format!("forgotten: {ordered} of item {item} ordered, but {counts:?}"))
    })
}

/// Unpaid orders are paid or cancelled. No operator helps with the doubts.
fn read_the_records(site: &Site) {
    site.shop.lock().sql("UPDATE orders SET status = IF(number % 2, 'paid', 'cancelled') WHERE status = 'pending'");
    site.configure_records("upstream.timeout = '10s'");
    for gate in &site.gates {
        gate.lock().api(post("/api/reload")).assert_ok();
    }
    site.wait_for_each_gate(|gate| {
        let totals = &gate.status()["sales"]["phones"]["totals"];
        let is_settled = totals["held"] == 0 && totals["in_doubt"] == 0;
        is_settled.then_some(()).ok_or_else(|| format!("stranded: the records leave {totals}"))
    });
    let orders = check_orders(site);
    site.wait_for_each_gate(|gate| check_ledger_is(gate, &orders));
}

fn sell_what_is_left(site: &Site) {
    for (item, stock) in ITEMS.into_iter().zip(site.plan.stock) {
        site.wait_for_each_gate(|gate| {
            // One more than the stock, so that a gate that never says no oversells.
            let outcome = (0..=stock).map(|_| buy_calmly(&site.door, item)).find(|got| got.as_deref() != Some("200"));
            let counts = gate.counts(&item.to_string());
            let is_sold_out = counts == Counts::available(0).sold(counts.sold);
            is_sold_out.then_some(()).ok_or_else(|| format!("stranded: the last crowd gets {outcome:?} at {counts:?}"))
        });
    }
}

/// Order by order. So all gates agree with one another too.
fn check_ledger_is(gate: &Gate, orders: &BTreeSet<Sale>) -> Result<(), String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let sale = |won: &Value| Sale {
        order: text(&won["order"]),
        item: text(&won["item"]),
        units: won["units"].as_u64().unwrap(),
        member: Some(text(&won["buyer"])).filter(|buyer| !buyer.starts_with('~')),
    };
    let winners = gate.api(get("/api/winners")).json();
    let as_the_shop_knows_it = |sale: Sale| {
        let nameless = Sale { member: Some(LOST_SESSION.into()), ..sale.clone() };
        if orders.contains(&nameless) { nameless } else { sale }
    };
    let sales: BTreeSet<_> =
        winners["reservations"].as_array().unwrap().iter().map(sale).map(as_the_shop_knows_it).collect();
    if sales != *orders {
        let (unordered, unsold): (Vec<_>, Vec<_>) =
            (sales.difference(orders).collect(), orders.difference(&sales).collect());
        return Err(format!("disagreement: only the ledger has {unordered:?}, and only the shop {unsold:?}"));
    }
    ITEMS.into_iter().try_for_each(|item| {
        let (counts, ordered) = (gate.counts(&item.to_string()), units_of(orders, item));
        (counts.sold == ordered).then_some(()).ok_or_else(|| format!("disagreement: {ordered} ordered, but {counts:?}"))
    })
}

/// No click reached PHP more often than its shopper sent it. Also counts the mishaps that the shop was asked for.
fn check_requests(shop: &Shop, logbook: &Logbook) {
    let mut arrivals = BTreeMap::<_, usize>::new();
    for query in shop.requests().into_iter().map(|request| request.query).filter(|query| query.contains("click=")) {
        *arrivals.entry(query).or_default() += 1;
    }
    for (query, times) in arrivals {
        let fields: BTreeMap<_, _> = query.split('&').filter_map(|field| field.split_once('=')).collect();
        assert!(times <= fields["copies"].parse().unwrap(), "sent twice: {query} reached PHP {times} times");
        let Some(behaviour) = fields.get("shop") else { continue };
        let stalls = ["delay", "delay_after"].iter().any(|delay| STALLS.contains(&fields[delay].parse().unwrap()));
        logbook.count(format_args!("shop: told to {behaviour}"), times as u64);
        logbook.count("shop: told to stall", (stalls && *behaviour != "refuse").into());
    }
}

fn units_of(sales: &BTreeSet<Sale>, item: u32) -> u64 {
    sales.iter().filter(|sale| sale.item == item.to_string()).map(|sale| sale.units).sum()
}
