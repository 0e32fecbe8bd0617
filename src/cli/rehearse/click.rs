//! The request that a buyer's click sends.

use std::net::Ipv4Addr;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::Full;

use super::Args;
use super::connection::Origin;
use crate::filter::FORWARDED_FOR;

const PLACEHOLDER: &str = "{uid}";
const BROWSER: &str =
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

pub struct Click {
    pub origin: Origin,
    method: Method,
    target: Template,
    headers: Vec<(HeaderName, Template)>,
    body: Template,
    forwarded_for: bool,
}

impl Click {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let (origin, target) = Origin::split_url(&args.url)?;
        let method = match &args.method {
            Some(method) => method.to_ascii_uppercase().parse().with_context(|| format!("bad method `{method}`"))?,
            None if args.body.is_some() => Method::POST,
            None => Method::GET,
        };

        let mut headers = args.headers.iter().map(|line| parse_header(line)).collect::<Result<Vec<_>, _>>()?;
        let defaults =
            [(HOST, origin.authority.as_str()), (USER_AGENT, BROWSER), (ACCEPT, "*/*"), (COOKIE, "uid={uid}")];
        let form = args.body.as_ref().map(|_| (CONTENT_TYPE, "application/x-www-form-urlencoded"));
        for (name, value) in defaults.into_iter().chain(form) {
            if headers.iter().all(|(given, _)| *given != name) {
                headers.push((name, Template::new(value)));
            }
        }

        let target = Template::new(&target);
        let body = Template::new(args.body.as_deref().unwrap_or_default());
        let click = Self { origin, method, target, headers, body, forwarded_for: args.forwarded_for };
        click.by(args.first_uid).context("bad URL: percent-encode its spaces, quotes and angle brackets")?;
        Ok(click)
    }

    pub fn by(&self, uid: u64) -> http::Result<Request<Full<Bytes>>> {
        let id = uid.to_string();
        let mut headers = HeaderMap::with_capacity(self.headers.len() + 2);
        for (name, value) in &self.headers {
            headers.append(name, HeaderValue::from_maybe_shared(value.fill(&id))?);
        }
        if self.forwarded_for {
            headers.insert(FORWARDED_FOR, address_of(uid).to_string().try_into()?);
        }

        let mut request = Request::new(Full::new(self.body.fill(&id)));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = Uri::from_maybe_shared(self.target.fill(&id))?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

fn parse_header(line: &str) -> anyhow::Result<(HeaderName, Template)> {
    let mistake = || format!("bad header `{}`: expected `Name: value`", line.escape_debug());
    let (name, value) = line.split_once(':').with_context(mistake)?;
    let name: HeaderName = name.parse().with_context(mistake)?;
    HeaderValue::from_str(value).with_context(mistake)?;
    ensure!(name != CONTENT_LENGTH && name != TRANSFER_ENCODING, "leave out `{name}`: it follows from the body");
    Ok((name, Template::new(value.trim())))
}

/// An address in the reserved 240.0.0.0/5, so that a rehearsal uses up no real visitor's limits.
fn address_of(uid: u64) -> Ipv4Addr {
    Ipv4Addr::from_bits(0xf000_0000 | (uid & 0x07ff_ffff) as u32)
}

/// Text that may hold the buyer's id.
enum Template {
    Fixed(Bytes),
    AroundUid(Vec<String>),
}

impl Template {
    fn new(text: &str) -> Self {
        if text.contains(PLACEHOLDER) {
            Self::AroundUid(text.split(PLACEHOLDER).map(str::to_owned).collect())
        } else {
            Self::Fixed(text.to_owned().into())
        }
    }

    fn fill(&self, uid: &str) -> Bytes {
        match self {
            Self::Fixed(text) => text.clone(),
            Self::AroundUid(pieces) => pieces.join(uid).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use hyper::body::Body;

    use super::*;

    fn click(arguments: &[&str]) -> anyhow::Result<Click> {
        Click::new(&Args::parse(arguments))
    }

    #[test]
    fn fills_in_the_uid_everywhere() {
        let click = click(&["http://shop.test:81/u/{uid}?u={uid}", "-H", "X-User: u{uid}", "-d", "u={uid}"]).unwrap();
        let request = click.by(42).unwrap();
        assert_eq!(request.method(), "POST");
        assert_eq!(request.uri(), "/u/42?u=42");
        assert_eq!(request.headers()["host"], "shop.test:81");
        assert_eq!(request.headers()["cookie"], "uid=42");
        assert_eq!(request.headers()["x-user"], "u42");
        assert_eq!(request.body().size_hint().exact(), Some(4));
    }

    #[test]
    fn a_given_header_replaces_the_default() {
        let request = click(&["http://shop.test", "-H", "cookie: member={uid}"]).unwrap().by(7).unwrap();
        assert_eq!(request.headers().get_all("cookie").iter().collect::<Vec<_>>(), ["member=7"]);
    }

    #[test]
    fn gives_each_buyer_an_address_when_asked() {
        let request = click(&["http://shop.test", "--forwarded-for"]).unwrap().by(258).unwrap();
        assert_eq!(request.headers()["x-forwarded-for"], "240.0.1.2");
    }

    #[test]
    fn refuses_what_cannot_be_sent() {
        for header in ["no colon", "bad name: x", "X: a\r\nY: b", "Content-Length: 3"] {
            assert!(click(&["http://shop.test", "-H", header]).is_err(), "{header}");
        }
        for url in ["shop.test/buy", "ftp://shop.test", "http://{uid}.test", "http://a:b@shop.test", "http://a/b c"] {
            assert!(click(&[url]).is_err(), "{url}");
        }
    }
}
