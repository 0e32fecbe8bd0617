//! Finds the routes that a request is for, and reads through them what it means to do.

use http::header;
use smallvec::SmallVec;

use super::batch::parts_that_add_nothing;
use super::{Listing, Refusal, Rules};
use crate::clock;
use crate::config::{Action, Code, Route};
use crate::php::{BodyKind, Expr, Head, Unreadable, View, path};
use crate::sale::{Lines, Millis, Phase};
use crate::upstream::Inflow;

pub const NO_ITEM: Unreadable = Unreadable("The request names no item.");
pub const ADDS_AND_ORDERS: Unreadable = Unreadable("One request cannot both change the cart and place an order.");

#[derive(Default)]
pub struct Routes {
    /// The routes that guard the request.
    guards: SmallVec<[usize; 4]>,
    /// Others might, once its body is known.
    body_may_add_guards: bool,
    callback: Option<usize>,
    /// A callback might match by a field of the body.
    body_may_grant: bool,
    cache: Option<usize>,
}

pub enum Intent<'r> {
    Ordinary,
    /// Changes a cart, naming no sale item.
    Edit,
    /// Buys sale items, or adds them to a cart.
    Order(Order<'r>),
    /// Orders whatever is in the cart.
    Checkout(usize),
}

/// The sale items that a request asks for.
pub struct Order<'r> {
    pub route: usize,
    pub lines: Lines<'r, Listing>,
    /// It may change the rest of the cart too.
    pub also_edits: bool,
}

impl Rules {
    /// With nothing on sale, no request is refused for how it reads, and only the cache still cares.
    pub(super) fn view<'a>(&self, head: &'a Head, path: &'a [u8], body: &'a [u8]) -> Result<View<'a>, Unreadable> {
        let mut view = View::new(head, path, body);
        if self.is_guarding() {
            self.config.dialect.apply(&mut view)?;
        } else if head.is_get_or_head() {
            let _ = self.config.dialect.apply(&mut view);
        }
        Ok(view)
    }
}

impl Routes {
    pub fn find(rules: &Rules, view: &View) -> Result<Self, Unreadable> {
        let is_guarding = rules.is_guarding();
        let mut found =
            Self { body_may_add_guards: is_guarding && rules.config.dialect.reads_body(), ..Self::default() };
        let letters = view.paths().fold(0, |set, path| set | path::letter_set(path));
        let routes = rules.route_letters.iter().zip(rules.config.routes.iter().enumerate());
        for (_, (index, route)) in routes.filter(|(needed, _)| *needed & !letters == 0) {
            if route.action == Action::Callback && found.callback.is_none() {
                found.callback = route.matchers.iter().any(|matcher| matcher.grants(view)).then_some(index);
                found.body_may_grant |=
                    route.matchers.iter().any(|matcher| matcher.reads_params() && matcher.may_grant(view));
            }
            if route.action == Action::Cache && found.cache.is_none() && view.head.is_get_or_head() {
                found.cache = route.matchers.iter().any(|matcher| matcher.is_exactly(view)).then_some(index);
            }
            for matcher in
                route.matchers.iter().filter(|matcher| is_guarding && route.is_guard() && matcher.may_guard(view))
            {
                found.body_may_add_guards |= matcher.reads_params();
                if matcher.may_meet_conditions(view)? {
                    found.guards.push(index);
                    break;
                }
            }
        }
        // A link that adds to the cart needs its visitor's cookies after the sale too.
        let would_guard = |route: &Route| {
            let mut matchers = route.matchers.iter().filter(|matcher| route.is_guard() && matcher.may_guard(view));
            matchers.any(|matcher| matcher.may_meet_conditions(view) != Ok(false))
        };
        found.cache.take_if(|_| !is_guarding && rules.config.routes.iter().any(would_guard));
        Ok(found)
    }

    pub fn guard(&self) -> Option<usize> {
        self.guards.first().copied()
    }

    /// A request that any route guards is never served from the cache.
    pub fn cache(&self) -> Option<usize> {
        self.cache.filter(|_| self.guards.is_empty())
    }

