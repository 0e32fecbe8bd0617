//! A request that may take units: wait in line, take a slot, reserve, forward, settle. It runs in a task of its own,
//! which a client's disconnect cannot cancel.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use http::header;
use tokio::time::{Instant, timeout_at};

use super::follower::Follower;
use super::line::{Call, Place};
use super::ordinary::ring_key;
use super::repeat::Leader;
use super::turns::{Purpose, Turn};
use super::{Gate, Listing, Refusal, Rules, Visit};
use crate::config::{Action, Code, Route};
use crate::filter::network_of;
use crate::php::{self, Head};
use crate::sale::party::pseudonym;
use crate::sale::pass::PASS_NAME;
use crate::sale::rules::Claim;
use crate::sale::{Bound, Cart, Millis, Party, Reservation, Stage, State, millis};
use crate::store::{Denied, Ticket};
use crate::upstream::{Class, Connection, Outgoing, Upstream};
use crate::{clock, lane};

/// Added to a forward's deadline, so that its own gate is the first to give up on it.
const DEADLINE_MARGIN: Duration = Duration::from_secs(5);
const MAX_PASSES: usize = 32;
const STOP_CHECK: Duration = Duration::from_millis(150);
const PAUSE_AFTER_LOST_RACE: Duration = Duration::from_millis(5);

pub struct Purchase {
    pub route: usize,
    /// In order of item. For a checkout, empty until the cart has been read.
    pub wanted: Vec<Wanted>,
    pub also_edits: bool,
    pub party: Party,
    /// What limits count by.
    pub buyer: CompactString,
    pub email: Option<CompactString>,
    pub network: IpAddr,
    pub per_address: Option<u32>,
    /// Those that the request shows, in cookies or its URL.
    pub passes: Vec<String>,
}

pub struct Wanted {
    pub listing: Listing,
    pub units: u32,
    /// By this buyer, already.
    pub held: u32,
}

impl Wanted {
    pub fn more(&self) -> u32 {
        self.units.saturating_sub(self.held)
    }
}

impl Purchase {
    pub fn new(rules: &Rules, route: usize, party: Party, head: &Head, wanted: Vec<Wanted>) -> Self {
        // A guest's first add has no session yet. The reply brings one.
        let buyer = party.id().cloned().unwrap_or_else(|| pseudonym(&fastrand::u128(..).to_le_bytes()));
        let per_address =
            rules.config.limits.unresolved_per_ip.filter(|_| !rules.config.filter.allow_ips.contains(head.client));
        let shown =
            php::cookies(head.header(&header::COOKIE)).chain(php::pairs(head.target.query().unwrap_or_default()));
        let passes = shown.filter(|(name, _)| name.starts_with(PASS_NAME.as_bytes())).take(MAX_PASSES);
        let passes = passes.map(|(_, pass)| String::from_utf8_lossy(pass).into_owned()).collect();
        Self {
            passes,
            route,
            wanted,
            also_edits: false,
            party,
            buyer,
            email: None,
            network: network_of(head.client),
            per_address,
        }
    }
}

impl Gate {
    /// Starts the purchase, unless the same click already has.
    pub(super) fn buy(
        self: &Arc<Self>,
        rules: &Arc<Rules>,
        purchase: Box<Purchase>,
        visit: Box<Visit>,
    ) -> Result<Follower, Refusal> {
        let (leader, follower) = self.repeats.begin(rules, &visit.head, visit.body.bytes(), &purchase.party)?;
        if let Some(leader) = leader {
            let upstream = rules.upstream(Some(purchase.route)).clone();
            let ring_key = ring_key(rules, &upstream, &visit.head, visit.body.bytes());
            let (gate, rules, places, turn) = (self.clone(), rules.clone(), Vec::new(), None);
            let attempt =
                Box::new(Attempt { gate, rules, upstream, ring_key, purchase, places, turn, recount_questions: None });
            lane::spawn(self.tasks.track_future(attempt.run(visit, leader)));
        }
        Ok(follower)
    }
}

