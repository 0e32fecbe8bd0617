//! A connection to the one Redis master that holds the ledger, however it is found.
//!
//! The ledger is one key, so a cluster needs no more than following MOVED. Nothing here ever sends a command twice.

use std::collections::VecDeque;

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
        let node = self.nodes.front().cloned().ok_or((ErrorKind::InvalidClientConfig, "no Redis address"))?;
        let master = match &self.settings.sentinel {
            Some(name) => self.ask_sentinel(node, name).await?,
            None => node,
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
        self.nodes.truncate(MAX_KNOWN_NODES);
        true
    }

    /// Notes a cluster's other nodes, one of which will know the new master if this one dies.
    pub async fn learn_cluster(&mut self, connection: &mut MultiplexedConnection) {
        let listed: String = redis::cmd("CLUSTER").arg("NODES").query_async(connection).await.unwrap_or_default();
        let Some(current) = self.nodes.front().cloned() else { return };
        let address = |line: &str| {
            let (host, port) = line.split(' ').nth(1)?.split('@').next()?.rsplit_once(':')?;
            Some(relocated(current.clone(), host, port.parse().ok().filter(|port| *port > 0)?))
        };
        for node in listed.lines().filter_map(address) {
            if self.nodes.len() < MAX_KNOWN_NODES && !self.nodes.iter().any(|known| known.addr() == node.addr()) {
                self.nodes.push_back(node);
            }
        }
    }

    async fn ask_sentinel(&self, sentinel: ConnectionInfo, name: &str) -> RedisResult<ConnectionInfo> {
        // A database number in the URL is the master's: Sentinel has no SELECT.
        let login = sentinel.redis_settings().clone().set_db(0);
        let mut connection = self.open(sentinel.clone().set_redis_settings(login)).await?;
        let mut ask = redis::cmd("SENTINEL");
        let master: Option<(String, u16)> =
            ask.arg("get-master-addr-by-name").arg(name).query_async(&mut connection).await?;
        let (host, port) = master.ok_or((ErrorKind::InvalidClientConfig, "Sentinel knows no master of this name"))?;
        Ok(relocated(sentinel, &host, port))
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
