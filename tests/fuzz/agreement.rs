//! Holds the gate's reading of a request against PHP's, which may come from a model or from PHP itself.

use serde_json::Value;
use stockgate::php::{Dialect, Expr, Head, View};

const PLACES: [&[&str]; 5] = [&["id"], &["item_id"], &["ids", "*"], &["cart", "*", "id"], &["cart", "0", "num"]];

/// `php` has the request's variables under `get`, `post`, `cookie` and `json`.
pub fn check(head: &Head, body: &[u8], php: &Value) {
    let mut view = View::new(head, b"/", body);
    Dialect { has_json_params: true, ..Dialect::default() }.apply(&mut view).unwrap();
    for place in PLACES {
        let keys: String = place[1..].iter().map(|key| format!("[{key}]")).collect();
        let param = Expr::param(&format!("{}{keys}", place[0])).unwrap();
        let in_php = |sources: &[&str]| -> Vec<_> { sources.iter().flat_map(|name| at(&php[name], place)).collect() };
        let (sent, cookies) = (in_php(&["get", "post", "json"]), in_php(&["cookie"]));

        for (read, expected) in [(param.read_all(&view), &sent), (param.read_shadowing_cookies(&view), &cookies)] {
            let Ok(read) = read else { continue };
            for (key, value) in expected.iter().filter(|(key, value)| is_plain(key) && !value.is_null()) {
                let is_read = |found: &stockgate::php::Value| {
                    *found.key == *key.as_bytes()
                        && value.as_str().is_none_or(|text| !text.is_ascii() || *found.text == *text.as_bytes())
                };
                assert!(
                    is_scalar(value) && read.0.iter().any(is_read),
                    "PHP has {value} at {place:?}, and not {read:?}"
                );
            }
        }
        if !place.contains(&"*") && param.skipping_arrays().is_surely_sent(&view) {
            let is_sure = !sent.is_empty() && sent.iter().all(|(_, value)| is_scalar(value));
            assert!(is_sure, "{place:?} is taken as certain, and PHP has {sent:?}");
        }
        if view.surely_posts(place[0]) {
            let is_posted = ["post", "json"].iter().any(|source| !is_empty(&php[source][place[0]]));
            assert!(is_posted, "{} is taken as posted, and PHP has {php}", place[0]);
        }
    }
}

/// Each value at the place, with the keys that the wildcards stood for.
fn at<'v>(tree: &'v Value, place: &[&str]) -> Vec<(String, &'v Value)> {
    let Some((&wanted, deeper)) = place.split_first() else { return vec![(String::new(), tree)] };
    let children: Vec<_> = match tree {
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    for (key, child) in children.into_iter().filter(|(key, _)| wanted == "*" || key == wanted) {
        let own = if wanted == "*" { key + "\0" } else { String::new() };
        found.extend(at(child, deeper).into_iter().map(|(rest, value)| (format!("{own}{rest}"), value)));
    }
    found
}

/// Any other key is hashed by the gate, or mangled on its way here in JSON.
fn is_plain(key: &str) -> bool {
    key.len() <= 128
        && key.trim_end_matches('\0').bytes().all(|byte| (2..128).contains(&byte))
        && !key.ends_with("\0\0")
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}

/// PHP's `empty`.
fn is_empty(value: &Value) -> bool {
    ["null", "false", "0", r#""""#, r#""0""#, "[]", "{}"].contains(&&*value.to_string())
}
