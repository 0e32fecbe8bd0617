//! The checks that `admit` strings together, and that a checkout gets once its cart is known. All read only memory.

use std::hash::Hash;
use std::time::Duration;

use http::{Method, header};

use super::purchase::{Purchase, Wanted};
use super::routing::Order;
use super::{Controls, Gate, Listing, Refusal, Rules};
use crate::clock;
use crate::config::{Action, Code, Rate};
use crate::filter::network_of;
use crate::php::{Head, Unreadable};
use crate::sale::{Counter, Millis, Party, Phase};

/// For the checkouts of someone who holds all that they order. Their own pages send several.
const HOLDERS_RATE: Rate = Rate { interval: Duration::from_millis(500), burst: 20 };

#[derive(Hash)]
pub(super) enum LimitKind {
    Address,
    Buyer,
    Holder,
    Route,
    FailedLookups,
}

impl Gate {
    pub fn is_blocked(&self, rules: &Rules, head: &Head) -> bool {
        let filter = &rules.config.filter;
        let is_listed =
            filter.deny_ips.contains(head.client) || self.controls.load().banned_addresses.contains(head.client);
        is_listed && !filter.allow_ips.contains(head.client)
    }

    /// The deny lists and the busy switch.
    pub(super) fn check_visitor(&self, rules: &Rules, head: &Head) -> Result<(), Code> {
        if self.is_blocked(rules, head) {
            return Err(Code::BlockedIp);
        }
        let is_shut_out = self.controls.load().site.busy && !rules.config.filter.allow_ips.contains(head.client);
        if is_shut_out { Err(Code::Overloaded) } else { Ok(()) }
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
        let takes_more = wanted.iter().any(|line| line.more() > 0);
        if !takes_more && config.routes[*route].action == Action::Checkout {
            let rate = config.limits.per_buyer.and(Some(HOLDERS_RATE));
            return self.limit(rate, (LimitKind::Holder, buyer), is_trial).map_err(Refusal::through_no_fault);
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
    pub(super) fn check_buyer_limit(&self, wanted: &[Wanted], party: &Party) -> Result<(), Refusal> {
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
