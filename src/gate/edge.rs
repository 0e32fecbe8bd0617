//! Tells Nginx's edge file which refusals it may repeat by itself, and for how long. `lua/edge.lua` is the other half.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};

use super::routing::{Intent, Order, Routes};
use super::senders::Sender;
use super::{Gate, Listing, Refusal, Rules, Visit};
use crate::clock;
use crate::config::{Action, Code, Route};
use crate::php::{Expr, Head, path};
use crate::sale::{Millis, millis};
use crate::upstream::{Body, Inflow};

/// In a request it says that the edge file is listening. In a reply it is `MILLISECONDS BODY_LENGTH ANSWER`, and
/// then ` SENDER SENDERS` while some senders must still be handed over.
pub const EDGE: HeaderName = HeaderName::from_static("stockgate-edge");

/// The longest that a returned unit or an operator's change stays hidden.
const LONGEST_HOLD: Millis = 250;
/// Nginx's clock and the gate's both drop fractions of a millisecond.
const ROUNDING: Millis = 2;
/// A winner's answer is kept from a moment after the ledger counts the sale.
const SETTLING: Millis = 1000;
const MAX_REQUEST_BODY: usize = 1024;
/// With the other headers, it must fit Nginx's smallest default buffer.
const MAX_NOTE: usize = 2750;

impl Gate {
    /// As `refuse`, for a request that came through the edge file.
    #[inline(never)]
    pub(super) fn refuse_at_edge(&self, rules: &Rules, refusal: Refusal, visit: Box<Visit>) -> Response<Body> {
        let note = self.note_for_edge(rules, refusal, &visit);
        let mut response = self.refuse(rules, refusal, visit.route, visit.head);
        response.headers_mut().extend(note.map(|note| (EDGE, note)));
        response
    }

    fn note_for_edge(&self, rules: &Rules, refusal: Refusal, visit: &Visit) -> Option<HeaderValue> {
        let Inflow::Whole(body) = &visit.body else { return None };
        let is_plain = matches!(visit.head.method, Method::GET | Method::POST) && body.len() <= MAX_REQUEST_BODY;
        if !is_plain || !matches!(refusal.code, Code::NotOpen | Code::SoldOut) {
            return None;
        }
        // A cookie can make a route match, so it is decided again for a sender who has none.
        let (head, now, mut route) = (anonymous(&visit.head), clock::now(), None);
        let path = path::normalise(head.target.path()).ok()?;
        let view = rules.view(&head, &path, body).ok()?;
        let Intent::Order(order) = Routes::find(rules, &view).ok()?.intent(rules, &view, now, &mut route).ok()? else {
            return None;
        };
        let is_for_everyone = route == visit.route
            && ignores_the_sender(&rules.config.routes[order.route])
            && self.check_items(&order, now, |_| false) == Err(refusal)
            && order.lines.iter().all(|line| line.item.line.shelf.supply().forwarded == 0);
        let hold = Some(hold(&order, now)).filter(|hold| is_for_everyone && *hold > 0)?;
        let answer = rules.answers(route).as_text(refusal.code, &visit.head.headers);
        let mut note = format!("{hold} {} {}", body.len(), BASE64_STANDARD.encode(answer));
        if order.lines.iter().any(|line| may_be_repeated(rules, line.item, now)) {
            note += &self.exceptions(rules, &visit.head)?;
        }
        Some(note).filter(|note| note.len() <= MAX_NOTE)?.try_into().ok()
    }

    /// Those who may get an earlier answer in place of the refusal. This sender's hash lets the edge check its own.
    fn exceptions(&self, rules: &Rules, head: &Head) -> Option<String> {
        let (senders, sender) = (self.repeats.senders(), Sender::of(head));
        // With a shared ledger, a winner's answer may be kept at another gate.
        let knows_all = rules.config.redis.is_none();
        // The edge hands over anyone who is listed, so a note for each of them would be wasted.
        (knows_all && !senders.may_hold(sender))
            .then(|| format!(" {} {}", sender.0, BASE64_STANDARD.encode(senders.as_bits())))
    }
}

/// Only what the edge tells requests apart by.
fn anonymous(head: &Head) -> Head {
    let is_kept = |name: &HeaderName| name == header::HOST || name == header::CONTENT_TYPE;
    let kept = head.headers.iter().filter(|(name, _)| is_kept(name));
    let headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    Head { method: head.method.clone(), target: head.target.clone(), headers, cgi: head.cgi.clone(), ..*head }
}

/// A cart route does not: its sender may hold a unit already.
fn ignores_the_sender(route: &Route) -> bool {
    let conditions = route.matchers.iter().flat_map(|matcher| matcher.conditions.iter().chain(&matcher.unless));
    let mut expressions = conditions.map(|condition| &condition.param).chain(route.order.expressions());
    route.action == Action::Buy && !expressions.any(Expr::reads_headers)
}

/// Goes by the ledger, since the winner's answer may be kept at another gate.
fn may_be_repeated(rules: &Rules, listing: &Listing, now: Millis) -> bool {
    now < listing.line.shelf.last_taken() + millis(rules.config.limits.repeat_window) + SETTLING
}

fn hold(order: &Order, now: Millis) -> Millis {
    let sales = order.lines.iter().map(|line| &line.item.sale);
    let changes = sales.flat_map(|sale| [sale.schedule.opens, sale.schedule.closes, sale.next_wave(now - SETTLING)]);
    // A wave takes a moment to reach the shelf, so one that has just come counts too.
    let waits = changes.flatten().filter(|at| *at > now - SETTLING).map(|at| at - now - ROUNDING);
    waits.fold(LONGEST_HOLD, Millis::min)
}
