//! A request that carries others as its parts.

use http::{HeaderMap, Method};

use super::Rules;
use super::routing::ADDS_AND_ORDERS;
use crate::config::{Action, Route};
use crate::php::{Head, Target, Unreadable, Value, View, path};
use crate::sale::RouteMatcher;

const MAX_PART_PATH: usize = 4096;

/// A batch may change the cart, but an order inside one would follow changes that the gate cannot see.
pub fn parts_that_add_nothing<'a>(rules: &Rules, batch: &Route, view: &View<'a>) -> Result<Vec<Value<'a>>, Unreadable> {
    let mut idle = Vec::new();
    let Some(parts) = &batch.parts else { return Ok(idle) };
    let adds = rules.config.routes.iter().filter(|route| !route.order.spellings.is_empty());
    let forbidden =
        rules.config.routes.iter().filter(|route| {
            matches!(route.action, Action::Buy | Action::Checkout | Action::Deny) || route.parts.is_some()
        });
    for part in parts.read_all(view)?.0 {
        if part.text.len() > MAX_PART_PATH {
            return Err(Unreadable("A part of the batch has too long a path."));
        }
        let target = part.text.split(|&byte| byte == b'#').next().unwrap_or_default();
        let head = Head::new(Method::POST, Target::split(target.to_vec().into()), HeaderMap::new(), view.head.client);
        let normal = path::normalise(head.target.path())?;
        let inner = rules.view(&head, &normal, &[])?;
        let may_match = |matcher: &RouteMatcher| {
            // Where there is a path it alone decides, since the part's body could meet any condition.
            let is_named = inner.paths().chain([head.target.path()]).any(|path| matcher.covers(path));
            is_named || matcher.paths.is_empty() && matcher.may_meet_conditions(&inner) != Ok(false)
        };
        if forbidden.clone().flat_map(|route| &route.matchers).any(may_match) {
            return Err(ADDS_AND_ORDERS);
        }
        if !adds.clone().flat_map(|route| &route.matchers).any(may_match) {
            idle.push(part);
        }
    }
    Ok(idle)
}
