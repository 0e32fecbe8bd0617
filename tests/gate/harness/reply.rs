//! Reading an HTTP reply, and looking into it.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde_json::Value;

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    headers: Vec<(String, String)>,
}

impl Reply {
    /// The gate's refusal code, or else the status: `"sold_out"`, `"200"`.
    pub fn outcome(&self) -> String {
        self.header("Stockgate-Refusal").map_or_else(|| self.status.to_string(), String::from)
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str) -> &Self {
        assert_eq!((self.status, self.outcome().as_str()), (status, code), "{self:?}");
        assert_eq!(self.header("Cache-Control"), Some("no-store"), "{self:?}");
        self
    }

    /// A 200 from the shop itself.
    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        assert_eq!(self.outcome(), "200", "{self:?}");
        self
    }

    #[track_caller]
    pub fn assert_sold(&self) -> &Self {
        assert_eq!(self.assert_ok().json()["code"], 200, "{self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }

    pub fn headers(&self, name: &str) -> Vec<&str> {
        self.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_slice(&self.body) else { panic!("not JSON: {self:?}") };
        json
    }

    pub(super) fn read(input: &mut impl BufRead, to_head_request: bool) -> io::Result<Self> {
        let status = line(input)?.split(' ').nth(1).and_then(|code| code.parse().ok()).ok_or_else(malformed)?;
        let mut reply = Self { status, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = line(input)?.split_once(':') {
            reply.headers.push((name.into(), value.trim().into()));
        }
        if to_head_request || matches!(status, 100..200 | 204 | 304) {
            return Ok(reply);
        }
        if reply.header("Transfer-Encoding").is_some() {
            read_chunks(input, &mut reply.body)?;
        } else if let Some(length) = reply.header("Content-Length") {
            read_exactly(input, length.parse().map_err(|_| malformed())?, &mut reply.body)?;
        } else {
            input.read_to_end(&mut reply.body)?;
        }
        Ok(reply)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?} {:.1000}", self.status, self.headers, self.text())
    }
}

fn read_chunks(input: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let size = u64::from_str_radix(&line(input)?, 16).map_err(|_| malformed())?;
        read_exactly(input, size, body)?;
        line(input)?;
        if size == 0 {
            return Ok(());
        }
    }
}

fn read_exactly(input: &mut impl BufRead, length: u64, body: &mut Vec<u8>) -> io::Result<()> {
    let read = input.take(length).read_to_end(body)?;
    if read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn line(input: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    line.strip_suffix("\r\n").map(String::from).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn malformed() -> io::Error {
    io::ErrorKind::InvalidData.into()
}
