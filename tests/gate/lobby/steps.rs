//! What buyers and operators do in these tests.

use std::fmt::Display;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

pub const STATE: &str = "/_stockgate/sales/phones";
pub const PASS: &str = "/_stockgate/sales/phones/pass";
pub const QUEUE: &str = "/_stockgate/sales/phones/queue";
pub const DRAW: &str = "/_stockgate/sales/phones/draw";
pub const PAGE: &str = "/_stockgate/sales/phones/page";
pub const UPCOMING: &str = "sale.opens = 2999-01-01T00:00:00Z";

/// Open already, with any number of places for an address.
pub fn queued_sale(shop: &Shop, stock: u64) -> Config {
    Config::sale(shop, stock).with("sale = { admission = 'queue', places_per_ip = 'off' }")
}

/// Moves the opening into the past, so that no test has to race it.
pub fn open(gate: &Gate, config: &Config) {
    gate.configure(config.clone().with("sale.opens = 2001-01-01T00:00:00Z"));
    gate.signal(Signal::HUP);
    wait_until("the opening", || gate.send(get(STATE)).json()["state"] != "upcoming");
}

/// Returns the buyer's name in the queue.
#[track_caller]
pub fn join(door: &impl Server, buyer: impl Display) -> String {
    text(&door.send(post(QUEUE).buyer(buyer)).assert_ok().json()["entrant"])
}

pub fn place(door: &impl Server, entrant: &str) -> Value {
    door.send(get(format!("{QUEUE}?entrant={entrant}"))).assert_ok().json()
}

#[track_caller]
pub fn wait_for_place(door: &impl Server, entrant: &str, field: &str, expected: impl Into<Value>) -> Value {
    let expected = expected.into();
    wait_for(&format!("a {field} of {expected}"), || {
        Some(place(door, entrant)).filter(|place| place[field] == expected)
    })
}

/// Returns the pass.
#[track_caller]
pub fn wait_for_turn(door: &impl Server, entrant: &str) -> String {
    text(&wait_for_place(door, entrant, "status", "admitted")["pass"])
}

pub fn buy_showing(buyer: impl Display, pass: &str) -> Request {
    buy_with(buyer, &format!("stockgate_pass={pass}"))
}

/// The published order, once there is one.
pub fn drawn_order(door: &impl Server) -> Vec<String> {
    wait_for("the draw", || Some(door.send(get(DRAW)).json()["order"].as_array()?.iter().map(text).collect()))
}

/// The cookies that a reply sets, as a browser would send them back.
pub fn cookies_of(reply: &Reply) -> String {
    reply.headers("Set-Cookie").iter().filter_map(|line| line.split(';').next()).collect::<Vec<_>>().join("; ")
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().expect("a string").into()
}
