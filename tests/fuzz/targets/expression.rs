//! A value expression on the first line, and a request to run it on in the rest.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use stockgate::php::{Dialect, Expr, View, path};

use crate::request;

/// An operator writes it, and a longer one only has the regex crate compile for longer.
const LONGEST_EXPRESSION: usize = 100;

pub fn check(input: &[u8]) {
    let (text, rest) = input.split_at(memchr::memchr(b'\n', input).map_or(input.len(), |at| at + 1));
    check_round_trip(rest);
    let Some(text) = str::from_utf8(text).ok().filter(|text| text.len() <= LONGEST_EXPRESSION) else { return };
    let (Ok(expr), Some((head, body))) = (Expr::parse(text), request::parse(rest)) else { return };
    let Ok(path) = path::normalise(head.target.path()) else { return };
    let mut view = View::new(&head, &path, body);
    let path_from = vec![Expr::param("s").unwrap()];
    if (Dialect { path_from, has_path_pairs: true, ..Dialect::default() }).apply(&mut view).is_err() {
        return;
    }
    let Ok(all) = expr.read_all(&view) else {
        return assert!(expr.read(&view).is_err());
    };

    assert!(all.0.len() <= 1000);
    for value in &all.0 {
        // A number is written out in full.
        assert!(value.text.len() <= input.len() + 32, "a value is longer than the request");
        assert_eq!(value.key.iter().filter(|&&byte| byte == 0).count(), expr.wildcards(), "{value:?}");
    }
    let is_at_odds = all.0.iter().any(|one| all.0.iter().any(|other| one.key == other.key && one.text != other.text));
    match expr.read(&view) {
        Ok(agreed) => {
            assert!(!is_at_odds && agreed.0.is_sorted_by(|one, next| one.key < next.key));
            assert!(all.0.iter().all(|value| agreed.0.contains(value)));
        }
        Err(_) => assert!(is_at_odds),
    }
    assert_eq!(expr.skipping_arrays().read_all(&view).unwrap().0, all.0);
}

/// The steps undo what a page's script does to pack its data.
fn check_round_trip(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let packed = encode(&encode(&BASE64_STANDARD.encode(serde_json::json!([{ "id": text }]).to_string())));
    let head = request::head(format!("/?data={packed}").as_bytes(), b"", b"").unwrap();
    let expr = Expr::parse("param:data | urldecode | base64 | json:*.id").unwrap();
    assert_eq!(*expr.read(&View::new(&head, b"/", b"")).unwrap().0[0].text, *text.as_bytes());
}
