//! Finds the routes that a request may be for, and reads its order through them.

use smallvec::SmallVec;

use super::{Listing, Rules};
use crate::clock;
use crate::config::Action;
use crate::php::{BodyKind, Unreadable, View};
use crate::sale::{Lines, Millis, Phase};
use crate::upstream::Inflow;

pub const NO_ITEM: Unreadable = Unreadable("The request names no item.");

/// What the head alone tells.
pub struct Routes {
    /// Routes that guard the request, or may once its body is known.
    guards: SmallVec<[usize; 4]>,
    /// The first that does so whatever the body holds.
    pub certain_guard: Option<usize>,
    pub callback: Option<usize>,
}

/// The sale items that a request asks for.
pub struct Order<'r> {
    pub route: usize,
    pub lines: Lines<'r, Listing>,
}

impl Routes {
    pub fn find(rules: &Rules, view: &View) -> Self {
        let mut found = Self { guards: SmallVec::new(), certain_guard: None, callback: None };
        for (index, route) in rules.config.routes.iter().enumerate() {
            if !route.is_guard() {
                found.callback = found.callback.or_else(|| route.matcher.grants(view).then_some(index));
            } else if !rules.catalog.is_empty() && route.matcher.may_guard(view) {
                found.guards.push(index);
                if found.certain_guard.is_none() && route.matcher.guards(view) != Ok(false) {
                    found.certain_guard = Some(index);
                }
            }
        }
        found
    }

    /// How much of the body to read before deciding, if any. A big upload to a URL that could also buy must pass.
    pub fn body_limit(&self, rules: &Rules, head_only: &View, body: &Inflow) -> Option<u64> {
        if self.guards.is_empty() || matches!(body, Inflow::Whole(_)) {
            return None;
        }
        let limits = &rules.config.limits;
        if rules.config.shadow {
            return body.length().is_none_or(|length| length <= limits.max_upload).then_some(limits.max_upload);
        }
        let is_small = body.length().is_some_and(|length| length <= limits.max_body);
        let is_sale_request = || matches!(self.read_order(rules, head_only, clock::now(), &mut None), Ok(Some(_)));
        match (BodyKind::of(head_only.head), self.certain_guard) {
            (Ok(BodyKind::Other), None) if body.can_stream() => None,
            _ if is_small || is_sale_request() => Some(limits.max_body),
            _ => Some(limits.max_upload),
        }
    }

    /// `None` is ordinary trade. `matched` is left at the guard that the request is for, if there is one.
    pub fn read_order<'r>(
        &self,
        rules: &'r Rules,
        view: &View,
        now: Millis,
        matched: &mut Option<usize>,
    ) -> Result<Option<Order<'r>>, Unreadable> {
        let mut order: Option<Order> = None;
        let mut names_an_item = false;
        for &index in &self.guards {
            let route = &rules.config.routes[index];
            let Action::Buy { order: reader, .. } = &route.action else { continue };
            if !route.matcher.guards(view)? {
                continue;
            }
            matched.get_or_insert(index);
            let Some(mut lines) = reader.read(view, &rules.catalog)? else { continue };
            names_an_item = true;
            lines.retain(|line| !is_ordinary_again(line.item, now));
            match &order {
                _ if lines.is_empty() => {}
                Some(first) if first.lines != lines => return Err(Unreadable("The request is two purchases at once.")),
                Some(_) => {}
                None => {
                    *matched = Some(index);
                    order = Some(Order { route: index, lines });
                }
            }
        }
        // The script might fall back on an item of its own choosing.
        if matched.is_some() && !names_an_item {
            return Err(NO_ITEM);
        }
        Ok(order)
    }
}

fn is_ordinary_again(listing: &Listing, now: Millis) -> bool {
    listing.sale.ordinary_after_close && listing.sale.schedule.phase(now) == Phase::Closed
}
