//! A purchase that got a place in the line: wait, reserve, forward, settle. It runs in a task of its own, which a
//! client's disconnect cannot cancel.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use tokio::time::{Instant, timeout, timeout_at};

use super::line::{Call, Place};
use super::ordinary::ring_key;
use super::repeat::Leader;
use super::routing::Order;
use super::{Gate, Listing, Refusal, Rules, Served, Visit};
use crate::clock;
use crate::config::{Action, Code};
use crate::sale::rules::Claim;
use crate::sale::{Bound, Reservation, State, Verdict, millis};
use crate::store::{Denied, Receipt, Ticket};
use crate::upstream::{Class, Connection, Failure, Outgoing, Upstream, Whole};

/// How long an answer waits for its settlement to be stored. The settlement goes on regardless.
const SETTLE_WAIT: Duration = Duration::from_millis(250);
/// Added to a forward's deadline, so that its own gate is the first to give up on it.
const DEADLINE_MARGIN: Duration = Duration::from_secs(5);
const STOP_CHECK: Duration = Duration::from_millis(150);
const PAUSE_AFTER_LOST_RACE: Duration = Duration::from_millis(5);

pub struct Purchase {
    route: usize,
    /// In order of item, so that two buyers never wait on each other.
    lines: Vec<(Listing, u32)>,
    buyer: CompactString,
    network: IpAddr,
    per_address: Option<u32>,
}

impl Purchase {
    pub fn new(order: &Order, buyer: CompactString, network: IpAddr, per_address: Option<u32>) -> Self {
        let mut lines: Vec<_> = order.lines.iter().map(|line| (line.item.clone(), line.units)).collect();
        lines.sort_by(|(a, _), (b, _)| a.line.item.cmp(&b.line.item));
        Self { route: order.route, lines, buyer, network, per_address }
    }
}

impl Gate {
    pub(super) async fn buy(self: &Arc<Self>, rules: &Arc<Rules>, purchase: Purchase, visit: Visit) -> Served {
        let (leader, follower) = self.repeats.begin(rules, &visit.head, visit.body.bytes())?;
        if let Some(leader) = leader {
            match self.line_up(rules, purchase, visit) {
                Ok((attempt, request)) => drop(self.tasks.spawn(attempt.run(request, leader))),
                Err(code) => leader.finish(Err(code.into()), None),
            }
        }
        follower.answer().await
    }

    fn line_up(
        self: &Arc<Self>,
        rules: &Arc<Rules>,
        purchase: Purchase,
        visit: Visit,
    ) -> Result<(Attempt, Outgoing), Code> {
        let join = |(listing, units): &(Listing, u32)| {
            self.lines.join(listing.clone(), &purchase.buyer, *units, rules.config.limits.max_line)
        };
        let places = purchase.lines.iter().map(join).collect::<Result<_, _>>()?;
        let upstream = rules.upstream(Some(purchase.route)).clone();
        let ring_key = ring_key(rules, &upstream, &visit);
        let request = upstream.prepare(visit.head, visit.body)?;
        Ok((Attempt { gate: self.clone(), rules: rules.clone(), upstream, purchase, places, ring_key }, request))
    }
}

struct Attempt {
    gate: Arc<Gate>,
    rules: Arc<Rules>,
    upstream: Arc<Upstream>,
    purchase: Purchase,
    places: Vec<Place>,
    ring_key: Option<Vec<u8>>,
}

impl Attempt {
    async fn run(mut self, request: Outgoing, leader: Leader) {
        match self.reserve(&leader).await {
            Ok((connection, ticket)) if !leader.is_deserted() => {
                self.places.iter_mut().for_each(Place::stop_waiting);
                Box::pin(self.forward(ticket, connection, request, leader)).await;
            }
            Ok((connection, ticket)) => {
                drop((connection, std::mem::take(&mut self.places)));
                leader.finish(Err(Code::Overloaded.into()), None);
                self.gate.ledger.withdraw(ticket).await;
            }
            Err(refusal) => {
                self.places.clear();
                leader.finish(Err(refusal), None);
            }
        }
    }

