//! How the shop's reply settles a unit.

use crate::harness::*;

#[derive(Debug, PartialEq)]
enum Fate {
    Sold,
    Returned,
    InDoubt,
}

/// Buys once for each query, which dictates the reply of `reply.php`.
#[track_caller]
fn assert_fates(matchers: &str, cases: &[(&str, Fate)]) {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 100).with(&format!("[route]\npath = '/reply.php'\n{matchers}")));
    for (buyer, (query, expected)) in cases.iter().enumerate() {
        let before = gate.counts("1001");
        let reply =
            gate.send(get(format!("/reply.php?id=1001&{query}")).header("Accept-Encoding", "gzip").buyer(buyer));
        let after = wait_for("the settlement", || Some(gate.counts("1001")).filter(|counts| counts.held == 0));

        let fate = match (after.sold - before.sold, after.in_doubt - before.in_doubt) {
            (0, 0) => Fate::Returned,
            (0, _) => Fate::InDoubt,
            _ => Fate::Sold,
        };
        assert_eq!((reply.header("Stockgate-Refusal"), &fate), (None, expected), "{query}");
    }
}

#[test]
fn json_fields() {
    assert_fates(
        "sold = { json = 'data.code', equals = [200, 'ok'] }\nrefused = { json = 'error' }",
        &[
            ("body={%22data%22:{%22code%22:200}}", Fate::Sold),
            ("body={%22data%22:{%22code%22:%22200%22}}", Fate::Sold),
            ("body={%22data%22:{%22code%22:%22ok%22}}&gzip", Fate::Sold),
            ("body={%22data%22:{%22code%22:2000}}", Fate::InDoubt),
            ("body={%22error%22:1}", Fate::Returned),
            ("body={%22error%22:1}&gzip", Fate::Returned),
            ("body={%22error%22:1}&status=503", Fate::InDoubt),
            ("body={%22error%22:1}Fatal+error", Fate::InDoubt),
            ("body={%22error%22:1,%22data%22:{%22code%22:200}}", Fate::InDoubt),
        ],
    );
}

#[test]
fn statuses_headers_and_cookies() {
    assert_fates(
        "sold = [{ status = 302, header = 'location', contains = '/thanks' }, { cookie = 'order' }]
        refused = { status = [403, 409] }",
        &[
            ("status=302&header[]=Location:/thanks/7", Fate::Sold),
            ("status=302&header[]=Location:/login", Fate::InDoubt),
            ("status=301&header[]=Location:/thanks/7", Fate::InDoubt),
            ("header[]=Set-Cookie:a=1&header[]=Set-Cookie:order=7", Fate::Sold),
            ("status=409", Fate::Returned),
        ],
    );
}

#[test]
fn body_text() {
    assert_fates(
        "sold = { matches = 'Order no\\. \\d+' }\nrefused = { contains = 'sold out' }",
        &[
            ("body=Order+no.+12", Fate::Sold),
            ("body=Order+no.+12&times=20000", Fate::Sold),
            ("body=Order+no.+x", Fate::InDoubt),
            ("body=Sorry,+sold+out!", Fate::Returned),
            ("body=", Fate::InDoubt),
        ],
    );
}

#[test]
fn a_purchases_reply_is_relayed_whole_however_long() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("route = { path = '/reply.php', sold = { status = 200 } }"));

    let reply = gate.send(get("/reply.php?id=1001&body=0123456789&times=1000000").buyer("ann"));

    assert_eq!(reply.assert_ok().body.len(), 10_000_000);
    assert_eq!(gate.counts("1001").available, 0);
}
