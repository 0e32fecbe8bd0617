//! Carts: the holds on what is in them, and the look inside before a checkout.

use std::sync::Arc;

use compact_str::CompactString;
use http::{HeaderMap, HeaderValue, Method, Response, header};
use http_body_util::{Either, Full};

use super::asking::cart_questions;
use super::checks::check_client;
use super::purchase::{Purchase, Wanted};
use super::routing::Order;
use super::turns::{Purpose, Turn};
use super::{Gate, Listing, Refusal, Rules, Served, Visit};
use crate::config::Code;
use crate::php::{self, Expr, Head, Target, Unreadable, View, path};
use crate::sale::party::{email_pseudonym, is_lasting};
use crate::sale::{Book, ItemKey, Lines, Millis, Party, Phase, Reservation, millis, rules};
use crate::upstream::Class;
use crate::{buyer, clock, lane};

impl Gate {
    /// Whether the session has a hold on the item. It costs no look-up of the buyer.
    pub(super) fn may_hold(&self, session: &Party, listing: &Listing) -> bool {
        let holds = |holder: &CompactString| {
            self.ledger.read(|book| book.holds_of(holder).any(|(_, held)| held.item == listing.line.item))
        };
        session.holders.iter().filter(|holder| self.ledger.may_have_holds(holder)).any(holds)
    }

    pub(super) fn wanted(&self, order: &Order, party: &Party, uses_holds: bool) -> Vec<Wanted> {
        let held = |item| if uses_holds { self.ledger.read(|book| party.units_held(book, item)) } else { 0 };
        let lines = order.lines.iter();
        let mut wanted: Vec<_> = lines
            .map(|line| Wanted { listing: line.item.clone(), units: line.units, held: held(&line.item.line.item) })
            .collect();
        // So that two buyers never wait on each other.
        wanted.sort_by(|a, b| a.listing.line.item.cmp(&b.listing.line.item));
        wanted
    }

    /// A change to a cart that names no sale item, though it may remove one.
    pub(super) async fn edit_cart(self: &Arc<Self>, rules: &Arc<Rules>, party: Party, visit: Box<Visit>) -> Served {
        let turn = match self.take_turn(rules, &party, Purpose::Edit).await {
            Err(_) if rules.config.shadow => return self.forward_ordinary(rules, Class::Browse, visit, None).await,
            turn => Arc::new(turn?),
        };
        self.repeats.forget(&party);
        let Some(questions) = self.recount_questions(rules, &party, &[], &visit.head, visit.body.bytes()) else {
            return self.forward_ordinary(rules, Class::Browse, visit, Some((party, turn))).await;
        };
        // In a task of its own, so that a visitor who moves on at once still gives the units back.
        let (gate, rules) = (self.clone(), rules.clone());
        let edit_and_recount = async move {
            let (outcome, reply) =
                gate.forward_ordinary(&rules, Class::Browse, visit, Some((party.clone(), turn.clone()))).await?;
            // The reply waits for the look. Beside the visitor's next request, it could overwrite their session.
            let (parts, body) = reply.into_parts();
            let body =
                gate.reply_spool.whole(body, rules.config.limits.max_upload, rules.config.upstream.timeout).await;
            let body = body.map_err(|_| Code::OutcomeUnknown)?;
            gate.recount(&rules, &party, questions).await;
            Ok((outcome, Response::from_parts(parts, Either::Left(Full::new(body)))))
        };
        lane::spawn(self.tasks.track_future(edit_and_recount)).await.unwrap_or(Err(Code::OutcomeUnknown.into()))
    }

    /// How to read the cart afterwards, if the request might take a held item out.
    pub(super) fn recount_questions(
        &self,
        rules: &Rules,
        party: &Party,
        added: &[Wanted],
        head: &Head,
        body: &[u8],
    ) -> Option<Vec<Head>> {
        let is_added = |item: &ItemKey| added.iter().any(|line| line.listing.line.item == *item);
        let holds_others = |book: &Book| party.holds(book).iter().any(|(_, held)| !is_added(&held.item));
        let lookup = rules.config.cart.as_ref().filter(|_| self.ledger.read(holds_others))?;
        let path = path::normalise(head.target.path()).ok()?;
        cart_questions(rules, lookup, &rules.view(head, &path, body).ok()?).ok()
    }

    pub(super) async fn recount(&self, rules: &Rules, party: &Party, questions: Vec<Head>) {
        if let Some(lookup) = &rules.config.cart
            && let Some((_turn, items)) = self.take_turn_to_recount(rules, party).await
            && let Ok(lines) = self.read_cart(rules, lookup, questions, None, Class::Winner).await
        {
            self.trim_holds(party, &lines, |item| items.contains(item)).await;
        }
    }

