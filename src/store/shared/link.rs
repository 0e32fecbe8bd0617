//! A connection to the one Redis master that holds the ledger, however it is found.
//!
//! The ledger is one key, so a cluster needs no more than following MOVED. Nothing here ever sends a command twice.

use std::collections::VecDeque;
use std::net::IpAddr;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind, RedisError, RedisResult,
    TlsCertificates,
};

use crate::config;

const MAX_KNOWN_NODES: usize = 64;

pub struct Locator {
    settings: config::Redis,
    /// The first is tried next.
    nodes: VecDeque<ConnectionInfo>,
}

impl Locator {
    pub fn new(settings: config::Redis) -> Self {
        Self { nodes: settings.seeds().into(), settings }
    }

    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let master = match &self.settings.sentinel {
            Some(name) => self.ask_sentinels(name).await?,
            None => self.nodes.front().cloned().ok_or((ErrorKind::InvalidClientConfig, "no Redis address"))?,
        };
        let mut login = master.redis_settings().clone();
        if let Some(username) = &self.settings.username {
            login = login.set_username(username);
        }
        if let Some(password) = &self.settings.password {
            login = login.set_password(password);
        }
        self.open(master.set_redis_settings(login)).await
    }

    /// Picks the node to try next. True if the error named it, so that there is no need to wait.
    pub fn learn_from(&mut self, error: Option<&RedisError>) -> bool {
        let moved_to = error.filter(|error| error.code() == Some("MOVED")).and_then(|error| {
            let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
            Some(relocated(self.nodes.front()?.clone(), host, port.parse().ok()?))
        });
        let Some(node) = moved_to else {
            self.nodes.rotate_left(self.nodes.len().min(1));
            return false;
        };
        self.nodes.retain(|known| known.addr() != node.addr());
        self.nodes.push_front(node);
        true
    }

    /// Notes a cluster's other nodes, one of which will know the new master if this one dies.
    pub async fn learn_cluster(&mut self, connection: &mut MultiplexedConnection) {
        let listed: String = redis::cmd("CLUSTER").arg("NODES").query_async(connection).await.unwrap_or_default();
        self.take_in(&listed);
    }

    fn take_in(&mut self, listed: &str) {
        let Some(current) = self.nodes.front().cloned() else { return };
        let members: Vec<_> = listed.lines().filter_map(|line| member(&current, line)).collect();
        // Each node that has left would cost a timeout at every search. One that lists only itself knows nothing.
        if members.len() > 1 {
            let seeds = self.settings.seeds();
            self.nodes.retain(|known| is_among(known, members.iter().chain(&seeds).chain([&current])));
        }
        for node in members {
            if self.nodes.len() < MAX_KNOWN_NODES && !is_among(&node, &self.nodes) {
                self.nodes.push_back(node);
            }
        }
    }

    /// A new Sentinel may not have been told of the master yet, so the name is wrong only if none knows it.
    async fn ask_sentinels(&self, name: &str) -> RedisResult<ConnectionInfo> {
        for sentinel in &self.nodes {
            // A database number in the URL is the master's: Sentinel has no SELECT.
            let login = sentinel.redis_settings().clone().set_db(0);
            let mut connection = self.open(sentinel.clone().set_redis_settings(login)).await?;
            let mut ask = redis::cmd("SENTINEL");
            let master: Option<(String, u16)> =
                ask.arg("get-master-addr-by-name").arg(name).query_async(&mut connection).await?;
            if let Some((host, port)) = master {
                return Ok(relocated(sentinel.clone(), &host, port));
            }
        }
        Err((ErrorKind::InvalidClientConfig, "no Sentinel knows a master of this name").into())
    }

    async fn open(&self, node: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
        let node = node.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = if matches!(node.addr(), ConnectionAddr::TcpTls { .. }) {
            let identity = self.settings.identity.clone();
            let client_tls = identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
            Client::build_with_tls(node, TlsCertificates { client_tls, root_cert: self.settings.ca.clone() })?
        } else {
            Client::open(node)?
        };
        // Callers set each deadline, because a large batch needs longer.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&config).await
    }
}

fn is_among<'n>(node: &ConnectionInfo, others: impl IntoIterator<Item = &'n ConnectionInfo>) -> bool {
    others.into_iter().any(|other| other.addr() == node.addr())
}

/// The node on a line of CLUSTER NODES, which gives its address as `IP:PORT@BUS_PORT[,NAME]`.
fn member(current: &ConnectionInfo, line: &str) -> Option<ConnectionInfo> {
    let mut parts = line.split(' ').nth(1)?.split(',');
    let (ip, port) = parts.next()?.split('@').next()?.rsplit_once(':')?;
    // Where one node's certificate is checked by name, the others' are unlikely to list an IP address.
    let needs_name = matches!(current.addr(), ConnectionAddr::TcpTls { host, .. } if host.parse::<IpAddr>().is_err());
    let host = parts.next().filter(|name| needs_name && !name.is_empty()).unwrap_or(ip);
    Some(relocated(current.clone(), host, port.parse().ok().filter(|port| *port > 0)?))
}

/// The same login and TLS settings at another address. A cluster node leaves its own host out.
fn relocated(node: ConnectionInfo, new_host: &str, new_port: u16) -> ConnectionInfo {
    let mut address = node.addr().clone();
    match &mut address {
        ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
            if !new_host.is_empty() {
                *host = new_host.into();
            }
            *port = new_port;
        }
        _ => address = ConnectionAddr::Tcp(new_host.into(), new_port),
    }
    node.set_addr(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_have_left_the_cluster_are_forgotten_but_never_a_seed() {
        let mut locator = Locator::new(config::Redis { urls: vec!["redis://seed:1".into()], ..Default::default() });
        let mut known_after = |ports: &[u16]| {
            let lines: Vec<_> = ports.iter().map(|port| format!("id 192.0.2.1:{port}@9,name master")).collect();
            locator.take_in(&lines.join("\n"));
            locator.nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>()
        };

        assert_eq!(known_after(&[2, 3]), ["seed:1", "192.0.2.1:2", "192.0.2.1:3"]);
        assert_eq!(known_after(&[3, 4]), ["seed:1", "192.0.2.1:3", "192.0.2.1:4"]);
        assert_eq!(known_after(&[4]), ["seed:1", "192.0.2.1:3", "192.0.2.1:4"]);
    }
}
