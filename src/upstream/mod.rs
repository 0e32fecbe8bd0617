//! The shop's servers: picks one, waits for a slot on it, and sends it one request.

mod body;
pub mod fastcgi;
mod http;
mod kept;
mod ring;
mod script;
mod slots;
pub mod socket;
mod whole;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ::http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use tokio::time::{Instant, timeout, timeout_at};

pub use body::{Body, IN_MEMORY, Inflow, Spool, discard, lend};
pub use kept::{compact, kept_response};
pub use slots::{Class, Slots};
pub use whole::{Whole, accepts_gzip};

use self::ring::Ring;
use self::script::{Script, Scripts};
use self::slots::Slot;
use self::socket::Socket;
use crate::clock;
use crate::config::{self, Code, Protocol, Server};
use crate::php::Head;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const PASS_OVER_FOR: Duration = Duration::from_secs(1);
/// Shorter than any server's own limit on a silent connection, so that it is the gate that closes. FPM's is 5 s.
const LONGEST_SILENCE: Duration = Duration::from_millis(900);

pub struct Upstream {
    pub settings: config::Upstream,
    backends: Vec<Arc<Backend>>,
    ring: Ring,
    scripts: Option<Scripts>,
}

pub struct Backend {
    pub server: Server,
    pub slots: Slots,
    /// In milliseconds of uptime; 0 while it is up.
    retry_at: AtomicU64,
    kept: http::KeptConnections,
}

/// A request that is ready to go, to any of the servers.
pub struct Outgoing {
    pub head: Head,
    pub body: Inflow,
    script: Option<Script>,
}

impl Outgoing {
    /// As Nginx does, since a folder's relative links work only after its slash.
    pub fn redirect_to_folder(&self) -> Option<Response<Body>> {
        const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
        let folder = self.script.as_ref()?.bare_folder.as_ref().filter(|_| self.head.is_get_or_head())?;
        let folder = format!("{}/", percent_encode(folder, NOT_IN_PATH));
        let query = self.head.target.query().map_or(Vec::new(), |query| [b"?", query].concat());
        let location = HeaderValue::from_bytes(&[folder.as_bytes(), &query].concat()).ok()?;
        let mut reply = kept_response(HeaderMap::from_iter([(header::LOCATION, location)]), Default::default());
        *reply.status_mut() = StatusCode::MOVED_PERMANENTLY;
        Some(reply)
    }
}

/// A slot on a server, and an open socket to it.
pub struct Connection {
    link: Link,
    slot: Slot,
    backend: Arc<Backend>,
}

/// Each with the time since which it has been silent.
enum Link {
    Fresh(Socket, Instant),
    Kept(http::Sender, Instant),
}

#[derive(Debug)]
pub enum Failure {
    /// Not one byte left the gate.
    NotSent(io::Error),
    /// The shop may have acted on it.
    AfterSending(io::Error),
}

/// Every server of one config. One that two routes name, or that the config before had too, is one set of slots.
#[derive(Default)]
pub struct Backends {
    current: Vec<Arc<Backend>>,
    previous: Vec<Arc<Backend>>,
}

