//! Joining a sale's queue, and asking how it stands.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use compact_str::format_compact;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, oneshot};

use super::entry::{pass_cookie, remember_cookie};
use super::index::Index;
use super::{JSON, Lobby, PRIVATE, Reply};
use crate::clock;
use crate::config::{Code, Sale};
use crate::filter::network_of;
use crate::gate::{Refusal, Rules, SaleState, Visit};
use crate::php::Head;
use crate::sale::pass::Entrant;
use crate::sale::queue::{Lane, Origin, commitment};
use crate::sale::{Millis, millis};

const PLACE_COOKIE: &str = "stockgate_place";
const MAX_JOINING: usize = 8192;
/// Someone further back than this many times the units left is told that they are unlikely to get one.
const HOPE: u32 = 3;

#[derive(Default)]
pub struct Queue {
    pub index: RwLock<Index>,
    /// Those who wait to be written to the ledger, many in one change.
    pub joining: Mutex<Vec<Joining>>,
    pub has_joiners: Notify,
    pub forecast: Forecast,
    /// How many had been called when one of them last bought, or there was nothing to buy.
    pub called_at_last_taker: Mutex<Option<u32>>,
    /// The published draw, made at first request.
    pub published: tokio::sync::Mutex<Option<(String, bytes::Bytes)>>,
}

pub struct Joining {
    pub lane: Lane,
    pub entrant: Entrant,
    pub origin: Origin,
    /// How many places one origin may have.
    pub cap: Option<u32>,
    pub outcome: oneshot::Sender<Result<(), Refusal>>,
}

/// What the usher last worked out, in buyers, so that a poll need not.
#[derive(Default)]
pub struct Forecast {
    /// Those called so far, and those whom the units could serve that nobody has a turn for, coming waves included.
    /// Calling someone leaves this sum as it is, so it stays true between two forecasts.
    pub certain: AtomicU32,
    /// Those whom all units not yet sold could serve.
    pub possible: AtomicU32,
    /// Everyone has had a turn and units are left, so no-shows may come back.
    pub is_open_to_all: AtomicBool,
    pub state: Mutex<Option<SaleState>>,
}

enum Standing {
    NotJoined,
    /// The draw is still to come.
    Entered,
    Waiting {
        ahead: u32,
    },
    Admitted {
        until: Millis,
    },
    Expired,
}

impl Lobby {
    pub(super) fn queue(&self, sale: &Sale) -> Result<Arc<Queue>, Code> {
        let missing = if sale.lobby.has_queue { Code::StoreUnavailable } else { Code::NotFound };
        self.queues.load().get(&sale.name).filter(|_| sale.lobby.has_queue).cloned().ok_or(missing)
    }

    pub(super) async fn join(&self, rules: &Rules, sale: &Sale, visit: &mut Visit) -> Result<Reply, Refusal> {
        let (queue, mut applicant) = (self.queue(sale)?, self.applicant(rules, sale, visit).await?);
        let (head, secrets) = (&visit.head, &applicant.secrets);
        let entrant = secrets.entrant(&applicant.buyer);
        let (lane, origin, cap) = match &applicant.invitation {
            Some(code) if !sale.lobby.invitations.contains(code) => return Err(Code::BadInvitation.into()),
            Some(code) => (Lane::Invited, secrets.tag(b"invitation", code.as_bytes()), Some(1)),
            None => {
                let cap = sale.lobby.places_per_ip.filter(|_| !rules.config.filter.allow_ips.contains(head.client));
                (Lane::Public, secrets.tag(b"address", network_of(head.client).to_string().as_bytes()), cap)
            }
        };
        let place = queue.index.read().place(&entrant);
        if place.is_none_or(|(own, _)| own == Lane::Public && lane == Lane::Invited) {
            if place.is_none() {
                self.check_captcha(rules, sale, &applicant, head).await?;
            }
            let (outcome, written) = oneshot::channel();
            match &mut *queue.joining.lock() {
                joining if joining.len() < MAX_JOINING => joining.push(Joining { lane, entrant, origin, cap, outcome }),
                _ => return Err(Code::Overloaded.into()),
            }
            queue.has_joiners.notify_one();
            written.await.unwrap_or(Err(Code::StoreUnavailable.into()))?;
        }
        applicant.cookies.push(remember_cookie(
            sale,
            &format!("{PLACE_COOKIE}_{}", sale.name),
            &hex::encode(entrant),
            head,
        ));
        let mut reply = self.report(sale, &queue, Some(entrant), head);
        reply.cookies.append(&mut applicant.cookies);
        Ok(reply)
    }

