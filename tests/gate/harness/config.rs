//! Config text for a gate, written as changes to a plain sale.

use std::fmt;

use toml::{Table, Value};

use super::Shop;

#[derive(Clone)]
pub struct Config(Table);

impl Config {
    /// The sale `phones` of item 1001 through `/buy.php`, with the buyer in the cookie `uid`, and default limits.
    pub fn sale_with_limits(shop: &Shop, stock: u64) -> Self {
        let text = format!(
            r#"
            upstream = {{ servers = ["{}"], root = "{}" }}
            buyer.from = "cookie:uid"

            [[sale]]
            name = "phones"
            stock = {{ 1001 = {stock} }}

            [[route]]
            action = "buy"
            path = "/buy.php"
            item = "param:id"
            quantity = "param:num"
            sold = {{ json = "code", equals = 200 }}
            refused = {{ json = "code", equals = 400 }}
            "#,
            shop.url(),
            shop.root().display(),
        );
        Self(text.parse().unwrap())
    }

    /// The same without rate limits, which would tie a test to the speed of the machine.
    pub fn sale(shop: &Shop, stock: u64) -> Self {
        Self::sale_with_limits(shop, stock).with(r#"limits = { per_buyer = "off", per_ip = "off" }"#)
    }

    /// Merges TOML in. `sale.KEY` and `route.KEY` change the first sale or route, and `[[route]]` adds one.
    pub fn with(mut self, changes: &str) -> Self {
        merge(&mut self.0, changes.parse().unwrap());
        self
    }

    /// Removes a key by its dotted name.
    pub fn without(mut self, dotted: &str) -> Self {
        let mut keys: Vec<_> = dotted.split('.').collect();
        let last = keys.pop().unwrap();
        let table = keys.into_iter().fold(&mut self.0, |table, key| first_table(&mut table[key]).unwrap());
        table.remove(last).unwrap();
        self
    }
}

impl fmt::Display for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn merge(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        let is_matcher = key == "sold" || key == "refused";
        match (base.get_mut(&key), change) {
            (Some(Value::Array(old)), Value::Array(added)) if key == "sale" || key == "route" => old.extend(added),
            (Some(old), Value::Table(change)) if !is_matcher => merge(first_table(old).unwrap(), change),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

fn first_table(value: &mut Value) -> Option<&mut Table> {
    match value {
        Value::Array(tables) => tables.first_mut()?.as_table_mut(),
        other => other.as_table_mut(),
    }
}
