//! Loopback ports that stay a test's own while its server is down.

use std::fmt;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::ops::RangeInclusive;

use super::Endpoint;

/// A TCP port, claimed by binding the UDP port of the same number. Other tests and other checkouts see the
/// claim, and it ends with the process. Displays as `127.0.0.1:PORT`.
pub struct Port {
    address: SocketAddr,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        let ephemeral = ephemeral_ports();
        std::iter::repeat_with(|| fastrand::u16(10_000..))
            .take(10_000)
            .filter(|number| !ephemeral.contains(number))
            .map(|number| SocketAddr::from((Ipv4Addr::LOCALHOST, number)))
            .find_map(|address| {
                let claim = UdpSocket::bind(address).ok()?;
                // A trial bind could linger in a child that another test is forking, so connect instead.
                TcpStream::connect(address).is_err().then_some(Self { address, _claim: claim })
            })
            .expect("a free port outside the ephemeral range")
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::Tcp(self.address)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

fn ephemeral_ports() -> RangeInclusive<u16> {
    let setting = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    match setting.split_whitespace().flat_map(str::parse).collect::<Vec<u16>>()[..] {
        [first, last] => first..=last,
        _ => 32_768..=u16::MAX,
    }
}