    /// Goes by the entrant's public name, so that it needs no look-up of the buyer. Someone who polls another's name
    /// gets a pass that only that other can use.
    pub(super) fn poll(&self, sale: &Sale, head: &Head) -> Result<Reply, Code> {
        let name = head.parameter("entrant").or_else(|| head.cookie(&format_compact!("{PLACE_COOKIE}_{}", sale.name)));
        let entrant = name.and_then(|name| <Entrant as hex::FromHex>::from_hex(name).ok());
        Ok(self.report(sale, &*self.queue(sale)?, entrant, head))
    }

    fn report(&self, sale: &Sale, queue: &Queue, entrant: Option<Entrant>, head: &Head) -> Reply {
        let (now, forecast) = (clock::now(), &queue.forecast);
        let (standing, joined, called) = {
            let index = queue.index.read();
            (
                entrant.map_or(Standing::NotJoined, |entrant| standing(&index, &entrant, now)),
                index.lengths().iter().sum::<u32>(),
                index.called(),
            )
        };
        let standing = match standing {
            Standing::Expired if forecast.is_open_to_all.load(Ordering::Relaxed) => {
                Standing::Admitted { until: now + millis(sale.lobby.pass_ttl) }
            }
            standing => standing,
        };
        let state = forecast.state.lock().map_or("upcoming", SaleState::name);
        let (mut json, mut cookies) = (String::with_capacity(320), Vec::new());
        let _ = write!(json, r#"{{"state":"{state}","joined":{joined},"#);
        let controls = self.gate.controls.load();
        let secrets = controls.secrets_of(&sale.name);
        if let Some(secrets) = secrets {
            let _ = write!(json, r#""commitment":"{}","#, commitment(&secrets.seed));
        }
        if let Some(entrant) = entrant.filter(|_| !matches!(standing, Standing::NotJoined)) {
            let _ = write!(json, r#""entrant":"{}","#, hex::encode(entrant));
        }
        let _ = match standing {
            Standing::NotJoined => write!(json, r#""status":"not_joined"}}"#),
            Standing::Entered => {
                write!(
                    json,
                    r#""status":"entered","outlook":"{}"}}"#,
                    forecast.outlook(0, joined.saturating_sub(1), true)
                )
            }
            Standing::Waiting { ahead } => {
                write!(
                    json,
                    r#""status":"waiting","position":{},"outlook":"{}"}}"#,
                    ahead + 1,
                    forecast.outlook(called, ahead, false)
                )
            }
            Standing::Expired => write!(json, r#""status":"expired"}}"#),
            Standing::Admitted { until } => {
                let pass =
                    secrets.zip(entrant).map(|(secrets, entrant)| secrets.pass(&entrant, until)).unwrap_or_default();
                cookies.push(pass_cookie(sale, &pass, until, head));
                write!(json, r#""status":"admitted","pass":"{pass}","expires":"{}"}}"#, clock::show(until))
            }
        };
        Reply { cookies, ..Reply::new(JSON, PRIVATE, json) }
    }
}

fn standing(index: &Index, entrant: &Entrant, now: Millis) -> Standing {
    let Some((lane, rank)) = index.place(entrant) else { return Standing::NotJoined };
    let called = index.admissions.as_ref().map(|admissions| admissions.called);
    match (lane, called) {
        (Lane::Public, None) => Standing::Entered,
        (_, Some(called)) if rank < called[lane as usize] => {
            let mut turns = index.admissions.iter().flat_map(|admissions| admissions.turns(now));
            let turn = turns.find(|turn| turn.lane == lane && turn.ranks.contains(&rank));
            turn.map_or(Standing::Expired, |turn| Standing::Admitted { until: turn.until })
        }
        (_, called) => {
            let called = called.unwrap_or_default();
            let invited_ahead = if lane == Lane::Public { index.lengths()[0].saturating_sub(called[0]) } else { 0 };
            Standing::Waiting { ahead: invited_ahead + rank - called[lane as usize] }
        }
    }
}

impl Forecast {
    /// Before the draw anyone may come first, so nobody is out of reach.
    fn outlook(&self, called: u32, ahead: u32, is_before_draw: bool) -> &'static str {
        let (certain, possible) = (self.certain.load(Ordering::Relaxed), self.possible.load(Ordering::Relaxed));
        if called + ahead < certain {
            "likely"
        } else if possible == 0 {
            "sold_out"
        } else if ahead < possible.saturating_mul(if is_before_draw { HOPE * HOPE } else { HOPE }) {
            "possible"
        } else {
            "unlikely"
        }
    }
}