    /// Learns what a checkout would order, and puts that through the checks that a purchase gets at the door.
    pub(super) async fn look_into_cart(
        &self,
        rules: &Rules,
        purchase: &mut Purchase,
        head: &Head,
        body: &[u8],
        turn: &Turn,
    ) -> Result<(), Refusal> {
        let route = &rules.config.routes[purchase.route];
        let lookup = route.cart.as_ref().or(rules.config.cart.as_ref()).ok_or(Code::BadRequest)?;
        let path = path::normalise(head.target.path())?;
        let view = rules.view(head, &path, body)?;
        let texts = |values: php::Values| values.0.into_iter().map(|value| value.text.into_owned()).collect::<Vec<_>>();
        let rows = route.rows.as_ref().map(|rows| read_rows(rows, &view).map(texts)).transpose()?;
        let emails = route.email.as_ref().and_then(|email| email.read(&view).ok()).map(texts).unwrap_or_default();
        purchase.email = emails.first().and_then(|email| email_pseudonym(email));

        let has_holds = self.ledger.read(|book| !purchase.party.holds(book).is_empty());
        let class = if has_holds { Class::Winner } else { Class::Browse };
        let mut lines =
            self.read_cart(rules, lookup, cart_questions(rules, lookup, &view)?, rows.as_deref(), class).await?;
        if has_holds && rows.is_none() {
            self.trim_holds(&purchase.party, &lines, |_| true).await;
        }
        let now = clock::now();
        lines.retain(|line| !line.item.is_ordinary_again(now));
        if lines.is_empty() {
            return Ok(());
        }
        if self.ledger.is_shared() && !turn.is_leased() {
            return Err(Code::StoreUnavailable.into());
        }

        check_client(rules, head)?;
        self.check_retry(rules, &purchase.party, &lines, now)?;
        let order = Order { route: purchase.route, lines, also_edits: false };
        purchase.wanted = self.wanted(&order, &purchase.party, true);
        let line_for =
            |listing: &Listing| purchase.wanted.iter().find(|line| line.listing.line.item == listing.line.item);
        // The line itself refuses what a partial hold leaves over, but it knows nothing of the closing time.
        let may_go_on =
            |line: &Wanted| line.more() == 0 || line.held > 0 && line.listing.sale.schedule.phase(now) == Phase::Open;
        self.check_items(&order, now, |listing| line_for(listing).is_some_and(may_go_on))?;
        if purchase.wanted.iter().any(|line| line.more() > 0) {
            self.limit_address(rules, head, false)?;
        }
        self.check_buyer(rules, purchase, false)
    }

    /// Each retry of a failed checkout restarts the wait for its order, so endless ones would keep the units for good.
    fn check_retry(
        &self,
        rules: &Rules,
        party: &Party,
        lines: &Lines<'_, Listing>,
        now: Millis,
    ) -> Result<(), Refusal> {
        let is_spent = |held: &Reservation| {
            let line = lines.iter().find(|line| line.item.line.item == held.item);
            line.is_some_and(|line| held.is_out_of_retries(millis(line.item.sale.hold), now))
        };
        // Without records nothing would ever free the units, and a retry is the best that can become of them.
        let has_records = rules.config.records.source().is_some();
        match has_records && self.ledger.read(|book| party.holds(book).iter().any(|(_, held)| is_spent(held))) {
            true => Err(Refusal::out_of_retries()),
            false => Ok(()),
        }
    }

    /// If the ledger is away, the holds lapse in their own time.
    async fn trim_holds(&self, party: &Party, lines: &Lines<'_, Listing>, is_current: impl Fn(&ItemKey) -> bool) {
        let in_cart: Vec<(ItemKey, u32)> = lines.iter().map(|line| (line.item.line.item.clone(), line.units)).collect();
        let trim = |book: &Book, now| rules::trim_holds(book, party, &in_cart, &is_current, now);
        let _ = self.ledger.change(trim, "it left the cart").await;
    }

    /// Keeps the holds with a visitor whose session the shop has just replaced.
    pub(super) async fn follow_holder(&self, rules: &Rules, party: &Party, reply: &HeaderMap) {
        if reply.contains_key(header::SET_COOKIE)
            && self.ledger.read(|book| !party.holds(book).is_empty())
            && let Some(holder) = new_holder(rules, party, reply)
        {
            let _ = self.ledger.update(|book, now| rules::hand_over(book, party, &holder, now)).await;
        }
    }
}

/// A script that finds no rows, or others, may order what the gate left out.
fn read_rows<'a>(rows: &Expr, view: &View<'a>) -> Result<php::Values<'a>, Unreadable> {
    let found = rows.read_surely(view)?;
    if rows.read_shadowing_cookies(view)?.0.iter().any(|cookie| !found.0.contains(cookie)) {
        return Err(Unreadable("A cookie names other rows than the request does."));
    }
    Ok(found)
}

/// The session that a reply begins, read as if the visitor had sent it straight back.
pub(super) fn new_holder(rules: &Rules, party: &Party, reply: &HeaderMap) -> Option<CompactString> {
    if party.holders.first().is_some_and(|holder| is_lasting(holder)) {
        return None;
    }
    // Of several for one name a browser keeps the last, and PHP reads the first.
    let set = reply.get_all(header::SET_COOKIE).iter().rev().filter_map(|line| php::cookies(line.as_bytes()).next());
    let kept: Vec<_> =
        set.filter(|(_, value)| *value != b"deleted").map(|(name, value)| [name, b"=", value].concat()).collect();
    let mut headers = reply.clone();
    headers.insert(header::COOKIE, HeaderValue::from_bytes(&kept.join(&b"; "[..])).ok()?);
    let head = Head::new(Method::GET, Target::split("/".into()), headers, [0, 0, 0, 0].into());
    let shown = buyer::holders(&rules.config.buyer, &View::new(&head, b"/", &[])).ok()?;
    shown.into_iter().next().filter(|holder| !party.holders.contains(holder))
}
