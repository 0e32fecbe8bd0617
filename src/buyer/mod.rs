//! Finds out who a request is from. Only those who may still win are ever looked up.

mod session;
mod token;

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use http::header;
use moka::future::Cache;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;
use tokio::sync::{OnceCell, Semaphore};

use self::session::Sessions;
use crate::config::Code;
use crate::config::buyer::{Buyer, Source, WhoAmI};
use crate::fingerprint::Fingerprint;
use crate::php::{SHORTEST_SECRET, Unreadable, View};
use crate::sale::buyer_id;
use crate::sale::party::{lasting_pseudonym, pseudonym};
use crate::sale::pass::GUEST_COOKIE;
use crate::upstream::Whole;
use crate::waiters::Waiters;

/// So a logout takes effect within this long.
const REMEMBER_FOR: Duration = Duration::from_secs(3);
const MAX_REMEMBERED: u64 = 50_000;
const MAX_WAITING: usize = 2048;
const AT_THE_SHOP_AT_ONCE: usize = 4;
const AT_THE_SESSIONS_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HOLDERS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Unreadable(Unreadable),
    Refused(Code),
}

impl From<Unreadable> for Doubt {
    fn from(why: Unreadable) -> Self {
        Self::Unreadable(why)
    }
}

impl From<Code> for Doubt {
    fn from(code: Code) -> Self {
        Self::Refused(code)
    }
}

/// The gate's side of a who-am-I request.
pub trait Shop: Sync {
    fn ask(&self, who: &WhoAmI) -> impl Future<Output = Result<Whole, Code>> + Send;
    fn note_failure(&self, who: &WhoAmI);
    /// It is for a pass or a place, which a whole crowd may ask for at once.
    fn is_for_lobby(&self) -> bool;
}

/// When the request that is making it hangs up, the next takes over. The cache's own way to share a look-up panics
/// after 200 such changes.
type Lookup = Arc<OnceCell<Result<CompactString, Code>>>;

pub struct Buyers {
    /// Only those who were found stay: a visitor who logs in is known at once.
    known: Cache<[u8; 32], Lookup>,
    at_the_shop: Desk,
    /// Apart, so that those who have their pass do not wait behind those who want one.
    at_the_shop_for_lobby: Desk,
    at_the_sessions: Desk,
    sessions: Sessions,
}

/// A few look-ups at once, and the line for them.
struct Desk {
    turns: Semaphore,
    waiting: Waiters,
}

impl Desk {
    fn new(at_once: usize) -> Self {
        Self { turns: Semaphore::new(at_once), waiting: Waiters::default() }
    }
}

impl Default for Buyers {
    fn default() -> Self {
        Self {
            known: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(REMEMBER_FOR).build(),
            at_the_shop: Desk::new(AT_THE_SHOP_AT_ONCE),
            at_the_shop_for_lobby: Desk::new(AT_THE_SHOP_AT_ONCE),
            at_the_sessions: Desk::new(AT_THE_SESSIONS_AT_ONCE),
            sessions: Sessions::default(),
        }
    }
}

