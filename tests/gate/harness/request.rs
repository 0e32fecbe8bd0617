//! Requests as plain bytes, so that a test can spell them in ways that an HTTP library would not.

use std::fmt::Display;
use std::net::Ipv4Addr;
use std::path::Path;

use super::fastcgi;

const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";

#[derive(Clone)]
pub struct Request {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

pub fn get(target: impl Display) -> Request {
    let request = Request { method: "GET".into(), target: target.to_string(), headers: Vec::new(), body: Vec::new() };
    request.header("Host", "shop.test").header("User-Agent", BROWSER)
}

pub fn post(target: impl Display) -> Request {
    get(target).method("POST").body("")
}

/// One unit of item 1001.
pub fn buy(buyer: impl Display) -> Request {
    post("/buy.php?id=1001").buyer(buyer)
}

/// The same with more in the query, such as the directions that `tests/shops/plain/buy.php` takes.
pub fn buy_with(buyer: impl Display, query: &str) -> Request {
    post(format!("/buy.php?id=1001&{query}")).buyer(buyer)
}

/// An address of the buyer's own, from the range set aside for benchmarks. It only ever appears in a header.
pub fn address_of(buyer: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + buyer as u32)
}

impl Request {
    pub fn method(mut self, method: &str) -> Self {
        self.method = method.into();
        self
    }

    /// Sets a header, in place of any of the same name.
    pub fn header(self, name: &str, value: impl Display) -> Self {
        self.without(name).another_header(name, value)
    }

    pub fn another_header(mut self, name: &str, value: impl Display) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.retain(|(name, _)| !name.eq_ignore_ascii_case(header));
        self
    }

    pub fn cookie(mut self, name: &str, value: impl Display) -> Self {
        match self.headers.iter_mut().find(|(header, _)| header == "Cookie") {
            Some((_, cookies)) => cookies.push_str(&format!("; {name}={value}")),
            None => self.headers.push(("Cookie".into(), format!("{name}={value}"))),
        }
        self
    }

    pub fn buyer(self, id: impl Display) -> Self {
        self.cookie("uid", id)
    }

    pub fn via(self, forwarded_for: impl Display) -> Self {
        self.header("X-Forwarded-For", forwarded_for)
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        let length = self.body.len();
        self.header("Content-Length", length)
    }

    pub fn form(self, body: impl Into<Vec<u8>>) -> Self {
        self.header("Content-Type", "application/x-www-form-urlencoded").body(body)
    }

    pub fn json(self, body: impl Display) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    /// A form with a file named `upload`, and then the fields.
    pub fn multipart(self, boundary: &str, file: &[u8], fields: &[(&str, &str)]) -> Self {
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let mut body =
            format!("{head}\"upload\"; filename=\"it's.png\"\r\nContent-Type: image/png\r\n\r\n").into_bytes();
        body.extend(file);
        for (name, value) in fields {
            body.extend(format!("\r\n{head}\"{name}\"\r\n\r\n{value}").bytes());
        }
        body.extend(format!("\r\n--{boundary}--\r\n").bytes());
        self.header("Content-Type", format!("multipart/form-data; boundary={boundary}")).body(body)
    }

    /// Sends the body that the request already has in chunks of this size.
    pub fn chunked(mut self, size: usize) -> Self {
        let mut framed = Vec::new();
        for chunk in self.body.chunks(size).chain([&[][..]]) {
            framed.extend_from_slice(format!("{:x}\r\n", chunk.len()).as_bytes());
            framed.extend_from_slice(chunk);
            framed.extend_from_slice(b"\r\n");
        }
        self.body = framed;
        self.without("Content-Length").header("Transfer-Encoding", "chunked")
    }

    /// As Nginx would pass it on, for a path that names its script.
    pub fn fastcgi_bytes(&self, root: &Path) -> Vec<u8> {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let script = format!("{}{path}", root.display());
        let variable = |name: &str| match name.to_uppercase().replace('-', "_") {
            name if name.starts_with("CONTENT_") => name,
            name => format!("HTTP_{name}"),
        };
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (variable(name), value)).collect();
        let params = [
            ("REQUEST_METHOD", &*self.method),
            ("REQUEST_URI", &self.target),
            ("QUERY_STRING", query),
            ("SCRIPT_NAME", path),
            ("SCRIPT_FILENAME", &script),
        ];
        let params = params.into_iter().chain(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        [fastcgi::opening(params), fastcgi::stream(fastcgi::STDIN, &self.body)].concat()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        for (name, value) in &self.headers {
            head.extend([name, ": ", value, "\r\n"]);
        }
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }
}
