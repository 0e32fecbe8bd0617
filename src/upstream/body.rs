//! Bodies: streamed where the gate need not look, and gathered, in bounded memory, where it must.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Either, Full, StreamBody};
use hyper::body::{Body as _, Frame};
use memmap2::Mmap;
use tokio::sync::oneshot;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout};

use crate::clock;
use crate::config::Code;
use crate::telemetry::Sampler;

/// Beyond this a gathered body goes to disk.
pub const IN_MEMORY: usize = 64 * 1024;
/// A sender must keep up this many bytes a second on average, so that a trickle cannot hold on for ever.
const SLOWEST: f64 = 4096.0;

pub type Frames = UnsyncBoxBody<Bytes, io::Error>;
pub type Body = Either<Full<Bytes>, Frames>;

/// A request's body.
pub enum Inflow {
    Whole(Bytes),
    Streaming { length: Option<u64>, frames: Frames },
}

impl Inflow {
    pub fn empty() -> Self {
        Self::Whole(Bytes::new())
    }

    /// Nothing, until it has been gathered.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Whole(bytes) => bytes,
            Self::Streaming { .. } => &[],
        }
    }

    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Whole(bytes) => Some(bytes.len() as u64),
            Self::Streaming { length, .. } => *length,
        }
    }

    /// FastCGI needs the length first, and a small body should not hold a slot while it arrives.
    pub fn can_stream(&self) -> bool {
        self.length().is_some_and(|length| length > IN_MEMORY as u64)
    }

    pub async fn gather(&mut self, spool: &Spool, limit: u64, patience: Duration) -> Result<(), Code> {
        if self.length().is_some_and(|length| length > limit) {
            return Err(Code::TooLarge);
        }
        if let Self::Streaming { frames, .. } = self {
            *self = Self::Whole(spool.gather(frames, limit, patience).await?);
        }
        Ok(())
    }

    /// The first byte, which stays in the body.
    pub async fn peek(&mut self, patience: Duration) -> Result<Option<u8>, Code> {
        let Self::Streaming { frames, .. } = self else { return Ok(self.bytes().first().copied()) };
        let first = timeout(patience, frames.frame()).await.map_err(|_| Code::TooSlow)?;
        let byte = first.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()?.first().copied());
        let rest = BodyStream::new(std::mem::take(frames));
        *frames = BodyExt::boxed_unsync(StreamBody::new(stream::iter(first).chain(rest)));
        Ok(byte)
    }

    /// Fails if the sender pauses for longer than `patience`, or trickles.
    pub fn with_patience(self, patience: Duration) -> Self {
        let Self::Streaming { length, frames } = self else { return self };
        let next = |(mut frames, mut pace): (Frames, Pace)| async move {
            let frame = pace.next_frame(&mut frames).await?.transpose()?;
            Ok(frame.map(|frame| (frame, (frames, pace))))
        };
        let frames = StreamBody::new(stream::try_unfold((frames, Pace::new(patience)), next)).boxed_unsync();
        Self::Streaming { length, frames }
    }

    pub(super) fn into_body(self) -> Body {
        match self {
            Self::Whole(bytes) => Either::Left(Full::new(bytes)),
            Self::Streaming { frames, .. } => Either::Right(frames),
        }
    }
}

/// Holds a sender to `SLOWEST`. Only the time spent waiting for it counts.
struct Pace {
    longest_pause: Duration,
    time_left: Duration,
}

impl Pace {
    fn new(patience: Duration) -> Self {
        Self { longest_pause: patience, time_left: patience }
    }

    async fn next_frame(&mut self, frames: &mut Frames) -> Result<Option<io::Result<Frame<Bytes>>>, Elapsed> {
        let asked = Instant::now();
        let frame = timeout(self.time_left.min(self.longest_pause), frames.frame()).await?;
        let length = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()).map_or(0, Bytes::len);
        let earned = Duration::from_secs_f64(length as f64 / SLOWEST);
        self.time_left = self.time_left.saturating_sub(asked.elapsed()).saturating_add(earned);
        Ok(frame)
    }
}

/// Ends the frames with an error at a pause longer than `patience`, and keeps `held` for as long as they last.
pub(super) fn watched(frames: Frames, patience: Duration, held: impl Send + 'static) -> Frames {
    let next = move |(mut frames, held): (Frames, _)| async move {
        let frame = timeout(patience, frames.frame()).await?.transpose()?;
        Ok(frame.map(|frame| (frame, (frames, held))))
    };
    StreamBody::new(stream::try_unfold((frames, held), next)).boxed_unsync()
}

