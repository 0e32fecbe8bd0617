//! Turns FPM's output into an HTTP response.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::io::AsyncRead;

use super::record::{self, Record, RecordReader};
use crate::upstream::body::{Body, watched};

const MAX_HEADERS: usize = 256;
const MAX_HEAD: usize = 256 * 1024;

/// `held` is kept until the reply ends.
pub async fn read(
    mut records: RecordReader<impl AsyncRead + Unpin + Send + 'static>,
    is_head: bool,
    longest_pause: Duration,
    held: impl Send + 'static,
) -> io::Result<Response<Body>> {
    let mut output = BytesMut::new();
    let mut reply = loop {
        let searched = output.len();
        output.extend_from_slice(&stdout(records.next().await?)?.ok_or_else(|| invalid("PHP sent no whole head"))?);
        match head_length(&output, searched) {
            length if length.unwrap_or(output.len()) > MAX_HEAD => {
                return Err(invalid("PHP sent a head of more than 256 KiB"));
            }
            Some(length) => break parse_head(&output.split_to(length))?,
            None => {}
        }
    };
    while let Some(record) = records.next_buffered()? {
        let Some(bytes) = stdout(record)? else {
            // All of it is here, so its real length replaces the script's, which may be wrong.
            if !is_head {
                reply.headers_mut().remove(header::CONTENT_LENGTH);
            }
            return Ok(reply.map(|()| Either::Left(Full::new(output.freeze()))));
        };
        output.extend_from_slice(&bytes);
    }
    let rest = stream::try_unfold(records, |mut records| async move {
        Ok(stdout(records.next().await?)?.map(|bytes| (Frame::data(bytes), records)))
    });
    let frames = StreamBody::new(stream::iter([Ok(Frame::data(output.freeze()))]).chain(rest)).boxed_unsync();
    Ok(reply.map(|()| Either::Right(watched(frames, longest_pause, held))))
}

/// What the record adds to the output, or `None` at its proper end.
fn stdout(record: Record) -> io::Result<Option<Bytes>> {
    match record.kind {
        record::STDOUT => return Ok(Some(record.content)),
        record::END_REQUEST if record.content.get(4) == Some(&0) => return Ok(None),
        record::END_REQUEST => return Err(invalid("the FastCGI server turned the request down")),
        // Nginx would have put this in its error log.
        record::STDERR if !record.content.is_empty() => {
            tracing::warn!(text = &*String::from_utf8_lossy(record.content.trim_ascii()), "PHP wrote to stderr");
        }
        _ => {}
    }
    Ok(Some(Bytes::new()))
}

/// Up to the end of the first empty line, which is not in the part that was searched before.
fn head_length(output: &[u8], searched: usize) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'\n', &output[searched..]).map(|at| searched + at);
    ends.find(|&end| matches!(output[..end], [] | [b'\r'] | [.., b'\n'] | [.., b'\n', b'\r'])).map(|end| end + 1)
}

fn parse_head(head: &[u8]) -> io::Result<Response<()>> {
    let mut reply = Response::new(());
    let mut status = None;
    for line in head.split(|&byte| byte == b'\n') {
        // A script can emit a line that is no header. It spoils nothing else, so it is left out.
        let Some((name, value)) =
            memchr::memchr(b':', line).map(|at| (line[..at].trim_ascii(), line[at + 1..].trim_ascii()))
        else {
            continue;
        };
        if name.eq_ignore_ascii_case(b"status") {
            let code = value.get(..3).and_then(|code| StatusCode::from_bytes(code).ok());
            status =
                Some(code.filter(|code| !code.is_informational()).ok_or_else(|| invalid("PHP sent a bad status"))?);
        } else if let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name), HeaderValue::from_bytes(value)) {
            if reply.headers().len() == MAX_HEADERS {
                return Err(invalid("PHP sent more than 256 headers"));
            }
            reply.headers_mut().append(name, value);
        }
    }
    let is_redirect = reply.headers().contains_key(header::LOCATION);
    *reply.status_mut() = status.unwrap_or(if is_redirect { StatusCode::FOUND } else { StatusCode::OK });
    Ok(reply)
}

fn invalid(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_head(length: usize, record_size: usize) -> io::Result<Response<Body>> {
        let mut records = BytesMut::new();
        let head = format!("X: {}\n\n", "x".repeat(length - 5));
        head.as_bytes().chunks(record_size).for_each(|chunk| record::put(&mut records, record::STDOUT, 1, chunk));
        read(RecordReader::new(io::Cursor::new(records)), false, Duration::MAX, ()).await
    }

    #[tokio::test]
    async fn the_longest_head_is_read_in_one_pass_however_it_is_cut() {
        for record_size in [1, record::MAX_CONTENT] {
            assert!(read_head(MAX_HEAD, record_size).await.is_ok());
            assert!(read_head(MAX_HEAD + 1, record_size).await.is_err());
        }
    }
}
