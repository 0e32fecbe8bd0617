//! Reads the whole ledger from Redis and, if Redis may have lost something, gives back what only this gate knows.

use std::sync::Arc;

use foldhash::HashMap;

use super::script::{Position, Remote, Step, Trouble};
use crate::sale::{Entry, Id, Outcome, Transition, roster};
use crate::store::Ledger;
use crate::store::journal::Change;

const BATCH: usize = 1000;

type Records = HashMap<Id, Arc<Entry>>;

/// The changes that make the local copy equal to Redis, or `None` if Redis changed its history again meanwhile. The
/// local copy is not touched before Redis has everything, so a crash here loses nothing.
pub async fn rescan(
    ledger: &Ledger,
    remote: &mut Remote,
    mut position: Position,
    may_have_lost: bool,
) -> Result<Option<(Position, Vec<Change>)>, Trouble> {
    let mut theirs = remote.scan().await?;
    let ours: Vec<Arc<Entry>> = ledger.read(|book| book.starting_with("").cloned().collect());
    let mut unchecked: Vec<&Arc<Entry>> = ours.iter().filter(|_| may_have_lost).collect();
    let mut given_back = 0;
    loop {
        let mut due = Vec::new();
        while due.len() < BATCH
            && let Some(entry) = unchecked.pop()
        {
            due.extend(roster::replay(entry, theirs.get(&entry.id)).map(|transition| (entry, transition)));
        }
        let batch: Vec<&Transition> = due.iter().map(|(_, transition)| transition).collect();
        let Step::Forward { to, feed, outcomes } = remote.step(&position, &batch).await? else { return Ok(None) };
        position = to;
        feed.into_iter().for_each(|change| take_in(&mut theirs, change));
        for (index, (entry, transition)) in due.into_iter().enumerate() {
            if outcomes.as_ref().and_then(|outcomes| outcomes.get(index)) == Some(&Outcome::Applied) {
                Change::of(transition).for_each(|change| take_in(&mut theirs, change));
                given_back += 1;
            } else {
                unchecked.push(entry);
            }
        }
        if outcomes.is_some() && unchecked.is_empty() {
            break;
        }
    }
    if given_back > 0 {
        tracing::warn!(records = given_back, "gave Redis records that it did not have");
    }
    let mut changes = Vec::new();
    for entry in &ours {
        match theirs.remove(&entry.id) {
            Some(stored) if stored == *entry => {}
            Some(stored) => changes.push(Change::Put(stored)),
            None => changes.push(Change::Remove(entry.id.clone())),
        }
    }
    let mut new: Vec<Arc<Entry>> = theirs.into_values().collect();
    // In any other order SQLite rewrites each page many times.
    new.sort_unstable_by(|one, other| one.id.cmp(&other.id));
    changes.extend(new.into_iter().map(Change::Put));
    Ok(Some((position, changes)))
}

fn take_in(records: &mut Records, change: Change) {
    match change {
        Change::Put(entry) => drop(records.insert(entry.id.clone(), entry)),
        Change::Remove(id) => drop(records.remove(&id)),
        Change::Note(..) => {}
    }
}
