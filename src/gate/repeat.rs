//! Repeat clicks. An identical request shares the first one's answer, if it holds a secret that proves it comes from
//! the same visitor.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use compact_str::CompactString;
use dashmap::{DashMap, Entry};
use http::header;
use tokio::sync::watch;

use super::follower::{Answer, Delivery, Follower};
use super::senders::{Sender, Senders};
use super::visitor::{holds_secret, telling_headers};
use super::{Refusal, Rules};
use crate::clock;
use crate::config::Code;
use crate::fingerprint::Fingerprint;
use crate::hints::{Hint, Hints};
use crate::php::Head;
use crate::sale::Party;
use crate::upstream::compact;

const MAX_FOLLOWERS: usize = 16;
const MEMORY: usize = 8 << 20;
const COST_OF_AN_ENTRY: usize = 2048;

type Key = [u8; 32];

#[derive(Default)]
pub struct Repeats(Arc<Table>);

#[derive(Default)]
struct Table {
    clicks: DashMap<Key, Click>,
    cost: AtomicUsize,
    /// Of clicks, and of the owners of finished ones. They spare a loser the real key and the lock.
    hints: Hints,
    senders: Senders,
}

impl Table {
    /// From some of what is in the key.
    fn hint(&self, rules: &Rules, head: &Head, body: &[u8]) -> Hint {
        let credential = rules.config.buyer.credentials().find_map(|from| head.headers.get(from.header_name()?));
        self.hints.of((head.target.query(), head.header(&header::COOKIE), credential, body))
    }

    fn count_in(&self, click: &Click) {
        self.cost.fetch_add(click.cost, Ordering::Relaxed);
        self.hints.add(click.hint);
        self.senders.add(click.sender);
    }

    fn count_out(&self, click: &Click) {
        self.cost.fetch_sub(click.cost, Ordering::Relaxed);
        self.hints.remove(click.hint);
        if let Some(owner) = click.owner.as_ref().filter(|_| click.expires.is_some()) {
            self.hints.remove(self.hints.of(owner));
        }
        self.senders.remove(click.sender);
    }
}

#[derive(Clone)]
pub struct Click {
    /// Once the click is over, only where others may have it.
    answer: Option<watch::Sender<Option<Answer>>>,
    delivery: Delivery,
    /// A guest who has no session yet is nobody.
    owner: Option<CompactString>,
    /// In uptime; `None` while the purchase is under way.
    expires: Option<Duration>,
    cost: usize,
    hint: Hint,
    sender: Sender,
}

/// The side that makes the purchase.
pub struct Leader {
    table: Arc<Table>,
    key: Option<Key>,
    answer: watch::Sender<Option<Answer>>,
}

impl Repeats {
    pub fn find(&self, rules: &Rules, head: &Head, body: &[u8]) -> Option<Click> {
        if self.0.cost.load(Ordering::Relaxed) == 0 || !self.0.hints.may_have(self.0.hint(rules, head, body)) {
            return None;
        }
        self.0
            .clicks
            .get(&key(rules, head, body))
            .filter(|click| click.is_live(clock::uptime()))
            .map(|click| click.clone())
    }

    /// There is no leader if the same click got here first, on another thread.
    pub fn begin(
        &self,
        rules: &Rules,
        head: &Head,
        body: &[u8],
        party: &Party,
    ) -> Result<(Option<Leader>, Follower), Refusal> {
        let key = key(rules, head, body);
        let slot = self.0.clicks.entry(key);
        if let Entry::Occupied(earlier) = &slot
            && earlier.get().is_live(clock::uptime())
            && let Some(follower) = earlier.get().follow()?
        {
            return Ok((None, follower));
        }
        let (answer, receiver) = watch::channel(None);
        let is_verified = party.buyer.is_some() && !rules.config.buyer.takes_claims();
        let click = Click {
            answer: Some(answer.clone()),
            // Whatever such a guest sends, another may send too. Analytics cookies have "session" in their names.
            delivery: Delivery::new(is_verified || party.id().is_some() && holds_secret(rules, head)),
            owner: party.id().cloned(),
            expires: None,
            // The lines bound these, and they must leave the room to the answers that are kept.
            cost: 1,
            hint: self.0.hint(rules, head, body),
            sender: Sender::of(head),
        };
        let first = click.delivery.follower(receiver);
        self.0.count_in(&click);
        if let Entry::Occupied(earlier) = &slot {
            self.0.count_out(earlier.get());
        }
        slot.insert(click);
        Ok((Some(Leader { table: self.0.clone(), key: Some(key), answer }), first))
    }