impl Buyers {
    pub async fn identify(
        &self,
        settings: &Buyer,
        view: &View<'_>,
        shop: &impl Shop,
    ) -> Result<Option<CompactString>, Doubt> {
        for source in &settings.sources {
            let found = match source {
                Source::Claimed(from) => match from.read(view)?.0.first() {
                    Some(claim) if from.reads_secret() && claim.text.len() >= SHORTEST_SECRET => {
                        Some(pseudonym(&claim.text))
                    }
                    Some(claim) => buyer_id(&claim.text)?,
                    None => None,
                },
                Source::Token(settings) => token::verify(settings, view)?,
                Source::Session(session) => match session::id(session, view)? {
                    Some(id) => {
                        let read = self.sessions.read(session, &id);
                        Box::pin(self.look_up(Sha256::digest(&id).into(), &self.at_the_sessions, read)).await?
                    }
                    None => None,
                },
                Source::Shop(who) => match shop_key(who, view)? {
                    Some(key) => {
                        let desk = if shop.is_for_lobby() { &self.at_the_shop_for_lobby } else { &self.at_the_shop };
                        Box::pin(self.look_up(key, desk, ask_shop(who, shop))).await?
                    }
                    None => None,
                },
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Requests with the same key share one look-up, and the look-ups share a few turns.
    async fn look_up(
        &self,
        key: [u8; 32],
        Desk { turns, waiting }: &Desk,
        find: impl Future<Output = Result<Option<CompactString>, Code>>,
    ) -> Result<Option<CompactString>, Code> {
        let in_turn = async {
            let waiter = waiting.join();
            let is_full = waiter.ahead >= MAX_WAITING;
            let turn = if is_full { None } else { tokio::time::timeout(PATIENCE, turns.acquire()).await.ok() };
            let _turn = turn.ok_or(Code::Overloaded)?;
            find.await?.ok_or(Code::NoBuyer)
        };
        let lookup = self.known.entry(key).or_default().await.into_value();
        let found = lookup.get_or_init(|| in_turn).await.clone();
        if found.is_err() {
            self.known.invalidate(&key).await;
        }
        match found {
            Err(Code::NoBuyer) => Ok(None),
            found => found.map(Some),
        }
    }
}

/// Pseudonyms of the sessions that the request shows.
pub fn holders(settings: &Buyer, view: &View) -> Result<SmallVec<[CompactString; 1]>, Unreadable> {
    let guest = view.head.cookie(GUEST_COOKIE).filter(|_| settings.allows_guests);
    let mut holders: SmallVec<_> = guest.map(lasting_pseudonym).into_iter().collect();
    for from in &settings.holder {
        for value in from.read_all(view)?.0.iter().filter(|value| !value.text.is_empty()) {
            let holder = pseudonym(&value.text);
            if !holders.contains(&holder) {
                holders.push(holder);
            }
        }
    }
    if holders.len() > MAX_HOLDERS { Err(Unreadable("The request shows too many sessions.")) } else { Ok(holders) }
}

/// Covers all that the shop could know the visitor by. `None` if they show no credential.
fn shop_key(who: &WhoAmI, view: &View) -> Result<Option<[u8; 32]>, Unreadable> {
    let mut key = Fingerprint::default();
    let mut add = |part: &[u8]| key.add(part);
    let usual = [view.head.header(&header::COOKIE), view.head.header(&header::AUTHORIZATION)];
    let mut is_shown = who.credentials.is_empty() && usual.iter().any(|value| !value.is_empty());
    usual.into_iter().chain([view.head.header(&header::HOST)]).for_each(&mut add);
    for (index, from) in who.credentials.iter().chain(who.ask.params.iter().map(|(_, param)| param)).enumerate() {
        add(&index.to_le_bytes());
        for value in from.read(view)?.0.iter().filter(|value| !value.text.is_empty()) {
            is_shown |= index < who.credentials.len() || who.credentials.is_empty();
            add(&value.text);
        }
    }
    Ok(is_shown.then(|| key.finish()))
}

async fn ask_shop(who: &WhoAmI, shop: &impl Shop) -> Result<Option<CompactString>, Code> {
    let whole = shop.ask(who).await?;
    let reply = whole.reply();
    if reply.status.is_server_error() {
        return Err(Code::ShopUnreachable);
    }
    let id = who.id.all(&reply).filter(|_| reply.status.is_success()).and_then(|ids| member_id(ids.first()?));
    if id.is_none() {
        shop.note_failure(who);
    }
    Ok(id)
}

/// Shops say 0, or false, for "nobody".
pub fn member_id(text: &[u8]) -> Option<CompactString> {
    buyer_id(text).ok().flatten().filter(|id| id != "0" && id != "false")
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_look_up_outlasts_any_number_of_hang_ups() {
        let (buyers, answer) = (Buyers::default(), Semaphore::new(0));
        let find = || answer.acquire().map(|_| Ok(Some("ann".into())));
        let request = |_| Box::pin(tokio::task::unconstrained(buyers.look_up([0; 32], &buyers.at_the_shop, find())));
        let mut waiting: VecDeque<_> = (0..300).map(request).collect();

        while waiting.len() > 1 {
            assert!(waiting.iter_mut().all(|request| request.now_or_never().is_none()));
            waiting.pop_front();
        }

        answer.add_permits(1);
        assert_eq!(waiting.pop_front().unwrap().await, Ok(Some("ann".into())));
    }
}
