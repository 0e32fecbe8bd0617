//! FastCGI's framing, for talking to the gate's door without Nginx.

use std::io::{self, Read};

pub const BEGIN: u8 = 1;
const END: u8 = 3;
pub const PARAMS: u8 = 4;
pub const STDIN: u8 = 5;

pub fn record(kind: u8, content: &[u8]) -> Vec<u8> {
    let [high, low] = (content.len() as u16).to_be_bytes();
    [&[1, kind, 0, 1, high, low, 0, 0], content].concat()
}

pub fn begin() -> Vec<u8> {
    record(BEGIN, &[0, 1, 0, 0, 0, 0, 0, 0])
}

/// With the empty record that ends it.
pub fn stream(kind: u8, content: &[u8]) -> Vec<u8> {
    content.chunks(u16::MAX.into()).chain([&[][..]]).map(|chunk| record(kind, chunk)).collect::<Vec<_>>().concat()
}

/// All of a request but its body.
pub fn opening<'a>(params: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let pair = |(name, value): (&str, &str)| {
        [&[name.len() as u8][..], &(value.len() as u32 | 1 << 31).to_be_bytes(), name.as_bytes(), value.as_bytes()]
            .concat()
    };
    [begin(), stream(PARAMS, &params.into_iter().map(pair).collect::<Vec<_>>().concat())].concat()
}

/// The output of one request, with HTTP's first line in place of `Status`.
pub(super) fn read_as_http(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    loop {
        let mut header = [0; 8];
        input.read_exact(&mut header)?;
        let mut content = vec![0; u16::from_be_bytes([header[4], header[5]]).into()];
        input.read_exact(&mut content)?;
        if header[1] == END {
            return Ok([b"HTTP/1.1", output.strip_prefix(b"Status:").ok_or(io::ErrorKind::InvalidData)?].concat());
        }
        output.extend_from_slice(&content);
    }
}