    pub fn senders(&self) -> &Senders {
        &self.0.senders
    }

    pub fn sweep(&self, now: Duration) {
        self.keep(|click| click.is_live(now));
    }

    /// Once a cart has changed, the same click means something new.
    pub fn forget(&self, party: &Party) {
        if party.id().is_some_and(|owner| self.0.hints.may_have(self.0.hints.of(owner))) {
            self.keep(|click| click.expires.is_none() || click.owner.as_ref() != party.id());
        }
    }

    fn keep(&self, is_kept: impl Fn(&Click) -> bool) {
        self.0.clicks.retain(|_, click| {
            let is_live = is_kept(click);
            if !is_live {
                self.0.count_out(click);
            }
            is_live
        });
    }
}

impl Click {
    fn is_live(&self, now: Duration) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    /// `None` if the click is over and its answer is not for sharing, so that the request stands on its own.
    pub fn follow(&self) -> Result<Option<Follower>, Refusal> {
        match &self.answer {
            Some(answer)
                if (self.delivery.is_shared || self.owner.is_none()) && answer.receiver_count() < MAX_FOLLOWERS =>
            {
                Ok(Some(self.delivery.follower(answer.subscribe())))
            }
            Some(_) => Err(Code::BuyerLimit.into()),
            None => Ok(None),
        }
    }
}

impl Leader {
    /// Resolves when every request that wanted the answer has hung up.
    pub async fn deserted(&self) {
        self.answer.closed().await;
    }

    /// Whether they have. If so, a later click is a new try.
    pub fn gives_up(&mut self) -> bool {
        if !self.answer.is_closed() {
            return false;
        }
        let removed = self.key.and_then(|key| self.table.clicks.remove_if(&key, |_, _| self.answer.is_closed()));
        removed.inspect(|(_, click)| self.table.count_out(click)).and_then(|_| self.key.take()).is_some()
    }

    /// Gives the answer. A purchase that took units keeps it for `keep_for`; after any other, a click is a new try.
    pub fn finish(mut self, mut answer: Answer, keep_for: Option<Duration>) {
        let used = self.table.cost.load(Ordering::Relaxed);
        if let Some(keep_for) = keep_for.filter(|_| used < MEMORY)
            && let Some(mut click) = self.key.take().and_then(|key| self.table.clicks.get_mut(&key))
            && click.expires.is_none()
        {
            let size = answer.as_ref().map_or(0, |(_, reply)| reply.body().len());
            click.answer = click.answer.take().filter(|_| click.delivery.is_shared && used + size < MEMORY);
            let size = COST_OF_AN_ENTRY + if click.answer.is_some() { size } else { 0 };
            if let Some((_, reply)) = answer.as_mut().ok().filter(|_| click.answer.is_some()) {
                *reply = Arc::new(compact(reply));
            }
            click.expires = Some(clock::uptime() + keep_for);
            click.owner.iter().for_each(|owner| self.table.hints.add(self.table.hints.of(owner)));
            click.cost += size;
            self.table.cost.fetch_add(size, Ordering::Relaxed);
        }
        self.forget();
        self.answer.send_replace(Some(answer));
    }

    fn forget(&mut self) {
        if let Some((_, click)) = self.key.take().and_then(|key| self.table.clicks.remove(&key)) {
            self.table.count_out(&click);
        }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.forget();
    }
}

fn key(rules: &Rules, head: &Head, body: &[u8]) -> Key {
    let mut key = Fingerprint::default();
    let mut add = |part: &[u8]| key.add(part);
    add(head.method.as_str().as_bytes());
    add(head.target.path());
    add(head.target.query().unwrap_or_default());
    for (name, value) in telling_headers(rules, head) {
        add(name.as_str().as_bytes());
        add(value.as_bytes());
    }
    add(body);
    // Guests who have no session yet send the very same bytes, and must not be taken for one another.
    if rules.config.buyer.allows_guests {
        add(head.client.to_string().as_bytes());
    }
    key.finish()
}
