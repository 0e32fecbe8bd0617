//! A peer in memory, whose bytes arrive in reads of a chosen size.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use stockgate::upstream::fastcgi::record::{Record, RecordReader};
use tokio::io::{AsyncRead, Join, ReadBuf};
use tokio::runtime::{Builder, Runtime};

pub const ALL_AT_ONCE: usize = usize::MAX;

/// What is written to it collects in the `Vec`.
pub type Wire = Join<Pieces, Vec<u8>>;

pub struct Pieces {
    rest: Bytes,
    size: usize,
}

impl AsyncRead for Pieces {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let length = self.size.min(self.rest.len()).min(buffer.remaining());
        buffer.put_slice(&self.rest.split_to(length));
        Poll::Ready(Ok(()))
    }
}

pub fn reader(bytes: &[u8], size: usize) -> RecordReader<Wire> {
    RecordReader::new(tokio::io::join(Pieces { rest: Bytes::copy_from_slice(bytes), size }, Vec::new()))
}

/// Up to the first that is broken.
pub async fn records(bytes: &[u8]) -> Vec<Record> {
    let (mut reader, mut records) = (reader(bytes, ALL_AT_ONCE), Vec::new());
    while let Ok(record) = reader.next().await {
        records.push(record);
    }
    records
}

pub fn run(check: impl Future<Output = ()>) {
    thread_local!(static RUNTIME: Runtime = Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.with(|runtime| runtime.block_on(check));
}
