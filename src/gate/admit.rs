//! The path of a request, from top to bottom, cheapest refusal first.

use std::hash::Hash;

use compact_str::CompactString;
use http::{Method, header};

use super::purchase::Purchase;
use super::routing::{Order, Routes};
use super::{Admission, Controls, Gate, Listing, Refusal, Rules, Visit};
use crate::clock;
use crate::config::{Code, Config, Rate};
use crate::filter::network_of;
use crate::php::{Unreadable, View, path};
use crate::sale::{Counter, Millis, Phase, buyer_id};
use crate::upstream::Class;

#[derive(Hash)]
enum LimitKind {
    Address,
    Buyer,
    Route,
}

impl Gate {
    pub(super) async fn admit(&self, rules: &Rules, visit: &mut Visit) -> Result<Admission, Refusal> {
        let Visit { head, body, route, is_trial } = visit;
        let Config { filter, limits, .. } = &*rules.config;
        let path = path::normalise(head.target.path())?;

        // Which route is it for, and is this visitor wanted at all?
        let routes = Routes::find(rules, &View::new(head, &path, &[]));
        *route = routes.certain_guard;
        let is_allowed = filter.allow_ips.contains(head.client);
        let site_refusal = {
            let controls = self.controls.load();
            let is_denied = filter.deny_ips.contains(head.client) || controls.banned_addresses.contains(head.client);
            let refusal =
                if is_denied { Some(Code::BlockedIp) } else { controls.site.busy.then_some(Code::Overloaded) };
            refusal.filter(|_| !is_allowed).map_or(Ok(()), Err)
        };
        if routes.callback.is_none() {
            site_refusal?;
        }
        if head.is_preflight() && routes.certain_guard.is_some() {
            return Ok(Admission::Preflight);
        }

        // Which sale items does it name?
        if let Some(limit) = routes.body_limit(rules, &View::new(head, &path, &[]), body) {
            let gathered = Box::pin(body.gather(&self.spool, limit, limits.client_timeout)).await;
            gathered.map_err(Refusal::with_body_lost)?;
        }
        let (view, now) = (View::new(head, &path, body.bytes()), clock::now());
        let order = routes.read_order(rules, &view, now, route)?;
        if routes.callback.is_some() && route.is_none() {
            *route = routes.callback;
            return Ok(Admission::Pass(Class::Callback));
        }
        site_refusal?;
        let Some(order) = order else { return Ok(Admission::Pass(Class::Browse)) };
        if body.length().is_none_or(|length| length > limits.max_body) {
            return Err(Code::TooLarge.into());
        }
        // PHP would run the script and then drop the reply that settles the unit.
        if head.method.as_str().eq_ignore_ascii_case(Method::HEAD.as_str()) {
            return Err(Unreadable("A HEAD request cannot buy.").into());
        }

        // Can it be answered from memory? Nearly all of a crowd ends here.
        if filter.deny_agents.denies(head.header(&header::USER_AGENT)) {
            return Err(Code::BlockedAgent.into());
        }
        if let Some(earlier) = self.repeats.find(rules, head, body.bytes()) {
            if let Some(follower) = earlier.follow()? {
                return Ok(Admission::Repeat(follower));
            }
            self.check_buyer_limit(&order, &read_buyer(rules, &view)?)?;
        }
        let controls = self.controls.load();
        for line in &order.lines {
            let Listing { sale, line: queue } = line.item;
            match sale.schedule.phase(now) {
                Phase::Upcoming => return Err(Code::NotOpen.into()),
                Phase::Closed => return Err(Code::Closed.into()),
                Phase::Open => self.check_selling(&controls, &sale.name, now)?,
            }
            queue.check_room(sale, line.units)?;
        }
        if order.lines.first().is_some_and(|line| controls.sheds(&line.item.sale.name)) {
            return Err(Code::Overloaded.into());
        }

        // Is this buyer within their limits?
        let network = network_of(head.client);
        self.limit(limits.per_ip.filter(|_| !is_allowed), (LimitKind::Address, network), *is_trial)?;
        let buyer = read_buyer(rules, &view)?;
        if controls.banned_buyers.contains(&buyer) {
            return Err(Code::BlockedBuyer.into());
        }
        for line in &order.lines {
            let key = (LimitKind::Buyer, order.route, &line.item.line.item.id, &buyer);
            self.limit(limits.per_buyer, key, *is_trial)?;
        }
        self.check_buyer_limit(&order, &buyer)?;
        let per_address = limits.unresolved_per_ip.filter(|_| !is_allowed);
        let unresolved = || self.ledger.read(|book| book.counter(&Counter::address(network)));
        if per_address.is_some_and(|cap| unresolved() >= cap.into()) {
            return Err(Refusal::too_many_unresolved());
        }
        self.limit(rules.config.routes[order.route].limit, (LimitKind::Route, order.route), *is_trial)
            .map_err(Refusal::through_no_fault)?;

        // Then it joins the line, reserves, is forwarded and settles: see `purchase`.
        Ok(Admission::Purchase(Box::new(Purchase::new(&order, buyer, network, per_address))))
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

    /// Spares the line a buyer whom the ledger would refuse. The ledger has the last word.
    fn check_buyer_limit(&self, order: &Order, buyer: &str) -> Result<(), Refusal> {
        for line in &order.lines {
            let Listing { sale, line: queue } = line.item;
            let taken = || self.ledger.read(|book| book.counter(&Counter::buyer(&queue.item, buyer)));
            let is_over = sale.max_per_buyer.is_some_and(|most| taken() + i64::from(line.units) > most.into());
            if is_over || queue.has(buyer) {
                return Err(Code::BuyerLimit.into());
            }
        }
        Ok(())
    }

    fn limit(&self, rate: Option<Rate>, key: impl Hash, is_trial: bool) -> Result<(), Refusal> {
        let Some(rate) = rate else { return Ok(()) };
        let now = clock::uptime();
        let passed = if is_trial { self.limiter.peek(key, rate, now) } else { self.limiter.take(key, rate, now) };
        passed.map_err(|wait| Refusal::from(Code::RateLimited).retry_after(wait))
    }
}

pub(super) fn read_buyer(rules: &Rules, view: &View) -> Result<CompactString, Refusal> {
    let claimed = rules.config.buyer.as_ref().ok_or(Code::NoBuyer)?.read(view)?;
    let claimed = claimed.0.first().ok_or(Code::NoBuyer)?;
    Ok(buyer_id(&claimed.text)?.ok_or(Code::NoBuyer)?)
}
