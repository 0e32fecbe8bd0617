//! The visitor's address, behind proxies.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use http::{HeaderMap, HeaderName};

use super::IpSet;

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Reads X-Forwarded-For from the right, for as long as the hop that reported each address is trusted. Its left end
/// is whatever the client sent.
pub fn client_address(trusted_peer: IpAddr, headers: &HeaderMap, trusted: &IpSet) -> IpAddr {
    let mut client = trusted_peer;
    for hop in
        headers.get_all(&FORWARDED_FOR).iter().rev().flat_map(|header| header.as_bytes().rsplit(|&byte| byte == b','))
    {
        let Some(address) = parse_hop(hop) else { break };
        client = address;
        if !trusted.contains(address) {
            break;
        }
    }
    client
}

fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = std::str::from_utf8(hop.trim_ascii()).ok()?;
    let address = text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip())).ok()?;
    Some(IpAddr::to_canonical(&address))
}

/// What limits count by: one IPv6 customer holds a whole /64.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() & (u128::MAX << 64)).into(),
        v4 => v4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stops_at_the_first_untrusted_hop() {
        let trusted: IpSet = ["127.0.0.0/8", "10.0.0.0/8"].iter().map(|text| text.parse().unwrap()).collect();
        for (header, client) in [
            ("1.1.1.1, 203.0.113.9, 10.0.0.2", "203.0.113.9"),
            ("1.1.1.1, junk", "127.0.0.1"),
            ("[2001:db8::1]:443", "2001:db8::1"),
            ("::ffff:203.0.113.9", "203.0.113.9"),
        ] {
            let headers = HeaderMap::from_iter([(FORWARDED_FOR, header.parse().unwrap())]);
            let found = client_address([127, 0, 0, 1].into(), &headers, &trusted);
            assert_eq!(found.to_string(), client);
        }
    }
}
