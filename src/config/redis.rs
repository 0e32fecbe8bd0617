//! `redis` and the keys that go with it.

use std::time::Duration;

use redis::{ConnectionInfo, IntoConnectionInfo};

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};

#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Default))]
pub struct Redis {
    /// One server, some nodes of a cluster, or the Sentinels.
    pub urls: Vec<String>,
    /// The master's name, if `urls` are Sentinels.
    pub sentinel: Option<String>,
    pub prefix: String,
    pub username: Option<String>,
    pub password: Option<String>,
    pub ca: Option<Vec<u8>>,
    /// A client certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub timeout: Duration,
}

impl std::fmt::Debug for Redis {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Redis").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

impl Redis {
    pub(super) fn read(root: &Section) -> Option<Self> {
        let urls = root.list("redis", url).filter(|urls| !urls.is_empty());
        let sentinel = root.optional("redis_sentinel", value::text);
        let prefix = root.or_default("redis_prefix", "shop", value::name);
        let username = root.optional("redis_username", value::text);
        let password = root.secret("redis_password", "redis_password_file");
        let pem = |key| root.optional(key, |node| Ok(root.file(node)?.into_bytes()));
        let (ca, certificate, key) = (pem("redis_ca_file"), pem("redis_cert_file"), pem("redis_key_file"));
        if root.has("redis_cert_file") != root.has("redis_key_file") {
            root.error("redis", "half a client certificate", "set both redis_cert_file and redis_key_file");
        }
        if sentinel.is_some() {
            root.require("redis", "redis = [\"redis://10.0.0.1:26379\"], the Sentinels' addresses");
        }
        let timeout = root.or_default("redis_timeout", "700ms", value::duration);
        let identity = certificate.zip(key);
        Some(Self {
            urls: urls?,
            sentinel,
            prefix: prefix?.into(),
            username,
            password,
            ca,
            identity,
            timeout: timeout?,
        })
    }

    pub fn seeds(&self) -> Vec<ConnectionInfo> {
        self.urls.iter().filter_map(|url| url.as_str().into_connection_info().ok()).collect()
    }
}

pub(super) fn url(node: &Node) -> Parsed<String> {
    let url = value::text(node)?;
    match url.as_str().into_connection_info() {
        Ok(_) => Ok(url),
        Err(_) => Err("write \"redis://HOST:6379\", \"rediss://USER:PASSWORD@HOST:6379\" or \"unix:///PATH\"".into()),
    }
}
