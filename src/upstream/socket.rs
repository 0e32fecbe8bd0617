//! A stream socket of either family.

use std::io;
use std::sync::Arc;

use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::config::Address;

pub type Socket = Either<TcpStream, UnixStream>;

pub async fn connect(address: &Address) -> io::Result<Socket> {
    match address {
        Address::Tcp(address) => {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Either::Left(stream))
        }
        Address::Unix(path) => UnixStream::connect(path).await.map(Either::Right),
    }
}

/// For a socket on which the peer has nothing to say yet. It takes no system call while that is so.
pub fn has_closed(socket: &Socket) -> bool {
    let read = match socket {
        Either::Left(tcp) => tcp.try_read(&mut [0]),
        Either::Right(unix) => unix.try_read(&mut [0]),
    };
    !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// The gate is out of file descriptors or memory, which says nothing about the server.
pub fn is_own_shortage(error: &io::Error) -> bool {
    const ENFILE: i32 = 23;
    const EMFILE: i32 = 24;
    matches!(error.raw_os_error(), Some(ENFILE | EMFILE)) || error.kind() == io::ErrorKind::OutOfMemory
}

/// Trusts the system's certificates.
pub fn tls_connector() -> anyhow::Result<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    anyhow::ensure!(!roots.is_empty(), "found no trusted certificates: install ca-certificates or set SSL_CERT_FILE");
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which nothing sent here needs")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
