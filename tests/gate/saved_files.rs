//! Files as Windows, spreadsheets and people save them give the same result, or a message that names the cause.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use crate::harness::*;

fn with_mark(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").into()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_byte_order_mark_is_no_part_of_a_secret_or_a_page() {
    let shop = Shop::start();
    let files = "buyer = { from = 'token:uid', token.secret_file = 'secret' }\nrefusal.no_buyer.body_file = 'no.json'";
    let token = jsonwebtoken::encode(&Header::default(), &json!({"uid": 7}), &EncodingKey::from_secret(b"sesame"));

    for save in [with_mark, utf16] {
        let mut gate = Gate::stopped(Config::sale(&shop, 1).with(files));
        gate.write("secret", save("sesame\r\n"));
        gate.write("no.json", save(r#"{"msg":"请登录"}"#));
        gate.resume();

        assert_eq!(gate.send(buy("ann")).json()["msg"], "请登录");
        gate.send(buy("ann").header("Authorization", token.as_ref().unwrap())).assert_sold();
        gate.write("secret", save("\r\n"));
        assert!(gate.cli(&["check"]).failed().text().contains("the file is empty"));
    }
}

#[test]
fn text_in_a_legacy_encoding_is_named_unless_it_is_only_a_note() {
    let shop = Shop::start();
    let files = "filter.deny_ips_file = 'deny.txt'\nsale.page_template = 'page.html'";
    let gate = Gate::stopped(Config::sale(&shop, 1).with(files));
    gate.write("deny.txt", b"192.0.2.1 # caf\xe9\r\n");
    gate.write("page.html", b"<h1>\r\ncaf\xe9</h1>");

    let report = gate.cli(&["check"]).failed().text();
    assert!(report.contains("page.html, line 2: this is not UTF-8") && !report.contains("deny.txt"), "{report}");

    gate.write("stockgate.toml", b"[[route]]\r\nsold = { contains = 'command\xe9' }");
    assert!(gate.cli(&["check"]).failed().text().contains("stockgate.toml, line 2: this is not UTF-8"));
}

#[test]
fn neither_a_header_nor_an_empty_text_becomes_an_invitation() {
    let shop = Shop::start();
    let queue = || Config::sale(&shop, 1).with("sale = { admission = 'queue', invitations_file = 'codes.csv' }");
    let gate = Gate::stopped(queue());

    gate.write("codes.csv", utf16("Column1\r\n\"invite_code\"\r\nInvitation codes,\r\n"));
    assert!(gate.cli(&["check"]).succeeded().text().contains("has no codes"));

    gate.write("codes.csv", "FRIEND-1\r\n\r\nFRIEND-2,Ann\r\n");
    assert!(gate.cli(&["check"]).failed().text().contains("codes.csv, line 3"));

    gate.write("codes.csv", "FRIEND-1");
    gate.configure(queue().with("sale.invitations = ['']"));
    assert!(gate.cli(&["check"]).failed().text().contains("is not a code"));
}

#[test]
fn a_cell_that_lost_its_id_is_never_loaded_in_silence() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    let load = |cell: &str| {
        let sheet = gate.write("stock.csv", format!("item,stock\n1002,5\n{cell},5\n"));
        gate.cli(&["stock", "load", "--dry-run", sheet.to_str().unwrap()])
    };

    for cell in ["#N/A", "#DIV/0!", "#1003", "n/a", "NaN", "NULL", "-"] {
        assert!(load(cell).failed().text().contains("row 3"), "{cell}");
    }
    assert!(load("ID 1003").succeeded().text().contains("id 1003 is matched as text"));
}

#[test]
fn a_reload_says_that_a_list_came_back_empty() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 1).with("filter.deny_ips_file = 'deny.txt'"));
    gate.write("deny.txt", "192.0.2.1");
    gate.resume();

    gate.write("deny.txt", "");
    gate.cli(&["reload"]).succeeded();

    gate.expect_log("a list file has no addresses");
}