    /// Waits for the units and for a slot, and only then reserves: a buyer who leaves meanwhile has cost nothing.
    async fn reserve(&self, leader: &Leader) -> Result<(Connection, Ticket), Refusal> {
        let deadline = Instant::now() + self.rules.config.limits.line_wait;
        loop {
            let (calls, connection) = tokio::select! {
                biased;
                () = leader.deserted() => return Err(Code::Overloaded.into()),
                turn = self.wait_for_turn(deadline) => turn?,
                () = self.gate.draining.cancelled() => return Err(Code::Overloaded.into()),
                refusal = self.selling_stopped() => return Err(refusal),
            };
            self.check_selling()?;
            match Box::pin(self.gate.ledger.reserve(self.claims(), self.purchase.per_address)).await {
                Ok(ticket) => return Ok((connection, ticket)),
                Err(Denied::Bound(Bound::Buyer(_))) => return Err(Code::BuyerLimit.into()),
                Err(Denied::Bound(Bound::Address(_))) => return Err(Refusal::too_many_unresolved()),
                Err(Denied::Unavailable) => return Err(Code::StoreUnavailable.into()),
                // Another gate took the units, or the total was lowered. The buyer is a runner-up now.
                Err(Denied::Bound(Bound::Stock)) if Instant::now() < deadline => drop((calls, connection)),
                Err(Denied::Bound(Bound::Stock)) => return Err(Code::AllHeld.into()),
            }
            tokio::time::sleep(PAUSE_AFTER_LOST_RACE).await;
        }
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

    async fn wait_for_turn(&self, deadline: Instant) -> Result<(Vec<Call<'_>>, Connection), Code> {
        let mut calls = Vec::with_capacity(self.places.len());
        for place in &self.places {
            calls.push(timeout_at(deadline, place.call()).await.map_err(|_| Code::AllHeld)??);
        }
        Ok((calls, self.upstream.connect(Class::Winner, self.ring_key.as_deref(), deadline).await?))
    }

    fn claims(&self) -> Vec<Claim> {
        let (ledger, upstream, now) = (&self.gate.ledger, &self.upstream.settings, clock::now());
        let claim = |Place { listing, units, .. }: &Place| Claim {
            id: ledger.new_reservation_id(now),
            reservation: Reservation {
                item: listing.line.item.clone(),
                buyer: self.purchase.buyer.clone(),
                units: *units,
                state: State::Forwarded,
                address: self.purchase.network,
                at: now,
                order: None,
                owner: ledger.gate().into(),
                deadline: now + millis(upstream.timeout + upstream.linger + DEADLINE_MARGIN),
            },
            max_per_buyer: listing.sale.max_per_buyer,
        };
        self.places.iter().map(claim).collect()
    }

    async fn forward(mut self, ticket: Ticket, connection: Connection, request: Outgoing, leader: Leader) {
        let (receipt, places) = (ticket.spend(), std::mem::take(&mut self.places));
        let upstream = &self.upstream.settings;
        let mut exchange = pin!(self.exchange(connection, request));
        let in_time = timeout(upstream.timeout, &mut exchange).await;
        let is_late = in_time.is_err();
        let ((verdict, order), answer) = match in_time.unwrap_or_else(|late| Err(Failure::AfterSending(late.into()))) {
            Ok(whole) => (self.judge(&whole), Ok(Arc::new(whole.response))),
            Err(Failure::NotSent(error)) => {
                tracing::warn!(%error, "a purchase could not be sent");
                ((Verdict::Refused, None), Err(Code::ShopUnreachable.into()))
            }
            Err(Failure::AfterSending(error)) => {
                tracing::warn!(%error, "a purchase got no whole reply");
                ((Verdict::Unknown, None), Err(Code::OutcomeUnknown.into()))
            }
        };
        self.gate.breaker.observe(verdict, &self.rules.config.limits, clock::now());
        self.settle(&receipt, (verdict, order)).await;
        drop(places);
        leader.finish(answer, (verdict != Verdict::Refused).then_some(self.rules.config.limits.repeat_window));

        // PHP is still at work, so its slot stays taken, and its reply may yet resolve the doubt.
        if is_late && let Ok(Ok(reply)) = timeout(upstream.linger, exchange).await {
            self.settle(&receipt, self.judge(&reply)).await;
        }
    }

    async fn exchange(&self, connection: Connection, request: Outgoing) -> Result<Whole, Failure> {
        let started = Instant::now();
        let whole =
            self.upstream.fetch(connection, request, &self.gate.spool, self.rules.config.limits.max_upload).await;
        self.gate.telemetry.time_shop(Class::Winner as usize, started.elapsed());
        whole
    }

    /// What the reply proves, and the order's id.
    fn judge(&self, whole: &Whole) -> (Verdict, Option<CompactString>) {
        let Action::Buy { judge, .. } = &self.rules.config.routes[self.purchase.route].action else {
            return (Verdict::Unknown, None);
        };
        let reply = whole.reply();
        let verdict = judge.verdict(&reply);
        if verdict == Verdict::Unknown {
            tracing::warn!(status = reply.status.as_u16(), "a purchase's reply proves neither a sale nor a refusal");
        }
        (verdict, judge.order_id(&reply))
    }

    fn check_selling(&self) -> Result<(), Refusal> {
        let (controls, now) = (self.gate.controls.load(), clock::now());
        self.places.iter().try_for_each(|place| self.gate.check_selling(&controls, &place.listing.sale.name, now))
    }

    async fn settle(&self, receipt: &Receipt, (verdict, order): (Verdict, Option<CompactString>)) {
        let (ledger, receipt) = (self.gate.ledger.clone(), receipt.clone());
        let settlement = self.gate.tasks.spawn(async move { ledger.settle(&receipt, verdict, order.as_deref()).await });
        let _ = timeout(SETTLE_WAIT, settlement).await;
    }
}
