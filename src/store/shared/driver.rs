//! Keeps one gate in step with Redis: sends its transitions in batches, and takes in everyone else's.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::link::Locator;
use super::script::{Position, Remote, Step, Trouble, within};
use super::{Inbox, NOTE, Request, Shared, Standing, rejoin};
use crate::sale::{Outcome, Transition, roster};
use crate::store::journal::Change;
use crate::store::{Ledger, RETRY_PAUSE};
use crate::{clock, config};

const POLL: Duration = Duration::from_millis(100);
const MAX_BATCH: usize = 256;
const EVICTION_CHECK: Duration = Duration::from_secs(5);
/// After signing the roster a gate waits this long. The others poll and reconnect several times within it, so that
/// they have it on their disks before it sells, and so that it hears of them if it found Redis empty.
const INTRODUCTION: Duration = Duration::from_secs(1);

pub async fn run(ledger: &Ledger, shared: &Shared, settings: config::Redis, inbox: Inbox) {
    let position = ledger.note(NOTE).and_then(|note| serde_json::from_str(&note).ok()).unwrap_or_default();
    let mut driver = Driver { ledger, shared, inbox, position, signed_at: None };
    let mut locator = Locator::new(settings.clone());
    let mut was_redirected = false;
    loop {
        let Err(trouble) = driver.connect_and_follow(&mut locator, &settings).await;
        shared.is_following.store(false, Ordering::Relaxed);
        let is_redirected = locator.learn_from(if let Trouble::Redis(error) = &trouble { Some(error) } else { None });
        if !is_redirected || was_redirected || shared.is_selling() {
            shared.stand(Standing::Away { why: trouble.to_string(), is_unfit: matches!(trouble, Trouble::Unfit(_)) });
            // Dropping a request tells its sender that the store is unavailable.
            let _ = timeout(RETRY_PAUSE, async { while driver.inbox.0.recv().await.is_some() {} }).await;
        }
        was_redirected = is_redirected;
    }
}

struct Driver<'a> {
    ledger: &'a Ledger,
    shared: &'a Shared,
    inbox: Inbox,
    position: Position,
    /// When this gate first saw its signature for the current epoch in Redis.
    signed_at: Option<Instant>,
}

impl Driver<'_> {
    async fn connect_and_follow(
        &mut self,
        locator: &mut Locator,
        settings: &config::Redis,
    ) -> Result<Infallible, Trouble> {
        let mut connection = within(settings.timeout * 2, locator.connect()).await?;
        let _ = timeout(settings.timeout, locator.learn_cluster(&mut connection)).await;
        let key = format!("stockgate:{{{}}}:ledger", settings.prefix);
        let mut remote = Remote { connection, key, timeout: settings.timeout };
        // Even an empty transition is a write. A Redis that takes none, such as a full one, still answers polls.
        let (mut batch, mut check_eviction_at) = (vec![Request::own(Transition::default())], Instant::now());
        loop {
            if Instant::now() >= check_eviction_at {
                remote.refuse_eviction().await?;
                check_eviction_at = Instant::now() + EVICTION_CHECK;
            }
            if self.exchange(&mut remote, &mut batch).await? && self.review_roster(&mut batch)? {
                tokio::select! {
                    _ = self.inbox.0.recv_many(&mut batch, MAX_BATCH) => {}
                    () = sleep(POLL) => {}
                }
            }
        }
    }

    /// True if the batch was dealt with and the local copy is now what Redis holds.
    async fn exchange(&mut self, remote: &mut Remote, batch: &mut Vec<Request>) -> Result<bool, Trouble> {
        // A purchase may have been queued just as selling stopped. Only admissions have bounds.
        let is_admission = |request: &Request| request.transition.moves.iter().any(|step| step.bound.is_some());
        batch.retain(|request| self.shared.is_selling() || !is_admission(request));
        let transitions: Vec<&Transition> = batch.iter().map(|request| &request.transition).collect();
        let (to, mut changes, outcomes) = match remote.step(&self.position, &transitions).await? {
            Step::Forward { to, feed, outcomes } => (to, feed, outcomes),
            Step::Rescan { from } => {
                self.shared.is_following.store(false, Ordering::Relaxed);
                self.shared.stand(Standing::Joining);
                self.signed_at = None;
                batch.clear();
                while self.inbox.0.try_recv().is_ok() {}
                let may_have_lost = from.epoch != self.position.epoch;
                let Some((to, changes)) = rejoin::rescan(self.ledger, remote, from, may_have_lost).await? else {
                    return Ok(false);
                };
                (to, changes, None)
            }
        };
        let mut replies = Vec::new();
        if let Some(outcomes) = &outcomes {
            for (Request { transition, reply }, outcome) in batch.drain(..).zip(outcomes) {
                changes.extend(Change::of(transition).filter(|_| *outcome == Outcome::Applied));
                replies.push((reply, *outcome));
            }
        }
        if to != self.position {
            changes.push(Change::Note(NOTE, serde_json::to_string(&to).unwrap_or_default()));
            self.ledger.record(&mut self.ledger.memory.lock(), changes);
            self.position = to;
        }
        if !self.shared.is_following() {
            // A whole ledger takes a while to reach the disk, and purchases would wait behind it.
            let _ = self.ledger.journal.append(Vec::new()).wait().await;
        }
        if !replies.is_empty() {
            let commit = self.ledger.journal.append(Vec::new());
            // The next batch does not wait for the disk.
            tokio::spawn(async move {
                if commit.wait().await.is_ok() {
                    replies.into_iter().for_each(|(reply, outcome)| _ = reply.send(outcome));
                }
            });
        }
        Ok(outcomes.is_some())
    }

    /// False if this gate must sign the roster first, which it has added to the batch.
    fn review_roster(&mut self, batch: &mut Vec<Request>) -> Result<bool, Trouble> {
        let (ledger, epoch) = (self.ledger, &self.position.epoch);
        if self.signed_at.is_some() && ledger.read(|book| roster::is_usurped(book, &ledger.gate, ledger.run, epoch)) {
            return Err(Trouble::Unfit(format!(
                "another gate has started under this one's name, {}, from a copy of its state_dir. Give the copy an \
                 empty state_dir, then restart both",
                ledger.gate
            )));
        }
        self.shared.is_following.store(true, Ordering::Relaxed);
        if let Some(transition) = ledger.read(|book| roster::sign(book, &ledger.gate, ledger.run, epoch, clock::now()))
        {
            self.shared.stand(Standing::Joining);
            self.signed_at = None;
            batch.push(Request::own(transition));
            return Ok(false);
        }
        let waiting_for = ledger.read(|book| roster::missing(book, epoch));
        self.shared.stand(if self.signed_at.get_or_insert_with(Instant::now).elapsed() < INTRODUCTION {
            Standing::Joining
        } else if waiting_for.is_empty() {
            Standing::Selling
        } else {
            Standing::Frozen { waiting_for }
        });
        Ok(true)
    }
}
