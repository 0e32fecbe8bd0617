//! A request's path, query, cookies, and urlencoded or JSON body.

use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::Value;
use stockgate::php::path::{self, Pattern};
use stockgate::php::{Outline, Selector, Values, json, number, urldecode};

use crate::{agreement, model, request};

static PATTERNS: LazyLock<[Pattern; 5]> = LazyLock::new(|| {
    ["/buy.php", "/**/buy/add", "/goods/*/buy", "/pay_*_now", "/**/api.php/*"].map(|text| Pattern::parse(text).unwrap())
});

pub fn check(input: &[u8]) {
    let Some((head, body)) = request::parse(input) else { return };
    agreement::check(&head, body, &model::variables(&head, body));
    check_path(head.target.path());
    check_outline(body);
    assert_eq!(urldecode(percent_encode(body, NON_ALPHANUMERIC).to_string().as_bytes()), body);
    let loose = number::loose(body);
    if let Some(number) = number::canonical(body) {
        assert_eq!((number.to_string().as_bytes(), loose), (body, Some(number as f64)));
    }
}

fn check_path(raw: &[u8]) {
    let Ok(normal) = path::normalise(raw) else { return };
    assert!(normal.starts_with(b"/") && normal.len() <= raw.len() + 1 && !normal.contains(&0));
    assert!(path::segments(&normal).all(|segment| !matches!(segment, b"." | b"..")));
    // Escaped again, since each normalising decodes once.
    let escaped = percent_encode(&normal, NON_ALPHANUMERIC).to_string();
    assert_eq!(path::normalise(escaped.as_bytes()).unwrap(), normal);

    for pattern in &*PATTERNS {
        let is_covered = pattern.covers(&normal);
        assert!(is_covered || !pattern.is_prefix_of(&normal), "{pattern:?} grants what it does not guard");
        assert!(!is_covered || pattern.letter_set() & !path::letter_set(&normal) == 0, "{pattern:?} is passed over");
        assert_eq!(pattern.covers(&normal.to_ascii_uppercase()), is_covered, "{pattern:?}");
        assert!(is_covered || pattern.captures(&normal).is_ok_and(|captures| captures.count() == 0));
    }
}

/// The short cut for large bodies finds what a whole parse does.
fn check_outline(body: &[u8]) {
    let outline = Outline::of(body).unwrap();
    let is_object = serde_json::from_slice::<Value>(body).is_ok_and(|tree| tree.is_object());
    for place in ["id", "cart.*.id"] {
        let (selector, mut whole, mut outlined) =
            (Selector::dotted(place).unwrap(), Values::default(), Values::default());
        let outcome = outline.select(&selector, &mut outlined);
        if is_object {
            assert_eq!((outcome, &outlined.0), (json::select(body, &selector, &[], &mut whole), &whole.0));
        }
    }
}
