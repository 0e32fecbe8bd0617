//! Runs the queues: writes joiners to the ledger, makes the draw, and lets people in as units and PHP allow.
//! Every gate does all of it, and the ledger takes only the first of two that try the same step.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::Lobby;
use super::index::Index;
use super::queue::{Joining, Queue};
use super::supply::buyers_served;
use crate::clock;
use crate::config::{Code, Sale};
use crate::gate::{Refusal, Rules, SaleState};
use crate::sale::pass::{Entrant, Secrets};
use crate::sale::queue::{self, Admissions, Entrants, Lane, Origin};
use crate::sale::{Book, Millis, Phase, Transition, millis};
use crate::store::Unavailable;
use crate::telemetry::Sampler;
use crate::upstream::Class;

const TICK: Duration = Duration::from_millis(200);
const MAX_TURNS: usize = 2000;
/// More turns than this that end unused, one after another, suggest that the crowd has gone home.
const USUAL_NO_SHOWS: u32 = 3;
/// Another gate may make the draw this much before the opening, by this one's clock.
const CLOCK_SKEW: Millis = 5000;

impl Lobby {
    /// Gives each sale of the config its secrets and its usher, and forgets the sales that have left it.
    pub async fn keep_up(self: Arc<Self>) {
        let mut ushers = HashMap::default();
        loop {
            self.prepare(&mut ushers).await;
            self.pages.sweep();
            self.listings.sweep();
            tokio::time::sleep(TICK).await;
        }
    }

    /// What a first request needs, for before the doors open.
    pub async fn get_ready(&self) {
        let rules = Arc::clone(&self.gate.rules());
        for sale in rules.config.sales.iter().filter(|sale| sale.lobby.requires_pass) {
            if self.gate.controls.load().secrets_of(&sale.name).is_none() && self.gate.ledger.is_selling() {
                let _ = self.make_secrets(sale).await;
            }
            if sale.lobby.has_queue && !self.queues.load().contains_key(&sale.name) {
                let queue = Arc::new(Queue::default());
                self.look_around(&rules, sale, &queue).await;
                self.queues.rcu(|queues| {
                    queues
                        .iter()
                        .map(|(name, queue)| (name.clone(), queue.clone()))
                        .chain([(sale.name.clone(), queue.clone())])
                        .collect::<HashMap<_, _>>()
                });
            }
        }
    }

    async fn prepare(self: &Arc<Self>, ushers: &mut HashMap<CompactString, AbortOnDropHandle<()>>) {
        self.get_ready().await;
        let config = self.gate.rules().config.clone();
        let is_wanted = |name: &str| config.sales.iter().any(|sale| sale.name == name && sale.lobby.has_queue);
        let mut queues = HashMap::clone(&self.queues.load());
        queues.retain(|name, _| is_wanted(name));
        ushers.retain(|name, usher| is_wanted(name) && !usher.is_finished());
        for (name, queue) in &queues {
            let start = || AbortOnDropHandle::new(tokio::spawn(self.clone().usher(name.clone(), queue.clone())));
            ushers.entry(name.clone()).or_insert_with(start);
        }
        self.queues.store(Arc::new(queues));
    }

    async fn make_secrets(&self, sale: &Sale) -> Result<(), Unavailable> {
        let mut secrets = Secrets { sale: sale.name.clone(), key: [0; 32], seed: [0; 32] };
        getrandom::fill(&mut secrets.key).and(getrandom::fill(&mut secrets.seed)).map_err(|_| Unavailable)?;
        self.gate.ledger.update(|book, now| secrets.establish(book, now)).await?;
        self.gate.refresh_controls();
        Ok(())
    }

