//! Where a URL points, and HTTP/1.1 connections to it, with or without TLS.

use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use http::uri::Authority;
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use crate::upstream::socket::tls_connector;

pub type Connection = http1::SendRequest<Full<Bytes>>;

pub struct Origin {
    pub authority: Authority,
    port: u16,
    is_https: bool,
}

impl Origin {
    /// Splits a URL into its origin and its request target, which may still hold placeholders.
    pub fn split_url(url: &str) -> anyhow::Result<(Self, String)> {
        let (is_https, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            _ => bail!("the URL must start with http:// or https://"),
        };
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        ensure!(!authority.contains('@'), "give credentials in an Authorization header, not in the URL");
        let authority: Authority = authority.parse().with_context(|| format!("bad host `{authority}`"))?;
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() != authority.host() => bail!("bad port in `{authority}`"),
            None if is_https => 443,
            None => 80,
        };
        let target = format!("/{}", target.strip_prefix('/').unwrap_or(target));
        Ok((Self { authority, port, is_https }, target))
    }

    fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }
}

pub struct Dialer {
    address: SocketAddr,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialer {
    /// Finds an address of the origin that takes a connection, so that a typo fails once, not once a buyer.
    pub async fn reach(origin: &Origin) -> anyhow::Result<Self> {
        let name = origin.host().to_owned();
        let tls = if origin.is_https { Some((tls_connector()?, ServerName::try_from(name)?)) } else { None };
        let mut failure = anyhow::anyhow!("it has no address");
        for address in lookup_host((origin.host(), origin.port)).await? {
            let dialer = Self { address, tls: tls.clone() };
            match dialer.dial().await {
                Ok(_) => return Ok(dialer),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    pub async fn dial(&self) -> anyhow::Result<Connection> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        match &self.tls {
            Some((connector, name)) => handshake(connector.connect(name.clone(), stream).await?).await,
            None => handshake(stream).await,
        }
    }
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> anyhow::Result<Connection> {
    let (connection, driver) = http1::handshake(TokioIo::new(stream)).await?;
    // The driver's errors also reach the request under way.
    tokio::spawn(driver);
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_urls() {
        for (url, host, port, target) in [
            ("http://shop.test", "shop.test", 80, "/"),
            ("HTTPS://shop.test?id=1", "shop.test", 443, "/?id=1"),
            ("http://[::1]:81//buy.php", "::1", 81, "//buy.php"),
        ] {
            let (origin, found) = Origin::split_url(url).unwrap();
            assert_eq!((origin.host(), origin.port, found.as_str()), (host, port, target));
        }
    }

    #[test]
    fn a_bad_port_is_not_the_default_port() {
        assert!(Origin::split_url("http://shop.test:80800/").is_err());
    }
}