pub(super) struct Attempt {
    pub gate: Arc<Gate>,
    pub rules: Arc<Rules>,
    pub upstream: Arc<Upstream>,
    ring_key: Option<Vec<u8>>,
    pub purchase: Box<Purchase>,
    pub places: Vec<Place>,
    turn: Option<Turn>,
    pub recount_questions: Option<Vec<Head>>,
}

impl Attempt {
    pub fn route(&self) -> &Route {
        &self.rules.config.routes[self.purchase.route]
    }

    /// Thousands wait in this future, so whatever is large or comes later is boxed.
    async fn run(mut self: Box<Self>, visit: Box<Visit>, mut leader: Leader) {
        let reserved = async {
            // The wait for the buyer's turn counts too, so that all of it ends before Nginx's timeout.
            let deadline = Instant::now() + self.rules.config.limits.line_wait;
            let request = Box::new(self.line_up(visit, &leader).await?);
            Ok((request, self.reserve(&leader, deadline).await?))
        };
        match reserved.await {
            Ok((request, (connection, ticket))) if !leader.gives_up() => {
                self.places.iter_mut().for_each(Place::stop_waiting);
                Box::pin(self.forward(ticket, connection, request, leader)).await;
            }
            Ok((_, (connection, ticket))) => {
                drop((connection, std::mem::take(&mut self.places)));
                leader.finish(Err(Code::Overloaded.into()), None);
                Box::pin(self.gate.ledger.withdraw(ticket)).await;
            }
            Err(refusal) => {
                drop(self);
                leader.finish(Err(refusal), None);
            }
        }
    }

    async fn line_up(&mut self, visit: Box<Visit>, leader: &Leader) -> Result<Outgoing, Refusal> {
        if self.route().action != Action::Buy {
            Box::pin(self.take_over_cart(&visit.head, visit.body.bytes(), leader)).await?;
        }
        let (Purchase { wanted, buyer, .. }, max_line) = (&*self.purchase, self.rules.config.limits.max_line);
        let join = |line: &Wanted| self.gate.lines.join(line.listing.clone(), buyer, line.more(), max_line);
        self.places = wanted.iter().filter(|line| line.more() > 0).map(join).collect::<Result<_, _>>()?;
        Ok(self.upstream.prepare(visit.head, visit.body)?)
    }

    async fn take_over_cart(&mut self, head: &Head, body: &[u8], leader: &Leader) -> Result<(), Refusal> {
        let is_checkout = self.route().action == Action::Checkout;
        let (gate, rules, purchase) = (&self.gate, &self.rules, &mut self.purchase);
        let purpose = if is_checkout { Purpose::Checkout } else { Purpose::Add(&purchase.wanted) };
        let turn = tokio::select! {
            biased;
            () = leader.deserted() => return Err(Code::Overloaded.into()),
            turn = gate.take_turn(rules, &purchase.party, purpose) => self.turn.insert(turn?),
        };
        gate.repeats.forget(&purchase.party);
        if is_checkout {
            return gate.look_into_cart(rules, purchase, head, body, turn).await;
        }
        if purchase.also_edits {
            self.recount_questions = gate.recount_questions(rules, &purchase.party, &purchase.wanted, head, body);
        }
        // The buyer's earlier request may have changed this while the add waited for its turn.
        for line in &mut purchase.wanted {
            line.held = gate.ledger.read(|book| purchase.party.units_held(book, &line.listing.line.item));
            if line.more() > 0 && line.listing.sale.schedule.closes.is_some_and(|closes| closes <= clock::now()) {
                return Err(Code::Closed.into());
            }
        }
        Ok(())
    }

