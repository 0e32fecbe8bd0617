//! Requests that are no part of a sale, which reach the shop as they came.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Response, header};
use http_body_util::Either;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::routing::{Intent, NO_ITEM, Routes};
use super::turns::{Purpose, Turn};
use super::{Gate, Refusal, Rules, Served, Visit};
use crate::config::Code;
use crate::php::{Head, Unreadable, View, path};
use crate::sale::Party;
use crate::telemetry::{RequestOutcome, Sampler};
use crate::upstream::{Body, Class, Failure, Inflow, Outgoing, Upstream, discard, lend};
use crate::{buyer, clock, lane};

/// A streamed upload adds a second to the timeout for each of these.
const UPLOAD_BYTES_A_SECOND: u64 = 64 * 1024;
/// More than any page prints. An abandoned reply that goes on beyond this is a download.
const LONGEST_PAGE: usize = 16 << 20;

impl Gate {
    pub(super) async fn pass(self: &Arc<Self>, rules: &Arc<Rules>, class: Class, mut visit: Box<Visit>) -> Served {
        if !visit.body.can_stream() {
            let limits = &rules.config.limits;
            visit.body.gather(&self.spool, limits.max_upload, limits.client_timeout).await?;
        }
        let visitor = match class {
            Class::Browse => self.browsing_turn(rules, &visit.head, visit.body.bytes()).await?,
            _ => None,
        };
        self.forward_ordinary(rules, class, visit, visitor).await
    }

    /// Any page may change a cart, so each waits for its visitor's checkout.
    pub(super) async fn browsing_turn(
        &self,
        rules: &Arc<Rules>,
        head: &Head,
        body: &[u8],
    ) -> Result<Option<(Party, Arc<Turn>)>, Refusal> {
        if !rules.has_carts {
            return Ok(None);
        }
        let take = async {
            let path = path::normalise(head.target.path())?;
            let party =
                Party { buyer: None, holders: buyer::holders(&rules.config.buyer, &rules.view(head, &path, body)?)? };
            let turn = self.take_turn(rules, &party, Purpose::Browse).await?;
            Ok((party, Arc::new(turn)))
        };
        if rules.config.shadow { Ok(take.await.ok()) } else { take.await.map(Some) }
    }

    pub(super) async fn forward_ordinary(
        self: &Arc<Self>,
        rules: &Rules,
        class: Class,
        visit: Box<Visit>,
        visitor: Option<(Party, Arc<Turn>)>,
    ) -> Served {
        let upstream = rules.upstream(visit.route.filter(|_| class == Class::Callback)).clone();
        let (limits, settings) = (&rules.config.limits, &rules.config.upstream);
        let upload_time = Duration::from_secs((visit.body.length().unwrap_or(0) / UPLOAD_BYTES_A_SECOND).min(86_400));
        let (patience, key) =
            (settings.timeout + upload_time, ring_key(rules, &upstream, &visit.head, visit.body.bytes()));
        let request = upstream.prepare(visit.head, visit.body.with_patience(limits.client_timeout))?;
        if let Some(redirect) = request.redirect_to_folder().filter(|_| class == Class::Browse) {
            return Ok((RequestOutcome::Ordinary, redirect));
        }
        let ((sender, reply), (party, turn)) = (oneshot::channel(), visitor.unzip());
        let errand = Errand { gate: self.clone(), upstream, class, key, patience, turn };
        lane::spawn(errand.run(request, sender));
        let reply = reply.await.unwrap_or(Err(Code::OutcomeUnknown))?;
        if let Some(party) = party {
            let (parts, body) = reply.into_parts();
            Box::pin(self.follow_holder(rules, &party, &parts.headers)).await;
            return Ok((RequestOutcome::Ordinary, Response::from_parts(parts, body)));
        }
        Ok((if class == Class::Callback { RequestOutcome::Callback } else { RequestOutcome::Ordinary }, reply))
    }

    /// Many scripts ignore the method, so a preflight goes on without anything that a purchase needs.
    pub(super) async fn pass_preflight(self: &Arc<Self>, rules: &Arc<Rules>, mut visit: Box<Visit>) -> Served {
        let head = &mut visit.head;
        head.rewrite(head.method.clone(), head.target.with_query(None));
        let (config, dialect) = (&rules.config, &rules.config.dialect);
        let read = config.expressions().chain(&dialect.method_from).chain(&dialect.path_from);
        for name in
            read.filter_map(|expr| expr.header_name()).chain([header::COOKIE.as_str(), header::AUTHORIZATION.as_str()])
        {
            head.headers.remove(name);
        }
        visit.body = Inflow::empty();
        if could_buy(rules, head)? {
            return Err(Unreadable("This path alone is a purchase, so a preflight cannot go to it.").into());
        }
        self.pass(rules, Class::Browse, visit).await
    }
}