/// The same frames, and a way to get back what is left of them if their reader stops short.
pub fn lend(frames: Frames) -> (Frames, oneshot::Receiver<Frames>) {
    struct Loan(Frames, Option<oneshot::Sender<Frames>>);
    impl Drop for Loan {
        fn drop(&mut self) {
            let _ = self.1.take().map(|lender| lender.send(std::mem::take(&mut self.0)));
        }
    }
    let next = |mut loan: Loan| async move {
        let frame = loan.0.frame().await;
        loan.1.take_if(|_| !matches!(frame, Some(Ok(_))));
        Ok(frame.transpose()?.map(|frame| (frame, loan)))
    };
    let (lender, rest) = oneshot::channel();
    (StreamBody::new(stream::try_unfold(Loan(frames, Some(lender)), next)).boxed_unsync(), rest)
}

/// Reads to the end, or until `most` bytes have passed.
pub async fn discard(mut frames: Frames, most: usize) {
    let mut length = 0;
    while length < most
        && let Some(Ok(frame)) = frames.frame().await
    {
        length += frame.data_ref().map_or(0, Bytes::len);
    }
}

/// Room on disk for large bodies, which are then read through the page cache as if they were in memory.
#[derive(Clone)]
pub struct Spool {
    folder: PathBuf,
    room: Arc<AtomicU64>,
}

impl Spool {
    pub fn new(folder: PathBuf, room: u64) -> Self {
        Self { folder, room: Arc::new(AtomicU64::new(room)) }
    }

    pub async fn gather(&self, frames: &mut Frames, limit: u64, patience: Duration) -> Result<Bytes, Code> {
        let mut pace = Pace::new(patience);
        let (mut memory, mut file, mut length) = (Vec::new(), None, 0);
        loop {
            let Some(frame) = pace.next_frame(frames).await.map_err(|_| Code::TooSlow)? else { break };
            let Ok(chunk) = frame.map(Frame::into_data).map_err(|_| Code::BadRequest)? else { continue };
            length += chunk.len() as u64;
            if length > limit {
                return Err(Code::TooLarge);
            }
            if length == chunk.len() as u64 && frames.is_end_stream() {
                return Ok(chunk);
            }
            memory.extend_from_slice(&chunk);
            if length > IN_MEMORY as u64 {
                self.spill(&mut file, &memory).map_err(no_room)?;
                memory.clear();
            }
        }
        file.map_or(Ok(memory.into()), |file| file.into_bytes().map_err(no_room))
    }

    pub async fn whole(&self, body: Body, limit: u64, patience: Duration) -> Result<Bytes, Code> {
        match body {
            Either::Left(whole) => Ok(whole.collect().await.map(|whole| whole.to_bytes()).unwrap_or_default()),
            Either::Right(mut frames) => self.gather(&mut frames, limit, patience).await,
        }
    }

    fn spill(&self, spilled: &mut Option<Spilled>, bytes: &[u8]) -> io::Result<()> {
        let spilled = match spilled {
            Some(spilled) => spilled,
            None => {
                let taken = Taken { room: self.room.clone(), bytes: 0 };
                spilled.insert(Spilled { file: tempfile::tempfile_in(&self.folder)?, taken })
            }
        };
        let size = bytes.len() as u64;
        let take = self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(size));
        take.map_err(|_| io::Error::other("too many large bodies at once"))?;
        spilled.taken.bytes += size;
        spilled.file.write_all(bytes)
    }
}

fn no_room(error: io::Error) -> Code {
    static LOG: Sampler = Sampler::every_seconds(5);
    if LOG.is_due(clock::now()) {
        tracing::warn!(%error, "cannot keep a large body in state_dir");
    }
    Code::Overloaded
}

struct Spilled {
    file: std::fs::File,
    taken: Taken,
}

struct Taken {
    room: Arc<AtomicU64>,
    bytes: u64,
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.room.fetch_add(self.bytes, Ordering::Relaxed);
    }
}

struct Mapped {
    map: Mmap,
    _taken: Taken,
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

impl Spilled {
    #[allow(unsafe_code)]
    fn into_bytes(self) -> io::Result<Bytes> {
        // SAFETY: the file has no name and its only handle closes here, so nothing can change it under the map.
        let map = unsafe { Mmap::map(&self.file)? };
        Ok(Bytes::from_owner(Mapped { map, _taken: self.taken }))
    }
}
