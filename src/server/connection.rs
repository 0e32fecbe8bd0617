//! Watches one HTTP connection for stalls, and for the size of its buffers. hyper's own timer cannot tell an idle kept
//! connection, which Nginx needs for a minute, from a half-sent head, and it would cost a timer for each request.

use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio_util::either::Either;

use super::room::Seat;
use crate::config::Limits;
use crate::upstream::Body;
use crate::upstream::socket::Socket;

/// Longer than Nginx's 60 s, so that it is Nginx that closes.
pub const KEEP_IDLE: Duration = Duration::from_secs(90);
/// How long input is read and thrown away after an early answer.
pub const LINGER: Duration = Duration::from_secs(2);

const IDLE: u8 = 0;
const READING_HEAD: u8 = 1;
const SERVING: u8 = 2;
/// The response is all in hyper's buffer.
const FINISHING: u8 = 3;

/// Written only from the connection's own task.
pub struct Activity {
    pub seat: Seat,
    phase: AtomicU8,
    has_progressed: AtomicBool,
    is_write_blocked: AtomicBool,
    head_length: AtomicUsize,
    /// How much of the reply's body is in hyper's buffer, and whether more waits for that to leave.
    unflushed: AtomicUsize,
    awaits_flush: AtomicBool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    Idle,
    Head,
    Reader,
}

impl Activity {
    pub fn new(seat: Seat) -> Self {
        let (phase, has_progressed, is_write_blocked, head_length, unflushed, awaits_flush) = Default::default();
        Self { seat, phase, has_progressed, is_write_blocked, head_length, unflushed, awaits_flush }
    }

    /// False if there is no memory for the request.
    pub fn start_request(&self, body: &SizeHint) -> bool {
        self.enter(SERVING);
        let head = self.head_length.load(Relaxed) as u64;
        self.seat.fits_request(body.upper().unwrap_or(u64::MAX).saturating_add(head))
    }

    /// Called at intervals. `quiet` adds up the time without progress.
    pub fn stall(&self, quiet: &mut Duration, interval: Duration, limits: &Limits) -> Option<Stall> {
        *quiet = if self.has_progressed.swap(false, Relaxed) { Duration::ZERO } else { *quiet + interval };
        let (stall, limit) = match self.phase.load(Relaxed) {
            IDLE => (Stall::Idle, KEEP_IDLE),
            READING_HEAD => (Stall::Head, limits.client_timeout.saturating_sub(interval)),
            _ if self.is_write_blocked.load(Relaxed) => (Stall::Reader, limits.reader_timeout),
            _ => return None,
        };
        (*quiet >= limit).then_some(stall)
    }

    pub fn is_between_requests(&self) -> bool {
        self.phase.load(Relaxed) <= READING_HEAD
    }

    fn enter(&self, phase: u8) {
        self.phase.store(phase, Relaxed);
        self.has_progressed.store(true, Relaxed);
    }
}

pub struct WatchedSocket<'a> {
    pub socket: &'a mut Socket,
    pub activity: &'a Activity,
}

impl AsyncRead for WatchedSocket<'_> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Activity { seat, phase, head_length, .. } = self.activity;
        let phase = phase.load(Relaxed);
        let so_far = if phase == READING_HEAD { head_length.load(Relaxed) } else { 0 };
        if !seat.fits_request(so_far as u64) {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        }
        ready!(Pin::new(&mut *self.socket).poll_read(context, buffer))?;
        if phase == IDLE {
            self.activity.enter(READING_HEAD);
        }
        head_length.store(so_far + buffer.filled().len(), Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WatchedSocket<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // This can only be hyper's bare answer to a head that it could not parse. The door sends a refusal instead.
        if self.activity.is_between_requests() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let written = Pin::new(&mut *self.socket).poll_write(context, bytes);
        self.activity.is_write_blocked.store(written.is_pending(), Relaxed);
        if written.is_ready() {
            self.activity.has_progressed.store(true, Relaxed);
        }
        written
    }

    /// hyper calls this whenever it has nothing else to do.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.activity.unflushed.store(0, Relaxed);
        if self.activity.awaits_flush.load(Relaxed) {
            self.activity.awaits_flush.store(false, Relaxed);
            context.waker().wake_by_ref();
        }
        match self.activity.phase.load(Relaxed) {
            FINISHING => self.activity.enter(IDLE),
            SERVING if has_hung_up(self.socket, context) => {
                return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
            }
            _ => {}
        }
        Poll::Ready(Ok(()))
    }

    /// The door closes the socket, once it has had its last word.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// If not, the task is woken when that may have changed. It takes no system call while the socket is quiet.
fn has_hung_up(socket: &Socket, context: &mut Context) -> bool {
    let peek = |socket: SockRef| socket.peek(&mut [MaybeUninit::uninit()]);
    loop {
        let peeked = match socket {
            Either::Left(tcp) => {
                tcp.poll_read_ready(context).map(|_| tcp.try_io(Interest::READABLE, || peek(tcp.into())))
            }
            Either::Right(unix) => {
                unix.poll_read_ready(context).map(|_| unix.try_io(Interest::READABLE, || peek(unix.into())))
            }
        };
        match peeked {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            Poll::Ready(peeked) => return !matches!(peeked, Ok(1..)),
            Poll::Pending => return false,
        }
    }
}

/// A response's body, which hyper drops when it has taken all of it. hyper copies what it takes, so it gets pieces.
pub struct WatchedBody {
    body: Body,
    rest_of_frame: Bytes,
    activity: Arc<Activity>,
}

impl WatchedBody {
    pub fn new(body: Body, activity: Arc<Activity>) -> Self {
        Self { body, rest_of_frame: Bytes::new(), activity }
    }
}

impl Drop for WatchedBody {
    fn drop(&mut self) {
        self.activity.phase.store(FINISHING, Relaxed);
    }
}

impl hyper::body::Body for WatchedBody {
    type Data = Bytes;
    type Error = <Body as hyper::body::Body>::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Self { body, rest_of_frame, activity } = &mut *self;
        if rest_of_frame.is_empty() {
            match ready!(Pin::new(body).poll_frame(context)).transpose()?.map(Frame::into_data) {
                Some(Ok(data)) => *rest_of_frame = data,
                other => return Poll::Ready(other.and_then(Result::err).map(Ok)),
            }
        }
        let unflushed = activity.unflushed.load(Relaxed);
        let buffer = activity.seat.reply_buffer(unflushed + rest_of_frame.len());
        if unflushed >= buffer {
            activity.awaits_flush.store(true, Relaxed);
            return Poll::Pending;
        }
        let piece = rest_of_frame.split_to(rest_of_frame.len().min(buffer - unflushed));
        activity.unflushed.store(unflushed + piece.len(), Relaxed);
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest_of_frame.is_empty() && self.body.is_end_stream()
    }

    /// hyper asks before it takes any.
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
