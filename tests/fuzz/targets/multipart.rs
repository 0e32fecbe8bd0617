//! Multipart bodies.

use memchr::memmem;
use stockgate::php::{Expr, View};

use crate::{agreement, model, request};

const BOUNDARY: &[u8] = b"--ZqX";

pub fn check(input: &[u8]) {
    check_what_a_browser_would_send(input);
    let Some((head, body)) = request::parse(input) else { return };
    agreement::check(&head, body, &model::variables(&head, body));
}

/// Any bytes come back as a value, and none in a file pass for a field.
fn check_what_a_browser_would_send(content: &[u8]) {
    let head = request::head(b"/", &[b"multipart/form-data; boundary=", &BOUNDARY[2..]].concat(), b"").unwrap();
    let part = |parameters: &[u8]| {
        [BOUNDARY, b"\r\nContent-Disposition: form-data; ", parameters, b"\r\n\r\n", content, b"\r\n"].concat()
    };
    let body = [&part(br#"name="photo"; filename="""#)[..], &part(br#"name="id""#), BOUNDARY, b"--\r\n"].concat();
    let read = Expr::param("id").unwrap().read(&View::new(&head, b"/", &body));
    if memmem::find(content, BOUNDARY).is_none() {
        assert!(read.unwrap().0.iter().map(|value| &*value.text).eq([content]));
    }
}