    /// A guard beats a callback, unless all that it guards against is a change to the cart of someone who has none.
    pub fn callback(&self, rules: &Rules, view: &View) -> Option<usize> {
        let buyer = &rules.config.buyer;
        let is_absent = |from: &Expr| from.read_all(view).is_ok_and(|found| found.0.is_empty());
        let is_nobodys_edit = || {
            !view.head.headers.contains_key(header::COOKIE)
                && !view.head.headers.contains_key(header::AUTHORIZATION)
                && buyer.credentials().chain(&buyer.holder).all(is_absent)
                && matches!(self.intent(rules, view, clock::now(), &mut None), Ok(Intent::Edit))
        };
        self.callback.filter(|_| self.guards.is_empty() || is_nobodys_edit())
    }

    /// Before the body is read. Payment notices are small.
    pub fn may_be_callback(&self, head: &Head, body: &Inflow) -> bool {
        self.callback.is_some() || self.body_may_grant && !body.can_stream() && !head.is_preflight()
    }

    pub fn may_order(&self, rules: &Rules) -> bool {
        self.guards.iter().any(|&index| matches!(rules.config.routes[index].action, Action::Buy | Action::Checkout))
    }

    /// Whether the routes must be found again once the body is read.
    pub fn may_depend_on(&self, body: &Inflow) -> bool {
        self.body_may_add_guards || self.body_may_grant && !body.can_stream()
    }

    /// How much of the body to read before deciding, if any. A big upload to a URL that could also buy must pass.
    pub fn body_limit(&self, rules: &Rules, head_only: &View, body: &Inflow) -> Option<u64> {
        if matches!(body, Inflow::Whole(_)) || self.guards.is_empty() && !self.may_depend_on(body) {
            return None;
        }
        let limits = &rules.config.limits;
        let is_within = |limit| body.length().is_some_and(|length| length <= limit);
        let is_sale_request = || matches!(self.intent(rules, head_only, clock::now(), &mut None), Ok(Intent::Order(_)));
        if rules.config.shadow {
            return (is_within(limits.max_upload) || body.length().is_none()).then_some(limits.max_upload);
        }
        Some(if is_within(limits.max_body) || is_sale_request() { limits.max_body } else { limits.max_upload })
    }

    /// A large body that is no form matters only if it is JSON under another name, which its first byte tells.
    pub fn cares_only_for_json(&self, head: &Head, body: &Inflow) -> bool {
        self.guards.is_empty() && body.can_stream() && BodyKind::of(head) == Ok(BodyKind::Other)
    }

    /// `matched` is left at the route whose refusals apply.
    pub fn intent<'r>(
        &self,
        rules: &'r Rules,
        view: &View,
        now: Millis,
        matched: &mut Option<usize>,
    ) -> Result<Intent<'r>, Refusal> {
        let routes = || self.guards.iter().map(|&index| (index, &rules.config.routes[index]));
        let Some((first, Route { action, .. })) = routes().next() else { return Ok(Intent::Ordinary) };
        *matched = Some(first);
        if let Some((deny, _)) = routes().find(|(_, route)| route.action == Action::Deny) {
            *matched = Some(deny);
            return Err(Code::Denied.into());
        }
        if routes().any(|(index, route)| route.action != *action || *action == Action::Checkout && index != first) {
            return Err(ADDS_AND_ORDERS.into());
        }
        if *action == Action::Checkout {
            return Ok(Intent::Checkout(first));
        }

        let (mut order, mut names_an_item): (Option<Order>, _) = (None, false);
        let mut also_edits = routes().any(|(_, route)| route.order.spellings.is_empty());
        for (index, route) in routes() {
            let ignored = parts_that_add_nothing(rules, route, view)?;
            also_edits |= !ignored.is_empty();
            let Some(mut lines) = route.order.read(view, &ignored, &rules.catalog)? else { continue };
            names_an_item = true;
            lines.retain(|line| !line.item.is_ordinary_again(now));
            match &order {
                _ if lines.is_empty() => {}
                Some(first) if first.lines != lines => {
                    return Err(Unreadable("The request is two purchases at once.").into());
                }
                Some(_) => {}
                None => (*matched, order) = (Some(index), Some(Order { route: index, lines, also_edits })),
            }
        }
        match order {
            Some(order) => Ok(Intent::Order(order)),
            None if *action == Action::Cart => Ok(Intent::Edit),
            None if names_an_item => Ok(Intent::Ordinary),
            // The script might fall back on an item of its own choosing.
            None => Err(NO_ITEM.into()),
        }
    }
}

impl Listing {
    pub(super) fn is_ordinary_again(&self, now: Millis) -> bool {
        self.sale.ordinary_after_close && self.sale.schedule.phase(now) == Phase::Closed
    }
}
