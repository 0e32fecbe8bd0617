//! The path of a request, from top to bottom, cheapest refusal first.

use std::time::Duration;

use super::checks::check_client;
use super::purchase::Purchase;
use super::routing::{Intent, Routes};
use super::{Admission, Gate, Refusal, Rules, Visit};
use crate::config::buyer::Source;
use crate::config::{Action, Code, Config};
use crate::php::{View, json, path};
use crate::sale::Party;
use crate::upstream::{Class, IN_MEMORY, Inflow};
use crate::{buyer, clock};

impl Gate {
    pub(super) async fn admit(&self, rules: &Rules, visit: &mut Visit) -> Result<Admission, Refusal> {
        let Visit { head, body, route, is_trial } = visit;
        let Config { limits, routes: all_routes, buyer: buyers, .. } = &*rules.config;
        let path = path::normalise(head.target.path())?;

        // Which route is it for? An unwanted visitor's body is read only if it might be a callback's.
        let screening = self.check_visitor(rules, head);
        let mut view = rules.view(head, &path, body.bytes())?;
        let mut routes = Routes::find(rules, &view)?;
        *route = routes.guard();
        if !routes.may_be_callback(head, body) {
            screening?;
        }
        if head.is_preflight() && route.is_some() {
            return Ok(Admission::Preflight);
        }
        if let Some(limit) = routes.body_limit(rules, &view, body) {
            drop(view);
            let (is_decisive, only_json) = (routes.may_depend_on(body), routes.cares_only_for_json(head, body));
            Box::pin(self.read_body(body, limit, only_json, limits.client_timeout))
                .await
                .map_err(Refusal::with_body_lost)?;
            view = rules.view(head, &path, body.bytes())?;
            if is_decisive {
                routes = Routes::find(rules, &view)?;
                *route = routes.guard();
            }
        }
        if let Some(callback) = routes.callback(rules, &view) {
            *route = Some(callback);
            return Ok(Admission::Pass(Class::Callback));
        }
        screening?;
        if rules.may_lack_items && routes.may_order(rules) && !self.ledger.is_selling() {
            return Err(Code::StoreUnavailable.into());
        }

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
        let purchase =
            Purchase { also_edits: order.also_edits, ..Purchase::new(rules, order.route, party, head, wanted) };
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

    /// The checks that asking for a pass or a place shares with a purchase.
    pub async fn screen_applicant(&self, rules: &Rules, visit: &mut Visit) -> Result<Party, Refusal> {
        // The busy switch spares PHP, so it stops these only where they cost a request to it.
        if rules.config.buyer.sources.iter().any(|source| matches!(source, Source::Shop(_))) {
            self.check_visitor(rules, &visit.head)?;
        }
        check_client(rules, &visit.head)?;
        self.limit_address(rules, &visit.head, false)?;
        visit.body.gather(&self.spool, IN_MEMORY as u64, rules.config.limits.client_timeout).await?;
        self.applicant(rules, &View::new(&visit.head, visit.head.target.path(), visit.body.bytes())).await
    }
}
