//! Listening sockets of either family.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use socket2::{Domain, SockAddr, Type};
use tokio::net::{TcpListener, UnixListener};
use tokio_util::either::Either;

use crate::clock;
use crate::config::Address;
use crate::telemetry::Sampler;
use crate::upstream::socket::Socket;

/// The kernel lowers this to `somaxconn`.
const BACKLOG: i32 = 65_535;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// A listening socket that belongs to no thread yet.
pub struct Bound(socket2::Socket);

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Bound {
    pub fn inherit(socket: socket2::Socket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        if socket.local_addr()?.as_socket().is_some() {
            socket.set_tcp_nodelay(true)?;
        }
        Ok(Self(socket))
    }

    pub fn new(address: &Address, mode: u32, inherited: &mut Vec<Self>) -> anyhow::Result<Self> {
        if let Some(index) = inherited.iter().position(|socket| socket.address() == *address) {
            return Ok(inherited.swap_remove(index));
        }
        let socket = match address {
            Address::Tcp(address) => address.parse().map_err(io::Error::other).and_then(bind_tcp),
            Address::Unix(path) => bind_unix(path, mode).map_err(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => io::Error::other(
                    "this user may not write its folder; start stockgate.socket, or make the folder as in docs/install.md",
                ),
                _ => error,
            }),
        };
        let listening =
            socket.and_then(|socket| socket.listen(BACKLOG).and(socket.set_nonblocking(true)).map(|()| socket));
        listening.map(Self).with_context(|| format!("cannot listen on {address}"))
    }

    /// With the port that the kernel chose, if 0 was asked for.
    pub fn address(&self) -> Address {
        let address = self.0.local_addr().ok();
        match address.as_ref().and_then(SockAddr::as_socket) {
            Some(address) => Address::Tcp(address.to_string()),
            None => Address::Unix(address.as_ref().and_then(SockAddr::as_pathname).unwrap_or(Path::new("")).into()),
        }
    }

    /// A copy for the current runtime.
    pub fn register(&self) -> io::Result<Listener> {
        let copy = OwnedFd::from(self.0.try_clone()?);
        match self.address() {
            Address::Tcp(_) => TcpListener::from_std(copy.into()).map(Listener::Tcp),
            Address::Unix(_) => UnixListener::from_std(copy.into()).map(Listener::Unix),
        }
    }
}

fn bind_tcp(address: SocketAddr) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    // Accepted sockets inherit it, which saves a call for each.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn bind_unix(path: &Path, mode: u32) -> io::Result<socket2::Socket> {
    let is_socket = path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    let refusal = || std::os::unix::net::UnixStream::connect(path).err().map(|error| error.kind());
    if is_socket && refusal() == Some(io::ErrorKind::ConnectionRefused) {
        std::fs::remove_file(path)?;
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    // Nobody can connect before `listen`, so the permissions are never too wide.
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode))?;
    Ok(socket)
}

impl Listener {
    /// A peer on a unix socket has no address.
    pub async fn accept(&self) -> (Socket, Option<IpAddr>) {
        static LOG: Sampler = Sampler::every_seconds(5);
        loop {
            match self.try_accept().await {
                Ok(accepted) => return accepted,
                Err(error) if LOG.is_due(clock::now()) => tracing::error!(%error, "cannot accept a connection"),
                Err(_) => {}
            }
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
    }

    async fn try_accept(&self) -> io::Result<(Socket, Option<IpAddr>)> {
        Ok(match self {
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                (Either::Left(stream), Some(peer.ip().to_canonical()))
            }
            Self::Unix(listener) => (Either::Right(listener.accept().await?.0), None),
        })
    }
}
