//! The calls that a gate makes to Redis: `lua/apply.lua`, and a scan of the whole ledger.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, FromRedisValue, RedisError, RedisResult, Script};
use serde::{Deserialize, Serialize};

use crate::sale::{Entry, Id, Move, Outcome, Transition};
use crate::store::journal::Change;

static APPLY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("../../../lua/apply.lua")));
/// Added to the timeout for each record in a call, so that loading a large sheet is not taken for a stall.
const TIME_PER_WRITE: Duration = Duration::from_micros(200);
/// A larger record, such as a page of the queue, counts as several.
const BYTES_PER_WRITE: usize = 512;
/// A scan asks for as many fields as make a reply of about this size, which a slow network can carry in time.
const SCAN_BYTES: usize = 1_000_000;
const FEWEST_SCANNED: usize = 100;
const MOST_SCANNED: usize = 4000;

/// A place in one history of the ledger. Whenever Redis may have lost something, a new history begins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub epoch: CompactString,
    pub seq: u64,
}

impl Position {
    /// Epochs sort as text, and a gate only ever moves to a later one. So while two masters are up, gates cannot sign
    /// for both in opposite orders and then sell from both.
    fn later_epoch(&self) -> Result<CompactString, Trouble> {
        let generation: u64 = self.epoch.split_once('-').and_then(|(count, _)| count.parse().ok()).unwrap_or(0);
        let random = getrandom::u64().map_err(|error| Trouble::Unfit(error.to_string()))?;
        Ok(format_compact!("{:010}-{random:020}", generation + 1))
    }
}

pub enum Step {
    /// The changes of others up to the position, and the batch's outcomes unless there are more changes to fetch.
    Forward { to: Position, feed: Vec<Change>, outcomes: Option<Vec<Outcome>> },
    /// The gate's position is of no use, and nothing was applied.
    Rescan { from: Position },
}

#[derive(Debug)]
pub enum Trouble {
    Redis(RedisError),
    Timeout,
    /// Waiting will not mend it.
    Unfit(String),
}

impl From<RedisError> for Trouble {
    fn from(error: RedisError) -> Self {
        let is_settings = matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig);
        if is_settings || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "WRONGTYPE")) {
            Self::Unfit(format!("Redis turns this gate away: {error}"))
        } else {
            Self::Redis(error)
        }
    }
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Redis(error) => write!(formatter, "Redis is unavailable: {error}"),
            Self::Timeout => formatter.write_str("Redis does not answer"),
            Self::Unfit(why) => formatter.write_str(why),
        }
    }
}

pub async fn within<T>(limit: Duration, call: impl Future<Output = RedisResult<T>>) -> Result<T, Trouble> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| Trouble::Timeout)??)
}

pub struct Remote {
    pub connection: MultiplexedConnection,
    pub key: String,
    pub timeout: Duration,
}

impl Remote {
    pub async fn step(&mut self, from: &Position, batch: &[&Transition]) -> Result<Step, Trouble> {
        let (mut call, mut writes) = (APPLY.key(&self.key), 0);
        call.arg(from.epoch.as_str()).arg(from.seq).arg(from.later_epoch()?.as_str());
        for transition in batch {
            call.arg(transition.writes.len()).arg(telling_moves(transition).count());
            for write in &transition.writes {
                let json = write.entry.as_deref().map(Entry::to_json).transpose().map_err(unreadable)?;
                let json = json.unwrap_or_default();
                writes += 1 + json.len() / BYTES_PER_WRITE;
                call.arg(["r:", &write.id].concat()).arg(write.expected).arg(json);
            }
            for step in telling_moves(transition) {
                let (least, most) = step.bound.map(|bound| bound.range()).unwrap_or_default();
                let text = |limit: Option<i64>| limit.map(|limit| limit.to_string()).unwrap_or_default();
                call.arg(["c:", step.counter.as_str()].concat()).arg(step.by).arg(text(least)).arg(text(most));
            }
        }
        // NOSCRIPT means that nothing ran, so the library's load and second try are safe.
        let reply = within(self.timeout + TIME_PER_WRITE * writes as u32, call.invoke_async(&mut self.connection));
        let (status, epoch, seq, feed, results): (String, String, u64, Vec<String>, Vec<i64>) = reply.await?;

        let to = Position { epoch: epoch.into(), seq };
        let outcomes = match status.as_str() {
            "applied" => {
                Some(batch.iter().zip(results).map(|(transition, result)| outcome(transition, result)).collect())
            }
            "behind" => None,
            "rescan" => return Ok(Step::Rescan { from: to }),
            _ => {
                return Err(Trouble::Unfit(format!(
                    "the ledger in Redis has format {}; run a newer stockgate",
                    to.epoch
                )));
            }
        };
        let change = |[id, json]: &[String; 2]| match json.as_str() {
            "" => Ok(Change::Remove(id.into())),
            json => parse(json).map(Change::Put),
        };
        Ok(Step::Forward { to, feed: feed.as_chunks().0.iter().map(change).collect::<Result<_, _>>()?, outcomes })
    }

    /// Every record. It is no snapshot: the feed from before it began makes it whole.
    pub async fn scan(&mut self) -> Result<HashMap<Id, Arc<Entry>>, Trouble> {
        let (mut records, mut cursor, mut count) = (HashMap::default(), 0u64, FEWEST_SCANNED);
        loop {
            let mut scan = redis::cmd("HSCAN");
            scan.arg(&self.key).arg(cursor).arg(&["MATCH", "r:*", "COUNT"]).arg(count);
            let (next, fields): (u64, Vec<(String, String)>) = self.query(&scan).await?;
            let bytes: usize = fields.iter().map(|(_, json)| json.len()).sum();
            count = (count * SCAN_BYTES / bytes.max(1)).clamp(FEWEST_SCANNED, MOST_SCANNED);
            for (_, json) in fields {
                let entry = parse(&json)?;
                records.insert(entry.id.clone(), entry);
            }
            cursor = next;
            if cursor == 0 {
                return Ok(records);
            }
        }
    }

    pub async fn refuse_eviction(&mut self) -> Result<(), Trouble> {
        let memory: String = self.query(redis::cmd("INFO").arg("memory")).await?;
        match memory.lines().find_map(|line| line.strip_prefix("maxmemory_policy:")) {
            Some(policy) if policy.starts_with("allkeys") => Err(Trouble::Unfit(format!(
                "Redis may evict the ledger: its maxmemory-policy is {policy}. Set noeviction or a volatile-* policy"
            ))),
            _ => Ok(()),
        }
    }

    async fn query<T: FromRedisValue>(&mut self, command: &redis::Cmd) -> Result<T, Trouble> {
        within(self.timeout, command.query_async(&mut self.connection)).await
    }
}

/// A sale's settlement moves nothing, and the script need not hear of that.
fn telling_moves(transition: &Transition) -> impl Iterator<Item = &Move> {
    transition.moves.iter().filter(|step| step.by != 0 || step.bound.is_some())
}

fn outcome(transition: &Transition, result: i64) -> Outcome {
    let broken = usize::try_from(result - 1).ok().and_then(|index| telling_moves(transition).nth(index)?.bound);
    if result == 0 { Outcome::Applied } else { broken.map_or(Outcome::Conflict, Outcome::Refused) }
}

fn parse(json: &str) -> Result<Arc<Entry>, Trouble> {
    serde_json::from_str(json).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Trouble {
    Trouble::Unfit(format!("a record in Redis is damaged, or was written by a newer stockgate ({error})"))
}
