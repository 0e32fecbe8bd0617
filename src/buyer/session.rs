//! A buyer's id from the PHP session, in files or in Redis. The gate only reads, and waits for no lock.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use compact_str::CompactString;
use parking_lot::Mutex;
use redis::AsyncConnectionConfig;
use redis::aio::MultiplexedConnection;

use crate::clock;
use crate::config::Code;
use crate::config::buyer::{Session, SessionStore};
use crate::php::{Unreadable, View, session};
use crate::telemetry::Sampler;

const MAX_SESSION: u64 = 4 << 20;
const MAX_ID: usize = 256;
/// PHP rewrites the file in place, so a reader can meet half of it, or nothing.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_millis(10);
/// The library's half second can pass in the queue of a thread that serves a crowd.
const REDIS_PATIENCE: Duration = Duration::from_secs(3);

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
    redis: Mutex<Option<(String, MultiplexedConnection)>>,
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
        let mut is_malformed = false;
        for _ in 0..TRIES {
            let stored = match &settings.store {
                SessionStore::Redis(url) => self.get(&url.0, &name).await.map(Some).map_err(io::Error::other),
                SessionStore::Files { folder, depth } => {
                    let levels = id.chars().take(*depth).map(String::from);
                    let path = folder.join(levels.chain([name.clone()]).collect::<PathBuf>());
                    tokio::task::spawn_blocking(|| read_file(path)).await.unwrap_or_else(|error| Err(error.into()))
                }
            };
            let stored = stored.inspect_err(|error| complain(error)).map_err(|_| Code::StoreUnavailable)?;
            match stored.as_deref().map(|stored| session::find(stored, &settings.id_at)) {
                Some(Ok(found)) => return Ok(found.and_then(super::member_id)),
                unread => is_malformed = unread.is_some(),
            }
            tokio::time::sleep(PAUSE).await;
        }
        if is_malformed {
            complain(&"a session is in neither of the formats `php` and `php_serialize`");
        }
        Ok(None)
    }

    /// Tries twice, because a kept connection may have been closed while idle.
    async fn get(&self, url: &str, key: &str) -> redis::RedisResult<Vec<u8>> {
        let once = async || {
            let mut connection = self.connection(url).await?;
            let stored = redis::cmd("GET").arg(key).query_async::<Option<Vec<u8>>>(&mut connection).await;
            if stored.is_err() {
                *self.redis.lock() = None;
            }
            stored.map(Option::unwrap_or_default)
        };
        match once().await {
            Err(error) if error.is_connection_dropped() => once().await,
            stored => stored,
        }
    }

    async fn connection(&self, url: &str) -> redis::RedisResult<MultiplexedConnection> {
        if let Some((_, connection)) = self.redis.lock().as_ref().filter(|(kept_url, _)| kept_url == url) {
            return Ok(connection.clone());
        }
        let patience = Some(REDIS_PATIENCE);
        let config = AsyncConnectionConfig::new().set_connection_timeout(patience).set_response_timeout(patience);
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?;
        *self.redis.lock() = Some((url.into(), connection.clone()));
        Ok(connection)
    }
}

/// `None` if PHP may be between emptying the file and filling it. A missing file is an empty session, since PHP
/// accepts invented ids.
fn read_file(path: PathBuf) -> io::Result<Option<Vec<u8>>> {
    let mut stored = Vec::new();
    let file = match File::open(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => {
            return Ok(Some(stored));
        }
        file => file?,
    };
    let mut read = || (&file).take(MAX_SESSION).read_to_end(&mut stored);
    if read()? == 0 {
        if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
            return Ok(None);
        }
        read()?;
    }
    Ok(Some(stored))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_file_is_an_empty_session_only_once_php_has_let_go() {
        let session = tempfile::NamedTempFile::new().unwrap();
        session.as_file().lock().unwrap();
        assert_eq!(read_file(session.path().into()).unwrap(), None);

        session.as_file().unlock().unwrap();
        assert_eq!(read_file(session.path().into()).unwrap(), Some(Vec::new()));
    }
}