    /// Waits for the units and for a slot, and only then reserves: a buyer who leaves meanwhile has cost nothing.
    async fn reserve(&self, leader: &Leader, deadline: Instant) -> Result<(Connection, Ticket), Refusal> {
        loop {
            let (calls, connection) = tokio::select! {
                biased;
                () = leader.deserted() => return Err(Code::Overloaded.into()),
                turn = self.wait_for_turn(deadline) => turn?,
                () = self.gate.draining.cancelled(), if !self.places.is_empty() => return Err(Code::Overloaded.into()),
                refusal = self.selling_stopped() => return Err(refusal),
            };
            self.check_selling()?;
            match Box::pin(self.gate.ledger.reserve(self.claims(), self.purchase.per_address)).await {
                Ok(ticket) => return Ok((connection, ticket)),
                Err(Denied::Bound(Bound::Buyer(_))) => return Err(Code::BuyerLimit.into()),
                Err(Denied::Bound(Bound::Address(_))) => return Err(Refusal::too_many_unresolved()),
                Err(Denied::Unavailable) => return Err(Code::StoreUnavailable.into()),
                // With no place in a line there is nothing to wait for: the hold has lapsed, or the total was lowered.
                Err(Denied::Bound(Bound::Stock)) if self.places.is_empty() => return Err(Code::SoldOut.into()),
                // Another gate took the units. The buyer is a runner-up now.
                Err(Denied::Bound(Bound::Stock) | Denied::Stale) if Instant::now() < deadline => {
                    drop((calls, connection))
                }
                Err(Denied::Bound(Bound::Stock) | Denied::Stale) => return Err(Code::AllHeld.into()),
            }
            tokio::time::sleep(PAUSE_AFTER_LOST_RACE).await;
        }
    }

    async fn wait_for_turn(&self, deadline: Instant) -> Result<(Vec<Call<'_>>, Connection), Code> {
        let mut calls = Vec::with_capacity(self.places.len());
        for place in &self.places {
            calls.push(timeout_at(deadline, place.call()).await.map_err(|_| Code::AllHeld)??);
        }
        let class = if self.purchase.wanted.is_empty() { Class::Browse } else { Class::Winner };
        Ok((calls, self.upstream.connect(class, self.ring_key.as_deref(), deadline).await?))
    }

    /// Nobody should wait in a line that cannot move.
    async fn selling_stopped(&self) -> Refusal {
        loop {
            tokio::time::sleep(STOP_CHECK).await;
            if let Err(refusal) = self.check_selling() {
                return refusal;
            }
        }
    }

    fn check_selling(&self) -> Result<(), Refusal> {
        let (controls, now) = (self.gate.controls.load(), clock::now());
        self.purchase
            .wanted
            .iter()
            .try_for_each(|line| self.gate.check_selling(&controls, &line.listing.sale.name, now))
    }

    /// An add reserves only what the buyer lacks. A checkout reserves it all, out of their holds as far as they go.
    fn claims(&self) -> Vec<Claim> {
        let (now, Purchase { wanted, party, email, .. }) = (clock::now(), &*self.purchase);
        let cart = |stage, until| {
            Some(Box::new(Cart { stage, until, holder: party.holders.first().cloned(), email: email.clone() }))
        };
        let claim = |line: &Wanted| match self.route().action {
            Action::Cart => (line.more() > 0)
                .then(|| self.claim(line, line.more(), cart(Stage::Adding, now + millis(line.listing.sale.hold)), now)),
            Action::Checkout => {
                let mut claim = self.claim(line, line.units, cart(Stage::Added, 0), now);
                self.gate.ledger.read(|book| claim.take_over(&party.holds(book)));
                Some(claim)
            }
            _ => Some(self.claim(line, line.units, None, now)),
        };
        wanted.iter().filter_map(claim).collect()
    }

    fn claim(&self, Wanted { listing, .. }: &Wanted, units: u32, cart: Option<Box<Cart>>, now: Millis) -> Claim {
        let (ledger, upstream) = (&self.gate.ledger, &self.upstream.settings);
        let reservation = Reservation {
            item: listing.line.item.clone(),
            buyer: self.purchase.buyer.clone(),
            units,
            state: State::Forwarded,
            address: self.purchase.network,
            at: now,
            owner: ledger.gate().into(),
            deadline: now + millis(upstream.timeout + upstream.linger + DEADLINE_MARGIN),
            order: None,
            cart,
        };
        Claim {
            id: ledger.new_reservation_id(now),
            reservation,
            max_per_buyer: listing.sale.max_per_buyer,
            replaces: Vec::new(),
        }
    }
}
