//! FastCGI's framing: records, and the name-value pairs inside them.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::php::Params;

pub const BEGIN_REQUEST: u8 = 1;
pub const END_REQUEST: u8 = 3;
pub const PARAMS: u8 = 4;
pub const STDIN: u8 = 5;
pub const STDOUT: u8 = 6;
pub const STDERR: u8 = 7;
pub const RESPONDER: u8 = 1;

/// No padding is added: FPM resets the connection if content and padding together pass this.
pub const MAX_CONTENT: usize = 65_535;
const HEADER: usize = 8;
/// The lengths before a name and its value take at most this.
const PAIR_LENGTHS: usize = 8;
const SMALL_READ: usize = 2048;

pub struct Record {
    pub kind: u8,
    pub request_id: u16,
    pub content: Bytes,
}

/// `content` fits one record.
pub fn put(out: &mut BytesMut, kind: u8, request_id: u16, content: &[u8]) {
    let ([id_high, id_low], [high, low]) = (request_id.to_be_bytes(), (content.len() as u16).to_be_bytes());
    out.put_slice(&[1, kind, id_high, id_low, high, low, 0, 0]);
    out.put_slice(content);
}

pub fn put_stream(out: &mut BytesMut, kind: u8, request_id: u16, bytes: &[u8]) {
    bytes.chunks(MAX_CONTENT).for_each(|chunk| put(out, kind, request_id, chunk));
}

pub fn fits_a_record(name: &[u8], value: &[u8]) -> bool {
    PAIR_LENGTHS + name.len() + value.len() <= MAX_CONTENT
}

/// Writes a PARAMS stream in which no pair spans two records, as FPM needs.
pub struct ParamsWriter<'a> {
    out: &'a mut BytesMut,
    request_id: u16,
    pending: Vec<u8>,
    is_too_large: bool,
}

impl<'a> ParamsWriter<'a> {
    pub fn new(out: &'a mut BytesMut, request_id: u16) -> Self {
        Self { out, request_id, pending: Vec::with_capacity(2048), is_too_large: false }
    }

    pub fn put(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (name, value) = (name.as_ref(), value.as_ref());
        if !fits_a_record(name, value) {
            self.is_too_large = true;
            return;
        }
        if self.pending.len() + PAIR_LENGTHS + name.len() + value.len() > MAX_CONTENT {
            put(self.out, PARAMS, self.request_id, &std::mem::take(&mut self.pending));
        }
        for length in [name.len(), value.len()] {
            match length {
                ..0x80 => self.pending.put_u8(length as u8),
                _ => self.pending.put_u32(length as u32 | 1 << 31),
            }
        }
        self.pending.put_slice(name);
        self.pending.put_slice(value);
    }

    pub fn finish(self) -> io::Result<()> {
        if self.is_too_large {
            return Err(io::Error::other("a header is too large for FastCGI"));
        }
        put_stream(self.out, PARAMS, self.request_id, &self.pending);
        put(self.out, PARAMS, self.request_id, &[]);
        Ok(())
    }
}

/// The pairs of a whole PARAMS stream, or `None` if it is cut short.
pub fn parse_params(stream: Bytes) -> Option<Params> {
    fn length(rest: &mut &[u8]) -> Option<u32> {
        Some(if *rest.first()? < 0x80 { rest.get_u8().into() } else { rest.try_get_u32().ok()? & !(1 << 31) })
    }
    let (mut places, mut rest) = (Vec::with_capacity(40), &stream[..]);
    while !rest.is_empty() {
        let (name, value) = (length(&mut rest)?, length(&mut rest)?);
        let start = u32::try_from(stream.len() - rest.len()).ok()?;
        let end = start.checked_add(name + value)?;
        rest = stream.get(end as usize..)?;
        places.push([start, start + name, end]);
    }
    Some(Params::new(stream, places))
}

pub struct RecordReader<R> {
    source: R,
    buffer: BytesMut,
}

impl<R: AsyncRead + Unpin> RecordReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: BytesMut::new() }
    }

    pub fn source(&mut self) -> &mut R {
        &mut self.source
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> io::Result<Record> {
        loop {
            if let Some(record) = self.next_buffered()? {
                return Ok(record);
            }
            self.read_more().await?;
        }
    }

    /// The length of the next record's content, before any memory is spent on it. Cancel safe.
    pub async fn next_length(&mut self) -> io::Result<u16> {
        loop {
            if let Some(&[_, _, _, _, high, low, _, _]) = self.buffer.first_chunk::<HEADER>() {
                return Ok(u16::from_be_bytes([high, low]));
            }
            self.read_more().await?;
        }
    }

    /// Lets go of a buffer that large records have grown.
    pub fn shrink(&mut self) {
        self.buffer = BytesMut::from(&self.buffer[..]);
    }

    async fn read_more(&mut self) -> io::Result<()> {
        // Small for the usual short message, and larger once a record turns out not to fit. While the last message
        // is still in use, the room behind it will do.
        if !self.buffer.is_empty() {
            let length = self.buffer.get(4).map_or(0, |high| usize::from(*high) << 8);
            self.buffer.reserve(length + SMALL_READ);
        } else if !self.buffer.try_reclaim(SMALL_READ) && self.buffer.capacity() < SMALL_READ / 8 {
            self.buffer.reserve(SMALL_READ);
        }
        match self.source.read_buf(&mut self.buffer).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the FastCGI peer closed the connection")),
            _ => Ok(()),
        }
    }

    /// The next record, if all of it has already been read.
    pub fn next_buffered(&mut self) -> io::Result<Option<Record>> {
        let Some(&[version, kind, id_high, id_low, high, low, padding, _]) = self.buffer.first_chunk::<HEADER>() else {
            return Ok(None);
        };
        if version != 1 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the peer does not speak FastCGI"));
        }
        let length = usize::from(u16::from_be_bytes([high, low]));
        if self.buffer.len() < HEADER + length + usize::from(padding) {
            return Ok(None);
        }
        self.buffer.advance(HEADER);
        let content = self.buffer.split_to(length).freeze();
        self.buffer.advance(padding.into());
        Ok(Some(Record { kind, request_id: u16::from_be_bytes([id_high, id_low]), content }))
    }
}
