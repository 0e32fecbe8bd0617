//! A buyer's id from the PHP session, in files or in Redis. The session is only read, and never locked.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use compact_str::CompactString;
use redis::aio::MultiplexedConnection;

use crate::clock;
use crate::config::Code;
use crate::config::buyer::{Session, SessionStore};
use crate::php::{Unreadable, View, session};
use crate::telemetry::Sampler;

const MAX_SESSION: u64 = 4 << 20;
const MAX_ID: usize = 256;
/// PHP rewrites the file in place, so a reader can meet half of it.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_millis(10);

/// The session's id, if it is one that PHP would take. Nothing else may become part of a path.
pub fn id(settings: &Session, view: &View) -> Result<Option<String>, Unreadable> {
    let is_id = |id: &[u8]| {
        (1..=MAX_ID).contains(&id.len()) && id.iter().all(|byte| byte.is_ascii_alphanumeric() || b",-".contains(byte))
    };
    let cookie = settings.cookie.read(view)?;
    Ok(cookie
        .0
        .first()
        .filter(|value| is_id(&value.text))
        .map(|value| String::from_utf8_lossy(&value.text).into_owned()))
}

#[derive(Default)]
pub struct Sessions {
    /// With the URL that it is for, which a reload may change.
    redis: tokio::sync::Mutex<Option<(String, MultiplexedConnection)>>,
}

impl Sessions {
    pub async fn read(&self, settings: &Session, id: &str) -> Result<Option<CompactString>, Code> {
        static LOG: Sampler = Sampler::every_seconds(5);
        let complain = |error: &dyn std::fmt::Display| {
            if LOG.is_due(clock::now()) {
                tracing::error!(%error, "cannot read PHP's sessions");
            }
        };
        let name = format!("{}{id}", settings.prefix);
        for _ in 0..TRIES {
            let stored = match &settings.store {
                SessionStore::Redis(url) => self.get(&url.0, &name).await.map_err(io::Error::other),
                SessionStore::Files { folder, depth } => {
                    let levels = id.chars().take(*depth).map(String::from);
                    let path = folder.join(levels.chain([name.clone()]).collect::<PathBuf>());
                    tokio::task::spawn_blocking(|| read_file(path)).await.unwrap_or_else(|error| Err(error.into()))
                }
            };
            let stored = stored.inspect_err(|error| complain(error)).map_err(|_| Code::StoreUnavailable)?;
            match session::find(&stored, &settings.id_at) {
                Ok(found) => return Ok(found.and_then(super::member_id)),
                Err(session::Malformed) => tokio::time::sleep(PAUSE).await,
            }
        }
        complain(&"a session is in neither of the formats `php` and `php_serialize`");
        Ok(None)
    }

    /// Tries twice, because a kept connection may have been closed while idle.
    async fn get(&self, url: &str, key: &str) -> redis::RedisResult<Vec<u8>> {
        let once = async || {
            let mut connection = self.connection(url).await?;
            let stored = redis::cmd("GET").arg(key).query_async::<Option<Vec<u8>>>(&mut connection).await;
            if stored.is_err() {
                *self.redis.lock().await = None;
            }
            stored.map(Option::unwrap_or_default)
        };
        match once().await {
            Err(error) if error.is_connection_dropped() => once().await,
            stored => stored,
        }
    }

    async fn connection(&self, url: &str) -> redis::RedisResult<MultiplexedConnection> {
        let mut kept = self.redis.lock().await;
        if let Some((_, connection)) = kept.as_ref().filter(|(kept_url, _)| kept_url == url) {
            return Ok(connection.clone());
        }
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
        Ok(kept.insert((url.into(), connection)).1.clone())
    }
}

/// A missing file is an empty session: PHP accepts invented ids.
fn read_file(path: PathBuf) -> io::Result<Vec<u8>> {
    let mut stored = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_SESSION).read_to_end(&mut stored)) {
        Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => Err(error),
        _ => Ok(stored),
    }
}
