//! The path of a request, from top to bottom, cheapest refusal first.

use std::hash::Hash;
use std::time::Duration;

use http::{Method, header};

use super::purchase::{Purchase, Wanted};
use super::routing::{Intent, Order, Routes};
use super::{Admission, Controls, Gate, Listing, Refusal, Rules, Visit};
use crate::config::{Action, Code, Config, Rate};
use crate::filter::network_of;
use crate::php::{Head, Unreadable, View, json, path};
use crate::sale::{Counter, Millis, Party, Phase};
use crate::upstream::{Class, IN_MEMORY, Inflow};
use crate::{buyer, clock};

#[derive(Hash)]
pub(super) enum LimitKind {
    Address,
    Buyer,
    Route,
    FailedLookups,
}

impl Gate {
    pub(super) async fn admit(&self, rules: &Rules, visit: &mut Visit) -> Result<Admission, Refusal> {
        let Visit { head, body, route, is_trial } = visit;
        let Config { limits, routes: all_routes, buyer: buyers, .. } = &*rules.config;
        let path = path::normalise(head.target.path())?;

        // Which route is it for, and is this visitor wanted at all?
        let is_wanted = self.check_visitor(rules, head);
        let mut view = rules.view(head, &path, body.bytes())?;
        let mut routes = Routes::find(rules, &view)?;
        *route = routes.guard();
        if routes.callback.is_none() && (!routes.may_be_callback || body.can_stream() || head.is_preflight()) {
            is_wanted?;
        }
        if head.is_preflight() && route.is_some() {
            return Ok(Admission::Preflight);
        }
        if let Some(limit) = routes.body_limit(rules, &view, body) {
            drop(view);
            let (is_decisive, only_json) = (routes.may_depend_on_body(body), routes.cares_only_for_json(head, body));
            Box::pin(self.read_body(body, limit, only_json, limits.client_timeout))
                .await
                .map_err(Refusal::with_body_lost)?;
            view = rules.view(head, &path, body.bytes())?;
            if is_decisive {
                routes = Routes::find(rules, &view)?;
                *route = routes.guard();
            }
        }
        if routes.callback.is_some() && route.is_none() {
            *route = routes.callback;
            return Ok(Admission::Pass(Class::Callback));
        }
        is_wanted?;

        // Which sale items does it name? For a checkout only the cart can tell, and the rest comes once it has.
        let now = clock::now();
        let order = match routes.intent(rules, &view, now, route)? {
            Intent::Order(order) => order,
            Intent::Ordinary => return Ok(routes.cache().map_or(Admission::Pass(Class::Browse), Admission::Cache)),
            Intent::Edit => return Ok(Admission::Edit(Box::new(Box::pin(self.party(rules, &view)).await?))),
            Intent::Checkout(route) => {
                let party = Box::pin(self.party(rules, &view)).await?;
                return Ok(Admission::Purchase(Box::new(Purchase::new(rules, route, party, head, Vec::new()))));
            }
        };
        if body.length().is_none_or(|length| length > limits.max_body) {
            return Err(Code::TooLarge.into());
        }

        // Can it be answered from memory? Nearly all of a crowd ends here.
        check_client(rules, head)?;
        let is_add = all_routes[order.route].action == Action::Cart;
        if let Some(earlier) = self.repeats.find(rules, head, body.bytes()) {
            if let Some(follower) = earlier.follow()? {
                return Ok(Admission::Repeat(follower));
            }
            let party = Box::pin(self.party(rules, &view)).await?;
            self.check_buyer_limit(&self.wanted(&order, &party, is_add), &party)?;
        }
        let session =
            Party { buyer: None, holders: if is_add { buyer::holders(buyers, &view)? } else { Default::default() } };
        self.check_items(&order, now, |item| is_add && self.may_hold(&session, item))?;

        // Who is it, and are they within their limits?
        self.limit_address(rules, head, *is_trial)?;
        let party = Box::pin(self.party(rules, &view)).await?;
        let wanted = self.wanted(&order, &party, is_add);
        let purchase = Purchase::new(rules, order.route, party, head, wanted);
        self.check_buyer(rules, &purchase, *is_trial)?;

        // Then it joins the line, reserves, is forwarded and settles: see `purchase`.
        Ok(Admission::Purchase(Box::new(purchase)))
    }

    async fn read_body(&self, body: &mut Inflow, limit: u64, only_json: bool, patience: Duration) -> Result<(), Code> {
        if only_json && body.peek(patience).await?.is_some_and(|first| !json::might_start(first)) {
            return Ok(());
        }
        body.gather(&self.spool, limit, patience).await
    }

    pub fn check_visitor(&self, rules: &Rules, head: &Head) -> Result<(), Code> {
        let (filter, controls) = (&rules.config.filter, self.controls.load());
        let is_denied = filter.deny_ips.contains(head.client) || controls.banned_addresses.contains(head.client);
        let refusal = if is_denied { Some(Code::BlockedIp) } else { controls.site.busy.then_some(Code::Overloaded) };
        refusal.filter(|_| !filter.allow_ips.contains(head.client)).map_or(Ok(()), Err)
    }

    /// The checks that asking for a pass or a place shares with a purchase.
    pub async fn screen_applicant(&self, rules: &Rules, visit: &mut Visit) -> Result<Party, Refusal> {
        check_client(rules, &visit.head)?;
        self.limit_address(rules, &visit.head, false)?;
        visit.body.gather(&self.spool, IN_MEMORY as u64, rules.config.limits.client_timeout).await?;
        self.party(rules, &View::new(&visit.head, visit.head.target.path(), visit.body.bytes())).await
    }