/// Hanging up stops no script, so the slot and the turn must outlive the visitor.
struct Errand {
    gate: Arc<Gate>,
    upstream: Arc<Upstream>,
    class: Class,
    key: Option<Vec<u8>>,
    patience: Duration,
    turn: Option<Arc<Turn>>,
}

impl Errand {
    async fn run(self, request: Outgoing, mut visitor: oneshot::Sender<Result<Response<Body>, Code>>) {
        let (upstream, settings) = (&self.upstream, &self.upstream.settings);
        let connection = tokio::select! {
            biased;
            () = visitor.closed() => return,
            connection = upstream.connect(self.class, self.key.as_deref(), Instant::now() + settings.queue_wait) => connection,
        };
        let connection = match connection {
            Ok(connection) => connection,
            Err(code) => return drop(visitor.send(Err(code))),
        };
        let (started, mut exchange) = (Instant::now(), pin!(upstream.send(connection, request)));
        let in_time = timeout_at(started + self.patience, &mut exchange).await;
        self.gate.telemetry.time_shop(self.class as usize, started.elapsed());
        let is_late = in_time.is_err();
        let reply = in_time.unwrap_or_else(|late| Err(Failure::AfterSending(late.into())));
        let refusal = match reply.inspect_err(log_failure) {
            Ok(reply) => return self.see_through(reply, |reply| drop(visitor.send(Ok(reply)))).await,
            Err(Failure::NotSent(_)) => Code::ShopUnreachable,
            Err(Failure::AfterSending(_)) => Code::OutcomeUnknown,
        };
        let _ = visitor.send(Err(refusal));
        if is_late && let Ok(Ok(reply)) = timeout(settings.linger, exchange).await {
            self.see_through(reply, drop).await;
        }
    }

    /// A script that is still writing has yet to save its cart. So the turn lasts until it ends, read or not.
    async fn see_through(&self, reply: Response<Body>, deliver: impl FnOnce(Response<Body>)) {
        let (parts, body) = reply.into_parts();
        match body {
            Either::Right(frames)
                if self.turn.as_deref().is_some_and(Turn::is_anyones) && !is_endless(&parts.headers) =>
            {
                let (lent, rest) = lend(frames);
                deliver(Response::from_parts(parts, Either::Right(lent)));
                if let Ok(rest) = rest.await {
                    let _ = timeout(self.upstream.settings.linger, discard(rest, LONGEST_PAGE)).await;
                }
            }
            body => deliver(Response::from_parts(parts, body)),
        }
    }
}

/// A checkout that waited for an event stream would never have its turn.
fn is_endless(reply: &HeaderMap) -> bool {
    reply.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

fn could_buy(rules: &Rules, head: &Head) -> Result<bool, Unreadable> {
    let path = path::normalise(head.target.path())?;
    let view = rules.view(head, &path, &[])?;
    Ok(match Routes::find(rules, &view)?.intent(rules, &view, clock::now(), &mut None) {
        Ok(Intent::Order(_)) => true,
        // With no credentials there is no cart, unless the path itself holds some.
        Ok(_) => !buyer::holders(&rules.config.buyer, &view)?.is_empty(),
        Err(refusal) => refusal != NO_ITEM.into(),
    })
}

/// What the visitor is known by, as sent, which picks the server for all of their requests.
pub(super) fn ring_key(rules: &Rules, upstream: &Upstream, head: &Head, body: &[u8]) -> Option<Vec<u8>> {
    if !upstream.has_choice() {
        return None;
    }
    let (path, buyer) = (path::normalise(head.target.path()).ok()?, &rules.config.buyer);
    let view = View::new(head, &path, body);
    buyer.credentials().chain(&buyer.holder).find_map(|from| Some(from.read(&view).ok()?.0.first()?.text.to_vec()))
}

pub(super) fn log_failure(failure: &Failure) {
    static LOG: Sampler = Sampler::every_seconds(1);
    let (Failure::NotSent(error) | Failure::AfterSending(error)) = failure;
    if LOG.is_due(clock::now()) {
        tracing::warn!(%error, "the shop did not answer a request");
    }
}
