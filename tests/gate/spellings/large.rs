//! Large bodies, on a shop where any URL can buy. They pass if they are ordinary, and what is read of them is bounded.

use crate::harness::*;
use crate::route_vocabulary::assert_reads;

const ANY_URL: &str = "route.params = { add = '*' }";

#[test]
fn large_forms_are_read_within_bounds() {
    let (form, padding) = (|body: String| post("/").form(body), "x".repeat(5 << 20));
    assert_reads(
        ANY_URL,
        &[
            (form(format!("note={padding}")), "200"),
            (form(padding.clone()), "200"),
            (form(format!("note={padding}&add=1&id=1001")), "too_large"),
            (form(format!("add={padding}")), "bad_request"),
            (form(format!("{}add=1&id=1001", "+".repeat(20_000))), "bad_request"),
            (form(format!("add%00{padding}=1&id=1001")), "bad_request"),
            (form("a&".repeat(19_000)), "200"),
            (form("a&".repeat(21_000)), "bad_request"),
            (form(format!("{}&", &padding[..4000]).repeat(600)), "bad_request"),
        ],
    );
}

#[test]
fn large_json_is_read_within_bounds() {
    let (json, padding) = (|body: String| post("/").json(body), "x".repeat(5 << 20));
    assert_reads(
        ANY_URL,
        &[
            (json(format!(r#"{{"note":"\",{padding}","rows":[{{"add":1}}]}}"#)), "200"),
            (json(format!(r#"{{"{padding}":1}}"#)), "200"),
            (json(format!(r#"["{padding}"]"#)), "200"),
            (json(format!(r#"{{"note":"{padding}\\", "\u0061dd":1,"id":1001}}"#)), "too_large"),
            (json(format!(r#"{{"add":"{padding}"}}"#)), "bad_request"),
            (json(format!(r#"{{{}"add":1}}"#, r#""a":1,"#.repeat(200_000))), "bad_request"),
        ],
    );
}

#[test]
fn long_keys_still_pair_items_with_quantities() {
    let (one, other) = ("k".repeat(200) + "1", "k".repeat(200) + "2");
    assert_reads(
        "route = { path = '/echo.php', item = 'param:ids[*]', quantity = 'param:nums[*]' }",
        &[
            (get(format!("/echo.php?ids[{one}]=77&nums[{one}]=0&ids[{other}]=1001")), "sold_out"),
            (get(format!("/echo.php?ids[{one}]=77&ids[{other}]=1001&nums[{other}]=0")), "bad_request"),
        ],
    );
}
