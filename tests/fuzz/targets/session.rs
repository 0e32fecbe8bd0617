//! Stored sessions. An input is tried as a session, as a visitor's text inside one, and as JSON that describes one.

use serde_json::Value;
use stockgate::php::Selector;
use stockgate::php::session::{Malformed, find};

pub fn check(input: &[u8]) {
    for path in ["id", "member.id", "*.*"] {
        if let Ok(Some(text)) = read(input, path) {
            assert!(memchr::memmem::find(input, text).is_some());
        }
    }
    check_that_text_poses_as_nothing(input);
    if let Ok(tree) = serde_json::from_slice(input) {
        check_round_trip(&tree);
    }
}

fn check_that_text_poses_as_nothing(text: &[u8]) {
    let (key, text) = (string(if text == b"id" { b"other" } else { text }), string(text));
    let member = [b"a:2:{s:2:\"id\";i:7;", &key[..], &text, b"}"].concat();
    let named = [b"id|i:7;member|", &member[..], b"note|", &text].concat();
    for (session, path) in [(&member, "id"), (&named, "id"), (&named, "member.id")] {
        assert_eq!(read(session, path), Ok(Some(&b"7"[..])));
        assert_eq!(read(&session[..session.len() - 1], path), Err(Malformed));
    }
}

fn check_round_trip(member: &Value) {
    let expected = match &member["id"] {
        Value::String(text) => Some(text.clone()),
        other => other.as_i64().map(|number| number.to_string()),
    };
    let value = serialize(member);
    for session in [[b"member|", &value[..]].concat(), [b"a:1:{s:6:\"member\";", &value[..], b"}"].concat()] {
        // serde_json takes one level more than is left for it here.
        match read(&session, "member.id") {
            Ok(found) => assert_eq!(found, expected.as_deref().map(str::as_bytes)),
            Err(Malformed) => assert!(value.iter().filter(|&&byte| byte == b'{').count() > 125),
        }
    }
}

fn read<'a>(session: &'a [u8], path: &str) -> Result<Option<&'a [u8]>, Malformed> {
    find(session, &Selector::dotted(path).unwrap())
}

fn serialize(value: &Value) -> Vec<u8> {
    let array = |fields: Vec<[Vec<u8>; 2]>| {
        [format!("a:{}:{{", fields.len()).into(), fields.into_flattened().concat(), b"}".into()].concat()
    };
    match value {
        Value::Null => b"N;".into(),
        Value::Bool(flag) => format!("b:{};", u8::from(*flag)).into(),
        Value::Number(number) => format!("{}:{number};", if number.is_i64() { 'i' } else { 'd' }).into(),
        Value::String(text) => string(text.as_bytes()),
        Value::Array(list) => {
            array(list.iter().enumerate().map(|(index, item)| [serialize(&index.into()), serialize(item)]).collect())
        }
        Value::Object(map) => array(map.iter().map(|(key, item)| [string(key.as_bytes()), serialize(item)]).collect()),
    }
}

fn string(text: &[u8]) -> Vec<u8> {
    [format!("s:{}:\"", text.len()).as_bytes(), text, b"\";"].concat()
}
