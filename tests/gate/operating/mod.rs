//! What an operator does before, during and after a sale, through the commands and the admin API.

mod api;
mod archive;
mod bans;
mod explain;
mod many_gates;
mod preheat;
mod reload;
mod resolving;
mod route_servers;
mod shadow;
mod stock;
mod switches;
mod systemd;
mod telemetry;
mod waves;
mod winners;

use serde_json::Value;

use crate::harness::*;

/// Commands are written as a user types them, with no spaces inside an argument.
trait Operate {
    /// What a command that must succeed prints.
    fn operate(&self, command: &str) -> String;
    /// The complaint of a command that must fail.
    fn refuses(&self, command: &str) -> String;
    fn alarms(&self) -> Vec<String>;
    /// The id of the buyer's doubt, once there is one.
    fn doubt_of(&self, buyer: &str) -> String;
}

impl Operate for Gate {
    #[track_caller]
    fn operate(&self, command: &str) -> String {
        self.cli(&command.split(' ').collect::<Vec<_>>()).succeeded().stdout
    }

    #[track_caller]
    fn refuses(&self, command: &str) -> String {
        self.cli(&command.split(' ').collect::<Vec<_>>()).failed().stderr
    }

    fn alarms(&self) -> Vec<String> {
        self.status()["alarms"].as_array().unwrap().iter().map(|alarm| text(&alarm["code"])).collect()
    }

    fn doubt_of(&self, buyer: &str) -> String {
        wait_for("a doubt", || {
            let doubts = self.api(get("/api/doubts")).json();
            let doubt = doubts["reservations"].as_array()?.iter().find(|doubt| doubt["buyer"] == buyer)?;
            Some(text(&doubt["id"]))
        })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// However the columns are padded.
#[track_caller]
fn assert_says(output: &str, expected: &str) {
    assert!(
        output.split_whitespace().collect::<Vec<_>>().join(" ").contains(expected),
        "no {expected:?} in:\n{output}"
    );
}

fn buy_item(buyer: &str, item: &str) -> Request {
    post(format!("/buy.php?id={item}")).buyer(buyer)
}

fn load_sheet(gate: &Gate, sheet: &str, flags: &[&str]) -> Finished {
    let path = gate.write("stock.csv", sheet);
    gate.cli(&[&["stock", "load", path.to_str().unwrap()], flags].concat())
}

const SECOND_SALE: &str = "[[sale]]\nname = 'cases'\nstock = { 2001 = 5 }";
const ORDER_IDS: &str = "route.order_id = { json = 'order' }";
