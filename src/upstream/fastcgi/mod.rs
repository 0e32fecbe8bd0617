//! One exchange with PHP-FPM. Each has a connection of its own, because a kept one pins a worker.

pub mod params;
pub mod record;
pub mod reply;

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use http::{Method, Response};
use http_body_util::BodyExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::task::AbortOnDropHandle;

use self::record::RecordReader;
use super::body::{Body, IN_MEMORY, Inflow};
use super::slots::Slot;
use super::socket::Socket;
use super::{Failure, Outgoing};
use crate::{config, lane};

const REQUEST_ID: u16 = 1;

pub(super) async fn exchange(
    mut socket: Socket,
    request: Outgoing,
    settings: &config::Upstream,
    slot: Slot,
    longest_pause: Duration,
) -> Result<Response<Body>, Failure> {
    let mut opening = BytesMut::with_capacity(2048);
    record::put(&mut opening, record::BEGIN_REQUEST, REQUEST_ID, &[0, record::RESPONDER, 0, 0, 0, 0, 0, 0]);
    params::put(&mut opening, &request, settings).map_err(Failure::NotSent)?;
    let is_head = request.head.method == Method::HEAD;
    let large_body = match request.body {
        Inflow::Whole(bytes) if bytes.len() <= IN_MEMORY => {
            record::put_stream(&mut opening, record::STDIN, REQUEST_ID, &bytes);
            record::put(&mut opening, record::STDIN, REQUEST_ID, &[]);
            None
        }
        large => Some(large.into_body()),
    };
    socket.write_buf(&mut opening).await.map_err(Failure::NotSent)?;
    socket.write_all(&opening).await.map_err(Failure::AfterSending)?;
    let reply = match large_body {
        None => reply::read(RecordReader::new(socket), is_head, longest_pause, slot).await,
        // A script may answer before it has read its input, so the two run side by side.
        Some(body) => {
            let (reader, writer) = tokio::io::split(socket);
            let upload = AbortOnDropHandle::new(lane::spawn(upload(body, writer)));
            reply::read(RecordReader::new(reader), is_head, longest_pause, (slot, upload)).await
        }
    };
    reply.map_err(Failure::AfterSending)
}

async fn upload(mut body: Body, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut records = BytesMut::new();
    while let Some(frame) = body.frame().await {
        // Ending the stream frees the worker that waits for the rest.
        let Ok(frame) = frame else { return writer.shutdown().await };
        for chunk in frame.data_ref().iter().flat_map(|data| data.chunks(4 * record::MAX_CONTENT)) {
            record::put_stream(&mut records, record::STDIN, REQUEST_ID, chunk);
            writer.write_all_buf(&mut records).await?;
        }
    }
    record::put(&mut records, record::STDIN, REQUEST_ID, &[]);
    writer.write_all_buf(&mut records).await
}
