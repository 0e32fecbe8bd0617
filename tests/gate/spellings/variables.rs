//! The fuzz targets' requests, read by the gate's parsers and by PHP itself. `SPELLING_CORPUS=target/fuzz/corpus` adds
//! those that `scripts/fuzz` has found.

#[path = "../../fuzz/agreement.rs"]
mod agreement;
#[path = "../../fuzz/mutation.rs"]
mod mutation;
#[path = "../../fuzz/request.rs"]
mod request;

use std::path::PathBuf;

use http::header;
use stockgate::php::Head;

use super::setting;
use crate::harness::*;

#[test]
fn the_gate_reads_all_that_php_does_and_is_sure_of_no_more() {
    let shop = Shop::start_fixture("spellings");
    let gate = Gate::start(Config::sale(&shop, 0));
    let (corpus, cases) = (std::env::var_os("SPELLING_CORPUS").map(PathBuf::from), setting("SPELLING_CASES", 2000));
    let mut judged = 0;

    for target in ["form", "multipart"] {
        let found = corpus.iter().flat_map(|corpus| mutation::files_in(&corpus.join(target)));
        for input in mutation::inputs(target, cases / 2).chain(found) {
            let Some((head, body)) = request::parse(&input) else { continue };
            let Some(reply) = as_http(&head, body).map(|bytes| gate.begin_raw(&bytes).reply()) else { continue };
            let Ok(php) = serde_json::from_slice(&reply.assert_ok().body) else { continue };
            let check = std::panic::AssertUnwindSafe(|| agreement::check(&head, body, &php));
            assert!(std::panic::catch_unwind(check).is_ok(), "{}", input.escape_ascii());
            judged += 1;
        }
    }
    println!("{judged} requests judged");
    assert!(judged > cases / 2);
}

/// `None` if its query cannot stand in a request line.
fn as_http(head: &Head, body: &[u8]) -> Option<Vec<u8>> {
    let query = head.target.query().unwrap_or_default();
    let start = [b"POST /variables.php?", query, b" HTTP/1.1\r\nHost: shop.test\r\nContent-Type: "].concat();
    let (content_type, cookies) = (head.header(&header::CONTENT_TYPE), head.header(&header::COOKIE));
    let length = format!("\r\nContent-Length: {}\r\n\r\n", body.len());
    let fits = query.iter().all(|byte| byte.is_ascii_graphic() && !b"#\"<>".contains(byte));
    fits.then(|| [&start, content_type, b"\r\nCookie: ", cookies, length.as_bytes(), body].concat())
}
