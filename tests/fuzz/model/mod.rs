//! A slow and plain model of how PHP fills its arrays. Unlike the gate, it builds them.

mod multipart;

use http::header;
use serde_json::{Map, Value, json};
use stockgate::php::Head;

type Array = Map<String, Value>;

/// Each byte of a form becomes one character.
pub fn variables(head: &Head, body: &[u8]) -> Value {
    let content_type = latin1(head.header(&header::CONTENT_TYPE));
    let posted = match content_type.to_ascii_lowercase().split([';', ',', ' ']).next() {
        Some("application/x-www-form-urlencoded") => urlencoded(body),
        Some("multipart/form-data") => multipart::fields(&content_type, body),
        _ => Vec::new(),
    };
    json!({
        "get": form(urlencoded(head.target.query().unwrap_or_default())),
        "post": form(posted),
        "cookie": cookies(head.header(&header::COOKIE)),
        "json": serde_json::from_slice::<Value>(body).unwrap_or_default(),
    })
}

fn urlencoded(text: &[u8]) -> Vec<(String, String)> {
    let text = latin1(text).replace('+', " ");
    let pairs = text.split('&').filter(|piece| !piece.is_empty()).map(split_pair);
    pairs.map(|(name, value)| (decode(name), decode(value))).collect()
}

fn split_pair(piece: &str) -> (&str, &str) {
    piece.split_once('=').unwrap_or((piece, ""))
}

fn form(fields: Vec<(String, String)>) -> Array {
    let mut array = Array::new();
    fields.into_iter().take(1000).for_each(|(name, value)| register(&mut array, &name, value, true));
    array
}

fn cookies(header: &[u8]) -> Array {
    let mut array = Array::new();
    for piece in latin1(header).split(';').map(str::trim_ascii_start) {
        let (name, value) = split_pair(piece);
        register(&mut array, name, decode(value), false);
    }
    array
}

fn register(top: &mut Array, name: &str, value: String, last_wins: bool) {
    let name = name.split('\0').next().unwrap().trim_start_matches(' ');
    let (variable, mut rest) = name.split_at(name.find('[').unwrap_or(name.len()));
    if variable.is_empty() {
        return;
    }
    let variable = if rest.contains(']') { variable } else { name }.replace([' ', '.', '['], "_");
    let mut keys = vec![Some(variable.clone())];
    while let Some(inside) = rest.strip_prefix('[') {
        if keys.len() > 64 {
            return drop(top.remove(&variable));
        }
        let Some((key, after)) = inside.split_once(']') else { break };
        let appends = ["", " ", "\t", "\n", "\x0b", "\x0c", "\r"].contains(&key);
        keys.push((!appends).then(|| key.into()));
        rest = after;
    }
    if last_wins || keys.len() > 1 || !top.contains_key(&variable) {
        set(top, &keys, value);
    }
}

fn set(array: &mut Array, keys: &[Option<String>], value: String) {
    let numbers = array.keys().filter_map(|key| key.parse::<u32>().ok().filter(|number| number.to_string() == *key));
    let key = keys[0].clone().unwrap_or_else(|| numbers.max().map_or(0, |last| u64::from(last) + 1).to_string());
    match (array.entry(key).or_insert(Value::Null), &keys[1..]) {
        (slot, []) => *slot = value.into(),
        (Value::Object(inner), deeper) => set(inner, deeper, value),
        (slot, deeper) => {
            let mut inner = Array::new();
            set(&mut inner, deeper, value);
            *slot = inner.into();
        }
    }
}

fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut decoded = pieces.next().unwrap().to_owned();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            Some(byte) => decoded.extend([&latin1(&byte), &piece[2..]]),
            None => decoded.extend(["%", piece]),
        }
    }
    decoded
}

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