    /// The schedule, the switches and what is left. A hold outlasts both the stock and the closing time.
    pub(super) fn check_items(
        &self,
        order: &Order,
        now: Millis,
        is_held: impl Fn(&Listing) -> bool,
    ) -> Result<(), Refusal> {
        let controls = self.controls.load();
        for line in &order.lines {
            let Listing { sale, line: queue } = line.item;
            match sale.schedule.phase(now) {
                Phase::Upcoming => return Err(Code::NotOpen.into()),
                Phase::Closed if !is_held(line.item) => return Err(Code::Closed.into()),
                Phase::Open | Phase::Closed => self.check_selling(&controls, &sale.name, now)?,
            }
            let room = queue.check_room(sale, line.units);
            let room = room.and_then(|()| if controls.sheds(&sale.name) { Err(Code::Overloaded) } else { Ok(()) });
            room.or_else(|code| if is_held(line.item) { Ok(()) } else { Err(code) })?;
        }
        Ok(())
    }

    pub(super) fn check_selling(&self, controls: &Controls, sale: &str, now: Millis) -> Result<(), Refusal> {
        if controls.is_paused(sale) {
            return Err(Code::Paused.into());
        }
        if !self.ledger.is_selling() {
            return Err(Code::StoreUnavailable.into());
        }
        self.breaker.check(now)
    }

    pub(super) fn limit_address(&self, rules: &Rules, head: &Head, is_trial: bool) -> Result<(), Refusal> {
        let rate = rules.config.limits.per_ip.filter(|_| !rules.config.filter.allow_ips.contains(head.client));
        self.limit(rate, (LimitKind::Address, network_of(head.client)), is_trial)
    }

    pub(super) fn check_buyer(&self, rules: &Rules, purchase: &Purchase, is_trial: bool) -> Result<(), Refusal> {
        let Purchase { route, wanted, party, buyer, network, per_address, passes, .. } = purchase;
        let (config, controls) = (&rules.config, self.controls.load());
        if party.buyer.is_none() && !config.buyer.allows_guests {
            return Err(Code::NoBuyer.into());
        }
        if controls.banned_buyers.contains(buyer) {
            return Err(Code::BlockedBuyer.into());
        }
        let has_pass = |sale: &str| {
            let secrets = controls.secrets_of(sale);
            passes.iter().any(|pass| secrets.is_some_and(|secrets| secrets.admits(pass, buyer, clock::now())))
        };
        let mut sales = wanted.iter().filter(|line| line.more() > 0).map(|line| &line.listing.sale);
        if sales.any(|sale| sale.lobby.requires_pass && !has_pass(&sale.name)) {
            return Err(Code::PassRequired.into());
        }
        // Someone who holds all that they check out has already won, and their own pages send it several times.
        let takes_more = wanted.iter().any(|line| line.more() > 0);
        if !takes_more && config.routes[*route].action == Action::Checkout {
            return Ok(());
        }
        for line in wanted {
            self.limit(
                config.limits.per_buyer,
                (LimitKind::Buyer, route, &line.listing.line.item.id, buyer),
                is_trial,
            )?;
        }
        self.check_buyer_limit(wanted, party)?;
        let unresolved = || self.ledger.read(|book| book.counter(&Counter::address(*network)));
        if takes_more && per_address.is_some_and(|cap| unresolved() >= cap.into()) {
            return Err(Refusal::too_many_unresolved());
        }
        self.limit(config.routes[*route].limit, (LimitKind::Route, route), is_trial).map_err(Refusal::through_no_fault)
    }

    /// Spares the line a buyer whom the ledger would refuse. The ledger has the last word.
    fn check_buyer_limit(&self, wanted: &[Wanted], party: &Party) -> Result<(), Refusal> {
        let buyer = party.id().map_or("", |id| id.as_str());
        for line in wanted {
            let Listing { sale, line: queue } = &line.listing;
            let taken = || self.ledger.read(|book| book.counter(&Counter::buyer(&queue.item, buyer)));
            let is_over =
                |most: u32| line.units > most || line.more() > 0 && taken() + i64::from(line.more()) > most.into();
            if sale.max_per_buyer.is_some_and(is_over) || queue.has(buyer) {
                return Err(Code::BuyerLimit.into());
            }
        }
        Ok(())
    }

    pub(super) fn limit(&self, rate: Option<Rate>, key: impl Hash, is_trial: bool) -> Result<(), Refusal> {
        let Some(rate) = rate else { return Ok(()) };
        let now = clock::uptime();
        let passed = if is_trial { self.limiter.peek(key, rate, now) } else { self.limiter.take(key, rate, now) };
        passed.map_err(|wait| Refusal::from(Code::RateLimited).retry_after(wait))
    }
}

pub(super) fn check_client(rules: &Rules, head: &Head) -> Result<(), Refusal> {
    // PHP would run the script and then drop the reply that settles the unit.
    if head.method.as_str().eq_ignore_ascii_case(Method::HEAD.as_str()) {
        return Err(Unreadable("A HEAD request cannot buy.").into());
    }
    if rules.config.filter.deny_agents.denies(head.header(&header::USER_AGENT)) {
        return Err(Code::BlockedAgent.into());
    }
    Ok(())
}
