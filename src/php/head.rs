//! The head of a request, the same for every front door.

use std::net::IpAddr;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};

use super::Params;

#[derive(Debug, Clone)]
pub struct Head {
    pub method: Method,
    pub target: Target,
    /// Holds at most one Cookie header, so that the gate and PHP read the same string.
    pub headers: HeaderMap,
    /// The visitor, as trusted proxies report it.
    pub client: IpAddr,
    pub https: bool,
    /// It came through Nginx's edge file, which can repeat a refusal.
    pub is_from_edge: bool,
    /// Set if it came by FastCGI.
    pub cgi: Option<Box<Cgi>>,
}

/// What Nginx decided about a request, apart from its headers.
#[derive(Debug, Clone, Default)]
pub struct Cgi {
    pub params: Params,
    /// The gate has changed the method, target or body, so the params that describe them are out of date.
    pub is_rewritten: bool,
}

impl Cgi {
    /// The script that will run, as a path in the site, and its PATH_INFO.
    pub fn paths(&self) -> [&[u8]; 3] {
        let get = |name| self.params.get(name).unwrap_or_default();
        let file = get("SCRIPT_FILENAME").strip_prefix(get("DOCUMENT_ROOT")).unwrap_or_default();
        [get("SCRIPT_NAME"), file, get("PATH_INFO")]
    }
}

/// The path and query as the client spelled them.
#[derive(Debug, Clone)]
pub enum Target {
    Parsed(Uri),
    /// Nginx and PHP accept bytes that `Uri` does not.
    Raw {
        path: Bytes,
        query: Option<Bytes>,
    },
}

impl Target {
    pub fn split(target: Bytes) -> Self {
        match memchr::memchr(b'?', &target) {
            Some(at) => Self::Raw { path: target.slice(..at), query: Some(target.slice(at + 1..)) },
            None => Self::Raw { path: target, query: None },
        }
    }

    pub fn path(&self) -> &[u8] {
        match self {
            Self::Parsed(uri) => uri.path().as_bytes(),
            Self::Raw { path, .. } => path,
        }
    }

    pub fn query(&self) -> Option<&[u8]> {
        match self {
            Self::Parsed(uri) => uri.query().map(str::as_bytes),
            Self::Raw { query, .. } => query.as_deref(),
        }
    }

    pub fn with_query(&self, query: Option<Bytes>) -> Self {
        Self::Raw { path: Bytes::copy_from_slice(self.path()), query }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        match self.query() {
            Some(query) => [self.path(), b"?", query].concat(),
            None => self.path().to_vec(),
        }
    }
}

impl Head {
    pub fn new(method: Method, target: Target, headers: HeaderMap, client: IpAddr) -> Self {
        Self { method, target, headers, client, https: false, is_from_edge: false, cgi: None }
    }

    /// Stands in for a head that never arrived whole.
    pub fn unreadable(client: IpAddr) -> Self {
        Self::new(Method::GET, Target::Parsed(Uri::default()), HeaderMap::new(), client)
    }

    /// Makes it a request for something else, with no body.
    pub fn rewrite(&mut self, method: Method, target: Target) {
        (self.method, self.target) = (method, target);
        for name in [header::CONTENT_LENGTH, header::CONTENT_TYPE, header::CONTENT_ENCODING] {
            self.headers.remove(name);
        }
        if let Some(cgi) = &mut self.cgi {
            cgi.is_rewritten = true;
        }
    }

    pub fn join_cookies(&mut self) {
        let cookies = self.headers.get_all(&header::COOKIE);
        if cookies.iter().nth(1).is_some() {
            let joined = cookies.iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b"; "[..]);
            if let Ok(joined) = HeaderValue::from_bytes(&joined) {
                self.headers.insert(header::COOKIE, joined);
            }
        }
    }

    /// The first value of a header, or nothing.
    pub fn header(&self, name: &HeaderName) -> &[u8] {
        self.headers.get(name).map_or(&[], |value| value.as_bytes())
    }

    /// One of the gate's own, whose name and value need no decoding.
    pub fn cookie(&self, name: &str) -> Option<&[u8]> {
        first(super::cookies(self.header(&header::COOKIE)), name)
    }

    /// As `cookie`, from the query.
    pub fn parameter(&self, name: &str) -> Option<&[u8]> {
        first(super::pairs(self.target.query()?), name)
    }

    pub fn is_get_or_head(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    pub fn is_preflight(&self) -> bool {
        self.method == Method::OPTIONS && self.headers.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD)
    }
}

fn first<'a>(mut pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>, name: &str) -> Option<&'a [u8]> {
    pairs.find(|(given, value)| *given == name.as_bytes() && !value.is_empty()).map(|(_, value)| value)
}

/// Whether a header may become an `HTTP_*` variable. `X_User` would pass for `X-User`, and `Proxy` for the
/// `HTTP_PROXY` setting.
pub fn is_cgi_header_name(name: &HeaderName) -> bool {
    name != "proxy" && name.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
