//! Where a socket is.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// A host and port. A name is looked up at each use, so that a container may move.
    Tcp(String),
    Unix(PathBuf),
}

impl Address {
    pub(super) fn read(section: &Section, node: &Node) -> Parsed<Self> {
        let text = value::text(node)?;
        if let Some(path) = text.strip_prefix("unix:") {
            return Self::unix(section.resolve(node, path)?);
        }
        let first = text.to_socket_addrs().ok().and_then(|mut found| found.next());
        first.map(|address: SocketAddr| Self::Tcp(address.to_string())).ok_or_else(|| {
            match text.trim_start_matches(':').parse::<u16>() {
                Ok(port) => format!("name the host too: \"127.0.0.1:{port}\""),
                Err(_) => "write \"127.0.0.1:8080\" or \"unix:/run/stockgate/http.sock\"".into(),
            }
        })
    }

    pub(super) fn unix(path: PathBuf) -> Parsed<Self> {
        match std::os::unix::net::SocketAddr::from_pathname(&path) {
            Ok(_) => Ok(Self::Unix(path)),
            Err(_) => Err("a unix socket's path must be shorter than 108 bytes".into()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(address) => formatter.write_str(address),
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
        }
    }
}