impl Backends {
    pub fn after(previous: Option<&Self>) -> Self {
        Self { current: Vec::new(), previous: previous.map(|previous| previous.current.clone()).unwrap_or_default() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Backend>> {
        self.current.iter()
    }

    fn get(&mut self, server: &Server, slots: Slots) -> Arc<Backend> {
        let is_it = |known: &&Arc<Backend>| {
            (&known.server.address, known.server.protocol) == (&server.address, server.protocol)
        };
        if let Some(shared) = self.current.iter().find(is_it) {
            return shared.clone();
        }
        let kept = self.previous.iter().find(is_it).filter(|kept| kept.slots.is_shaped_like(&slots)).cloned();
        let backend = kept.unwrap_or_else(|| {
            let (retry_at, kept) = Default::default();
            Arc::new(Backend { server: server.clone(), slots, retry_at, kept })
        });
        self.current.push(backend.clone());
        backend
    }
}

impl Upstream {
    /// Servers that see only one class of request need no shares.
    pub fn new(settings: config::Upstream, has_shares: bool, backends: &mut Backends) -> Self {
        let backend = |server| backends.get(server, Slots::new(settings.max_in_flight, has_shares));
        let needs_scripts = settings.servers.iter().any(|server| server.protocol == Protocol::FastCgi);
        Self {
            backends: settings.servers.iter().map(backend).collect(),
            ring: Ring::new(&settings.servers),
            scripts: needs_scripts.then(|| Scripts::new(&settings)),
            settings,
        }
    }

    pub fn has_choice(&self) -> bool {
        self.backends.len() > 1
    }

    /// Does all that can fail on the request's own account, before it costs a slot or a unit.
    pub fn prepare(&self, mut head: Head, body: Inflow) -> Result<Outgoing, Code> {
        if let Some(cgi) = &head.cgi {
            self.scripts.iter().try_for_each(|scripts| scripts.check_choice(cgi))?;
            return Ok(Outgoing { head, body, script: None });
        }
        remove_hop_by_hop(&mut head.headers);
        head.headers.remove(header::EXPECT);
        let script = self.scripts.as_ref().map(|scripts| scripts.resolve(head.target.path())).transpose()?;
        Ok(Outgoing { head, body, script })
    }

    /// For a request that the gate made out of a visitor's, whose script Nginx has therefore not chosen.
    pub fn prepare_own(&self, head: Head, body: Inflow) -> Result<Outgoing, Code> {
        let Some((cgi, scripts)) = head.cgi.as_ref().zip(self.scripts.as_ref()) else {
            return self.prepare(head, body);
        };
        Ok(Outgoing { script: Some(scripts.for_site_of(cgi).resolve(head.target.path())?), head, body })
    }

    /// Tries the key's server and then the others, in the ring's order, those that are down last.
    pub async fn connect(&self, class: Class, key: Option<&[u8]>, deadline: Instant) -> Result<Connection, Code> {
        let mut passed_over = Vec::new();
        let mut order = self.ring.servers_for(key).filter_map(|index| self.backends.get(index));
        loop {
            let backend = match order.next() {
                Some(backend) if backend.should_be_passed_over() => {
                    passed_over.insert(0, backend);
                    continue;
                }
                Some(backend) => backend,
                None => passed_over.pop().ok_or(Code::ShopUnreachable)?,
            };
            let slot = timeout_at(deadline, backend.slots.take(class, self.settings.max_queue)).await;
            let slot = slot.ok().flatten().ok_or(Code::Overloaded)?;
            match backend.link(class).await {
                Ok(link) => return Ok(Connection { link, slot, backend: backend.clone() }),
                Err(error) if socket::is_own_shortage(&error) => return Err(Code::Overloaded),
                Err(_) => {}
            }
        }
    }

    /// Sends once, and never again. The slot is held until the reply's body ends or is dropped.
    pub async fn send(&self, connection: Connection, request: Outgoing) -> Result<Response<Body>, Failure> {
        let Connection { link, slot, backend } = connection;
        let longest_pause = self.settings.timeout + self.settings.linger;
        let mut reply = match (backend.still_open(link).await.map_err(Failure::NotSent)?, backend.server.protocol) {
            (Link::Fresh(socket, _), Protocol::FastCgi) => {
                fastcgi::exchange(socket, request, &self.settings, slot, longest_pause).await?
            }
            (link, _) => http::exchange(link, request, backend, slot, longest_pause).await?,
        };
        remove_hop_by_hop(reply.headers_mut());
        Ok(reply)
    }
}

impl Backend {
    pub fn is_down(&self) -> bool {
        self.retry_at.load(Ordering::Relaxed) != 0
    }

    /// Once in each period, one request is let through to see whether the server is back.
    fn should_be_passed_over(&self) -> bool {
        let retry_at = self.retry_at.load(Ordering::Relaxed);
        let claim_probe = || {
            let next = uptime_millis(PASS_OVER_FOR + CONNECT_TIMEOUT);
            self.retry_at.compare_exchange(retry_at, next, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        retry_at != 0 && !(uptime_millis(Duration::ZERO) >= retry_at && claim_probe())
    }

    async fn link(&self, class: Class) -> io::Result<Link> {
        match self.kept.take(class).filter(|_| !self.is_down()) {
            Some(kept) => Ok(kept),
            None => self.fresh_link().await,
        }
    }

    /// A purchase reserves between connecting and sending. A write to a socket that has closed meanwhile would
    /// succeed, and put its units in doubt.
    async fn still_open(&self, link: Link) -> io::Result<Link> {
        match &link {
            Link::Fresh(_, since) | Link::Kept(_, since) if since.elapsed() >= LONGEST_SILENCE => {
                drop(link);
                self.fresh_link().await
            }
            Link::Fresh(socket, _) if socket::has_closed(socket) => Err(io::ErrorKind::ConnectionReset.into()),
            _ => Ok(link),
        }
    }

    async fn fresh_link(&self) -> io::Result<Link> {
        Ok(Link::Fresh(Box::pin(self.dial()).await?, Instant::now()))
    }

    async fn dial(&self) -> io::Result<Socket> {
        let server = &self.server.address;
        let socket = timeout(CONNECT_TIMEOUT, socket::connect(server)).await.unwrap_or_else(|late| Err(late.into()));
        if socket.as_ref().is_err_and(socket::is_own_shortage) {
            return socket;
        }
        let retry_at = if socket.is_ok() { 0 } else { uptime_millis(PASS_OVER_FOR) };
        match (&socket, self.retry_at.swap(retry_at, Ordering::Relaxed)) {
            (Err(error), 0) => tracing::error!(%server, %error, "the shop's server is down"),
            (Ok(_), 1..) => tracing::info!(%server, "the shop's server is back"),
            _ => {}
        }
        socket
    }
}

fn uptime_millis(later: Duration) -> u64 {
    (clock::uptime() + later).as_millis() as u64
}

/// Headers that `Connection` names stay: a client must not be able to hide from the shop what the gate has read.
fn remove_hop_by_hop(headers: &mut HeaderMap) {
    const KEEP_ALIVE: header::HeaderName = header::HeaderName::from_static("keep-alive");
    for name in
        [header::CONNECTION, KEEP_ALIVE, header::TE, header::TRAILER, header::TRANSFER_ENCODING, header::UPGRADE]
    {
        headers.remove(name);
    }
}
