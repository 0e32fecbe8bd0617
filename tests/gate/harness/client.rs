//! A blocking HTTP client, over TCP or a unix socket.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use socket2::Socket;

use super::wait::{PATIENCE, wait_for};
use super::{Reply, Request, fastcgi};

/// Anything that answers HTTP.
pub trait Server {
    fn endpoint(&self) -> Endpoint;

    #[track_caller]
    fn send(&self, request: Request) -> Reply {
        self.begin(request).reply()
    }

    /// Sends a request and leaves its reply for later.
    #[track_caller]
    fn begin(&self, request: Request) -> Connection {
        self.begin_raw(&request.bytes())
    }

    #[track_caller]
    fn begin_raw(&self, bytes: &[u8]) -> Connection {
        let mut connection = self.endpoint().try_connect().unwrap();
        connection.write_request(bytes);
        connection
    }
}

/// Displays as the gate's and Nginx's configs write it.
#[derive(Clone)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Endpoint {
    pub fn try_connect(&self) -> io::Result<Connection> {
        let socket = match self {
            Self::Tcp(address) => Socket::from(TcpStream::connect(address)?),
            Self::Unix(path) => Socket::from(UnixStream::connect(path)?),
        };
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection { input: BufReader::new(socket), sent_head_request: false })
    }

    /// Over the kept connection, or a new one, which is then kept if the server allows.
    pub fn exchange(&self, kept: &mut Option<Connection>, request: &Request) -> io::Result<Reply> {
        let mut connection = kept.take().map_or_else(|| self.try_connect(), Ok)?;
        let reply = connection.exchange(request)?;
        if reply.header("Connection") != Some("close") {
            *kept = Some(connection);
        }
        Ok(reply)
    }

    pub fn url(&self, scheme: &str) -> String {
        match self {
            Self::Tcp(address) => format!("{scheme}://{address}"),
            Self::Unix(path) => format!("{scheme}+unix://{}", path.display()),
        }
    }
}

impl Server for Endpoint {
    fn endpoint(&self) -> Endpoint {
        self.clone()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(formatter),
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
        }
    }
}

pub struct Connection {
    input: BufReader<Socket>,
    sent_head_request: bool,
}

impl Connection {
    pub fn exchange(&mut self, request: &Request) -> io::Result<Reply> {
        self.write_request(&request.bytes());
        self.try_reply()
    }

    /// A server may answer and close before it has read everything, so only the reading reports errors.
    pub fn write(&mut self, bytes: &[u8]) {
        let _ = self.input.get_mut().write_all(bytes);
    }

    #[track_caller]
    pub fn reply(&mut self) -> Reply {
        self.try_reply().expect("a whole reply")
    }

    #[track_caller]
    pub fn fastcgi_reply(&mut self) -> Reply {
        fastcgi::read_as_http(&mut self.input)
            .and_then(|reply| Reply::read(&mut &*reply, false))
            .expect("a whole reply")
    }

    pub fn try_reply(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.input, self.sent_head_request)
    }

    /// Whether some of a reply has come, or the connection has ended.
    pub fn is_answered(&mut self) -> bool {
        self.input.get_ref().set_nonblocking(true).unwrap();
        let would_block = self.input.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.input.get_ref().set_nonblocking(false).unwrap();
        !would_block
    }

    /// Leaves, and returns once the server has noticed.
    #[track_caller]
    pub fn hang_up(self) {
        self.input.get_ref().shutdown(Shutdown::Write).unwrap();
        self.expect_close();
    }

    #[track_caller]
    pub fn expect_close(mut self) {
        if let Err(error) = io::copy(&mut self.input, &mut io::sink()) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the server kept the connection open");
        }
    }

    pub(super) fn write_request(&mut self, bytes: &[u8]) {
        self.sent_head_request = bytes.starts_with(b"HEAD ");
        self.write(bytes);
    }
}

/// Takes out the connection that is answered first. When that one found a queue full, the others are in the queue.
#[track_caller]
pub fn first_reply(connections: &mut Vec<Connection>) -> Reply {
    let index = wait_for("any reply", || connections.iter_mut().position(Connection::is_answered));
    connections.remove(index).reply()
}