    async fn usher(self: Arc<Self>, name: CompactString, queue: Arc<Queue>) {
        let mut next_tick = Instant::now();
        loop {
            let _ = timeout_at(next_tick, queue.has_joiners.notified()).await;
            let rules = Arc::clone(&self.gate.rules());
            let Some(sale) = rules.config.sales.iter().find(|sale| sale.name == name) else { return };
            self.write_joiners(sale, &queue).await;
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.look_around(&rules, sale, &queue).await;
                let _ = self.let_in(&rules, sale, &queue).await;
            }
        }
    }

    /// Also closes the draw, in the same change as the first who come too late for it.
    async fn write_joiners(&self, sale: &Sale, queue: &Queue) {
        let (joining, ledger) = (std::mem::take(&mut *queue.joining.lock()), &self.gate.ledger);
        let write = |book: &Book, now| {
            let mut index = queue.index.write();
            index.catch_up(book, &sale.name);
            let is_open = sale.schedule.phase(now) != Phase::Upcoming;
            let draw = Admissions::draw(book, &sale.name, index.lanes[Lane::Public as usize].length(), now)
                .filter(|_| is_open);
            let pages = Lane::ALL.into_iter().filter_map(|lane| {
                let length = index.lanes[lane as usize].length();
                Entrants { book, sale: &sale.name, lane }.append(length, &newcomers(&index, lane, &joining, sale), now)
            });
            Transition::all(draw.into_iter().chain(pages))
        };
        let written = if ledger.is_selling() { ledger.update(write).await.map(drop) } else { Err(Unavailable) };
        ledger.read(|book| queue.index.write().catch_up(book, &sale.name));
        let index = queue.index.read();
        for Joining { lane, entrant, outcome, .. } in joining {
            let _ = outcome.send(match (written, lane) {
                (Err(Unavailable), _) => Err(Code::StoreUnavailable.into()),
                _ if index.lanes[lane as usize].has(&entrant) => Ok(()),
                (_, Lane::Invited) => Err(Code::BadInvitation.into()),
                _ if index.lanes[lane as usize].length() >= sale.lobby.max_places => Err(Code::Overloaded.into()),
                _ => Err(Refusal::too_many_places()),
            });
        }
    }

    /// Brings the index and the forecast up to date.
    async fn look_around(&self, rules: &Rules, sale: &Sale, queue: &Queue) {
        let ledger = &self.gate.ledger;
        let unshuffled = ledger.read(|book| {
            let mut index = queue.index.write();
            index.catch_up(book, &sale.name);
            let drawn = Admissions::of(book, &sale.name).filter(|_| index.admissions.is_none())?.drawn as usize;
            let entrants = Entrants { book, sale: &sale.name, lane: Lane::Public }.from(0).take(drawn);
            Some(entrants.map(|(entrant, _)| entrant).collect::<Vec<_>>())
        });
        let seed = self.gate.controls.load().secrets_of(&sale.name).map(|secrets| secrets.seed);
        if let Some((entrants, seed)) = unshuffled.zip(seed)
            && let Ok(ranks) = tokio::task::spawn_blocking(move || ranks(&seed, &entrants)).await
        {
            queue.index.write().ranks = ranks;
            ledger.read(|book| queue.index.write().catch_up(book, &sale.name));
        }

        let (now, forecast) = (clock::now(), &queue.forecast);
        let state = self.gate.sale_state(rules, sale, now);
        if queue.index.read().admissions.is_some() {
            warn_if_drawn_early(sale, now);
        }
        let supply = ledger.read(|book| self.supply(book, rules, sale, &queue.index.read(), now));
        let called = queue.index.read().called();
        match &mut *queue.called_at_last_taker.lock() {
            Some(_) if state == SaleState::Open && !supply.has_takers => {}
            last => *last = Some(called),
        }
        let in_waves = sale.due_in_waves(Millis::MAX).into_values().map(u64::from).sum::<u64>()
            - sale.due_in_waves(now).into_values().map(u64::from).sum::<u64>();
        let (coming, is_closed) = (buyers_served(sale, in_waves), state == SaleState::Closed);
        let certain = supply.unpromised(0).saturating_add(coming).saturating_add(called);
        forecast.certain.store(if is_closed { 0 } else { certain }, Ordering::Relaxed);
        forecast.possible.store(if is_closed { 0 } else { supply.unsold.saturating_add(coming) }, Ordering::Relaxed);
        let is_everyone_called = {
            let index = queue.index.read();
            index.admissions.as_ref().is_some_and(|admissions| admissions.called == index.lengths())
        };
        forecast
            .is_open_to_all
            .store(state == SaleState::Open && is_everyone_called && supply.unpromised(0) > 0, Ordering::Relaxed);
        *forecast.state.lock() = Some(state);
    }

    async fn let_in(&self, rules: &Rules, sale: &Sale, queue: &Queue) -> Result<(), Unavailable> {
        if *queue.forecast.state.lock() != Some(SaleState::Open) {
            return Ok(());
        }
        // As many at a time as PHP has workers idle for winners.
        let slots = || rules.backends().filter(|backend| !backend.is_down()).map(|backend| &backend.slots);
        let idle: usize = slots().map(|slots| slots.free_for(Class::Winner)).sum();
        let call = |book: &Book, now| {
            let mut index = queue.index.write();
            index.catch_up(book, &sale.name);
            let admissions =
                index.admissions.as_ref().filter(|admissions| admissions.turns(now).count() < MAX_TURNS)?;
            let supply = self.supply(book, rules, sale, &index, now);
            // Each no-show beyond the usual adds a turn, so that every round without a taker doubles the next.
            let called_since = queue.called_at_last_taker.lock().map_or(0, |last| index.called().saturating_sub(last));
            let no_shows = if supply.has_takers { 0 } else { called_since.saturating_sub(supply.turns) };
            let count = supply.unpromised(no_shows.saturating_sub(USUAL_NO_SHOWS)).min(idle as u32);
            admissions.call(book, count, index.lengths(), now + millis(sale.lobby.pass_ttl), now)
        };
        self.gate.ledger.update(call).await?;
        self.gate.ledger.read(|book| queue.index.write().catch_up(book, &sale.name));
        Ok(())
    }
}

fn warn_if_drawn_early(sale: &Sale, now: Millis) {
    static LOG: Sampler = Sampler::every_seconds(60);
    if sale.schedule.phase(now + CLOCK_SKEW) == Phase::Upcoming && LOG.is_due(now) {
        let help = "to shuffle those who join before the new opening, give the sale a new name";
        tracing::warn!(sale = %sale.name, help, "the sale has been open before, so its draw is already made");
    }
}

/// Those of the joiners who get a place in this lane.
fn newcomers(index: &Index, lane: Lane, joining: &[Joining], sale: &Sale) -> Vec<(Entrant, Origin)> {
    let (known, mut seen, mut places) =
        (&index.lanes[lane as usize], HashSet::default(), HashMap::<Origin, u32>::default());
    let is_new = |joiner: &&Joining| {
        let taken = places.entry(joiner.origin).or_insert_with(|| known.places_of(&joiner.origin));
        let is_new =
            joiner.cap.is_none_or(|cap| *taken < cap) && !known.has(&joiner.entrant) && seen.insert(joiner.entrant);
        *taken += u32::from(is_new);
        is_new
    };
    let new = joining.iter().filter(|joiner| joiner.lane == lane).filter(is_new);
    new.take(sale.lobby.max_places.saturating_sub(known.length()))
        .map(|joiner| (joiner.entrant, joiner.origin))
        .collect()
}

fn ranks(seed: &[u8; 32], entrants: &[Entrant]) -> Vec<u32> {
    let mut ranks = vec![0; entrants.len()];
    queue::shuffle(seed, entrants).into_iter().zip(0..).for_each(|(index, rank)| ranks[index as usize] = rank);
    ranks
}
