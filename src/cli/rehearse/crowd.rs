//! Sends every buyer's clicks, each once at most, and reads what became of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use http::Response;
use http::header::LOCATION;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use indicatif::ProgressBar;
use memchr::memmem::Finder;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Args;
use super::click::Click;
use super::connection::{Connection, Dialer};
use super::summary::Summary;
use super::tally::{Answer, Tally};

/// How much of a reply is searched for the text that marks a win.
const MAX_SEARCHED: usize = 1 << 20;
const REDRAW: Duration = Duration::from_millis(100);

pub struct Crowd {
    click: Click,
    dialer: Dialer,
    win: Option<Finder<'static>>,
    first_uid: u64,
    buyers: u64,
    clicks: u64,
    connections: u64,
    time_limit: Duration,
    timeout: Duration,
    /// A buyer's clicks have adjacent numbers, so they race each other as a double click does.
    next_click: AtomicU64,
    tally: Mutex<Tally>,
}

impl Crowd {
    /// Checks the request and the way to the shop. Sends nothing.
    pub async fn gather(args: &Args) -> anyhow::Result<Self> {
        let click = Click::new(args)?;
        let dialer = timeout(args.timeout, Dialer::reach(&click.origin))
            .await
            .context("timed out")
            .flatten()
            .with_context(|| format!("cannot reach {}", click.origin.authority))?;
        Ok(Self {
            click,
            dialer,
            win: args.win.as_ref().map(|text| Finder::new(text).into_owned()),
            first_uid: args.first_uid,
            buyers: args.buyers,
            clicks: args.clicks,
            connections: args.connections,
            time_limit: args.time_limit,
            timeout: args.timeout,
            next_click: AtomicU64::new(0),
            tally: Mutex::default(),
        })
    }

    /// Runs until every click has its outcome, the time is up or the operator presses Ctrl-C.
    pub async fn rush(self, progress: ProgressBar) -> Summary {
        let crowd = Arc::new(self);
        let start = Instant::now();
        let mut senders: JoinSet<()> =
            (0..crowd.connections.min(crowd.requests())).map(|_| crowd.clone().send_clicks(start)).collect();

        let mut redraw = tokio::time::interval(REDRAW);
        let mut interrupt = std::pin::pin!(async {
            if tokio::signal::ctrl_c().await.is_err() {
                std::future::pending().await
            }
        });
        while !senders.is_empty() {
            tokio::select! {
                _ = senders.join_next() => {}
                () = &mut interrupt => senders.shutdown().await,
                _ = redraw.tick() => {
                    let tally = crowd.tally.lock();
                    progress.set_position(tally.finished());
                    progress.set_message(format!("{} won", tally.winners()));
                }
            }
        }
        let elapsed = start.elapsed();
        progress.finish_and_clear();

        let sent = crowd.next_click.load(Ordering::Relaxed).min(crowd.requests());
        let tally = std::mem::take(&mut *crowd.tally.lock());
        tally.summarise(crowd.buyers, sent, crowd.requests() - sent, elapsed)
    }

    fn requests(&self) -> u64 {
        self.buyers * self.clicks
    }

    /// One connection's work: takes the next click until none is left.
    async fn send_clicks(self: Arc<Self>, start: Instant) {
        let mut kept = None;
        while start.elapsed() < self.time_limit {
            let number = self.next_click.fetch_add(1, Ordering::Relaxed);
            if number >= self.requests() {
                return;
            }
            let uid = self.first_uid + number / self.clicks;
            let clicked = Instant::now();
            match timeout(self.timeout, self.send(uid, &mut kept)).await {
                Ok(Ok(answer)) => self.tally.lock().answered(uid, answer, clicked.elapsed()),
                Ok(Err(error)) => self.tally.lock().failed(format!("{error}: {}", error.root_cause())),
                Err(_) => self.tally.lock().failed("timed out".to_owned()),
            }
        }
    }

    /// Never sends again after a failure: the shop may have written the order.
    async fn send(&self, uid: u64, kept: &mut Option<Connection>) -> anyhow::Result<Answer> {
        let request = self.click.by(uid).context("not sent")?;
        let mut connection = match still_open(kept.take()).await {
            Some(connection) => connection,
            None => self.dialer.dial().await.context("not sent")?,
        };
        let reply = connection.send_request(request).await.context("no reply")?;
        let answer = self.read(reply).await.context("broken reply")?;
        *kept = Some(connection);
        Ok(answer)
    }

    async fn read(&self, reply: Response<Incoming>) -> hyper::Result<Answer> {
        let (head, mut body) = reply.into_parts();
        let refusal = head.headers.get("stockgate-refusal");
        let mut text = Vec::new();
        while let Some(frame) = body.frame().await {
            if let Some(data) = frame?.data_ref()
                && refusal.is_none()
                && text.len() < MAX_SEARCHED
            {
                text.extend_from_slice(data);
            }
        }

        if let Some(code) = refusal {
            return Ok(Answer::Refused(String::from_utf8_lossy(code.as_bytes()).into_owned()));
        }
        let location = head.headers.get(LOCATION).map(|value| value.as_bytes()).unwrap_or_default();
        let won = match &self.win {
            Some(mark) => mark.find(&text).or_else(|| mark.find(location)).is_some(),
            None => head.status.as_u16() < 400,
        };
        Ok(if won { Answer::Won } else { Answer::Other(head.status) })
    }
}

async fn still_open(kept: Option<Connection>) -> Option<Connection> {
    let mut connection = kept?;
    connection.ready().await.ok()?;
    Some(connection)
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;
    use hyper::server::conn::http1;
    use hyper::service::service_fn;
    use hyper_util::rt::TokioIo;
    use tokio::net::TcpListener;

    use super::*;

    /// Sells to buyer 1, turns 2 away, hangs up on 3, and refuses the rest as the gate would.
    async fn serve_shop(listener: TcpListener, requests: Arc<AtomicU64>) {
        while let Ok((stream, _)) = listener.accept().await {
            let requests = requests.clone();
            let shop = service_fn(move |request: http::Request<Incoming>| {
                requests.fetch_add(1, Ordering::Relaxed);
                let reply = |head: http::response::Builder, text| Ok(head.body(Full::<&[u8]>::new(text)).unwrap());
                std::future::ready(match request.uri().path() {
                    "/1" => reply(Response::builder(), b"ordered"),
                    "/2" => reply(Response::builder(), b"sorry"),
                    "/3" => Err("hang up"),
                    _ => reply(Response::builder().header("Stockgate-Refusal", "sold_out"), b"not ordered"),
                })
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), shop));
        }
    }

    #[tokio::test]
    async fn sends_each_click_once_and_sorts_the_outcomes() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{{uid}}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicU64::new(0));
        tokio::spawn(serve_shop(listener, requests.clone()));

        let args = Args::parse(&[&url, "--buyers=10", "--clicks=2", "--connections=3", "--win=ordered"]);
        let summary = Crowd::gather(&args).await.unwrap().rush(ProgressBar::hidden()).await;

        assert_eq!(requests.load(Ordering::Relaxed), 20);
        assert_eq!((summary.winners, summary.wins), (1, 2));
        assert_eq!((summary.other_replies[&200], summary.refusals["sold_out"]), (2, 14));
        assert_eq!(summary.errors.values().sum::<u64>(), 2);
    }
}
