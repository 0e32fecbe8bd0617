//! A shopper's requests, on their way through a gate. It follows `src/gate/{purchase,forward,cart}.rs`.

use std::rc::Rc;

use stockgate::sale::party::pseudonym;
use stockgate::sale::rules::{self, Claim, News};
use stockgate::sale::{Cart, Lease, Outcome, Party, Reservation, Stage, State, Transition, Verdict};

use crate::gate::{Gate, Unavailable};
use crate::scenario::{HOLD, ITEMS, LINGER, Planted, TIMEOUT, Units};
use crate::shop::{Action, Request};

const LEASE: i64 = 2 * (TIMEOUT + LINGER);

impl Gate {
    pub async fn buy(self: Rc<Self>, shopper: usize, units: Units) {
        self.purchase(shopper, &self.world.party(shopper), Action::Buy, units).await;
    }

    pub async fn add_to_cart(self: Rc<Self>, shopper: usize, units: Units) {
        self.in_turn(shopper, async |party| self.purchase(shopper, party, Action::Add, units).await).await;
    }

    pub async fn empty_cart(self: Rc<Self>, shopper: usize) {
        self.in_turn(shopper, async |party| {
            self.world.shop.borrow_mut().shoppers[shopper].cart = [0; ITEMS];
            self.trim_holds(party, [0; ITEMS]).await;
        })
        .await;
    }

    pub async fn check_out(self: Rc<Self>, shopper: usize) {
        self.in_turn(shopper, async |party| {
            let cart = self.world.shop.borrow().shoppers[shopper].cart;
            self.trim_holds(party, cart).await;
            if cart != [0; ITEMS] {
                self.purchase(shopper, party, Action::Checkout, cart).await;
            }
        })
        .await;
    }

    pub async fn log_in(self: Rc<Self>, shopper: usize) {
        let (party, holder) = (self.world.party(shopper), self.world.log_in(shopper));
        let _ = self.update(|book, now| rules::hand_over(book, &party, &holder, now)).await;
    }

    async fn in_turn(&self, shopper: usize, act: impl AsyncFnOnce(&Party)) {
        let party = self.world.party(shopper);
        let (names, lease) = (party.names(), Lease { token: self.new_id(), until: self.now() + LEASE });
        if !self.is_selling() {
            return;
        }
        if names.is_empty() || self.update(|book, now| lease.take(book, &names, now)).await.is_ok_and(|took| took) {
            act(&party).await;
        }
        self.insist(|book, _| lease.give_back(book, &names)).await;
    }

    async fn trim_holds(&self, party: &Party, cart: Units) {
        let in_cart: Vec<_> = self.world.scenario.items.iter().cloned().zip(cart).collect();
        let _ = self.update(|book, now| rules::trim_holds(book, party, &in_cart, |_| true, now)).await;
    }

    async fn purchase(&self, shopper: usize, party: &Party, action: Action, units: Units) {
        let Some(claims) = self.reserve(shopper, party, action, units).await else { return };
        // The buyer hung up, or the connection to the shop failed.
        if self.world.chance(5) {
            return self.withdraw(&claims).await;
        }
        let takes_over_failure = claims.iter().any(|claim| claim.reservation.stage() == Some(Stage::Failed));
        let (id, member) = (self.world.serial(), party.buyer.clone());
        let request = Request { id, shopper, member, action, units, takes_over_failure };
        let (delay, reply) = self.world.forward(request.clone());
        self.world.scheduler.sleep(delay.min(TIMEOUT)).await;
        if delay > TIMEOUT {
            if self.world.has(Planted::ResendOnTimeout) {
                self.world.forward(request);
            }
            let gives_up_at = self.world.now() + delay - TIMEOUT;
            self.settle(&claims, &Verdict::Unknown.into()).await;
            if delay > TIMEOUT + LINGER {
                return;
            }
            self.world.scheduler.sleep((gives_up_at - self.world.now()).max(0)).await;
        }
        let mut news = reply.take().expect("the shop answers when it said it would");
        if news.verdict == Verdict::Unknown && self.world.has(Planted::ReleaseOn500) {
            news.verdict = Verdict::Refused;
        }
        self.settle(&claims, &news).await;
    }

    async fn reserve(&self, shopper: usize, party: &Party, action: Action, units: Units) -> Option<Vec<Claim>> {
        for _ in 0..3 {
            let claims = self.is_selling().then(|| self.claims(shopper, party, action, units))?;
            if claims.is_empty() {
                return Some(claims);
            }
            let batch = vec![rules::reserve(&claims, self.world.scenario.per_address, self.now())];
            let outcomes = match self.world.has(Planted::ForwardBeforeCommit) {
                true => self.apply_in_memory(batch).await,
                false => self.apply(batch).await,
            };
            match outcomes.map(|outcomes| outcomes[0]) {
                Ok(Outcome::Applied) => return Some(claims),
                Ok(Outcome::Conflict) => {}
                Ok(Outcome::Refused(_)) => break,
                Err(Unavailable) => {
                    self.withdraw(&claims).await;
                    break;
                }
            }
        }
        None
    }

    fn claims(&self, shopper: usize, party: &Party, action: Action, units: Units) -> Vec<Claim> {
        let (world, book, now) = (&self.world, self.book.borrow(), self.now());
        let person = &world.shop.borrow().shoppers[shopper];
        let buyer = party.id().cloned().unwrap_or_else(|| pseudonym(&world.serial().to_le_bytes()));
        let cart = |stage, until, email| Box::new(Cart { stage, until, holder: party.holders.first().cloned(), email });
        let claim = |(item, units): (_, u32)| {
            let (units, cart) = match action {
                Action::Buy => (units, None),
                Action::Add => {
                    (units.saturating_sub(party.units_held(&book, item)), Some(cart(Stage::Adding, now + HOLD, None)))
                }
                Action::Checkout => (units, Some(cart(Stage::Added, 0, Some(person.email.clone())))),
            };
            let reservation = (units > 0).then(|| Reservation {
                item: item.clone(),
                buyer: buyer.clone(),
                units,
                state: State::Forwarded,
                address: person.address,
                at: now,
                owner: self.name.clone(),
                deadline: now + TIMEOUT + LINGER + 5_000,
                order: None,
                cart,
            })?;
            let max_per_buyer = (!world.has(Planted::SkipBuyerLimit)).then_some(world.scenario.max_per_buyer);
            let mut claim = Claim { id: self.new_id(), reservation, max_per_buyer, replaces: Vec::new() };
            if action == Action::Checkout {
                claim.take_over(&party.holds(&book));
            }
            Some(claim)
        };
        world.scenario.items.iter().zip(units).filter_map(claim).collect()
    }

    async fn withdraw(&self, claims: &[Claim]) {
        self.insist(|book, now| Transition::all(claims.iter().filter_map(|claim| rules::withdraw(book, claim, now))))
            .await;
    }

    async fn settle(&self, claims: &[Claim], news: &News) {
        self.insist(|book, now| {
            Transition::all(claims.iter().filter_map(|claim| rules::settle(book, book.get(&claim.id)?, news, now)))
        })
        .await;
    }
}
