//! Requests that are no part of a sale, which reach the shop as they came.

use std::sync::Arc;
use std::time::Duration;

use http::header;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::routing::Routes;
use super::{Gate, Rules, Served, Visit};
use crate::clock;
use crate::config::Code;
use crate::php::{Unreadable, View, path};
use crate::telemetry::{RequestOutcome, Sampler};
use crate::upstream::{Class, Failure, Inflow, Upstream};

/// A streamed upload adds a second to the timeout for each of these.
const UPLOAD_BYTES_A_SECOND: u64 = 64 * 1024;

impl Gate {
    pub(super) async fn pass(&self, rules: &Arc<Rules>, class: Class, mut visit: Visit) -> Served {
        let upstream = rules.upstream(visit.route.filter(|_| class == Class::Callback)).clone();
        let (limits, settings) = (&rules.config.limits, &rules.config.upstream);
        if !visit.body.can_stream() {
            visit.body.gather(&self.spool, limits.max_upload, limits.client_timeout).await?;
        }
        let upload_time = Duration::from_secs((visit.body.length().unwrap_or(0) / UPLOAD_BYTES_A_SECOND).min(86_400));
        let (patience, key) = (settings.timeout + upload_time, ring_key(rules, &upstream, &visit));
        let request = upstream.prepare(visit.head, visit.body.with_patience(limits.client_timeout))?;
        let connection = upstream.connect(class, key.as_deref(), Instant::now() + settings.queue_wait).await?;

        // Hanging up stops no script, so the slot must outlive the visitor.
        let (sender, reply) = oneshot::channel();
        let (started, longest) = (Instant::now(), patience + settings.linger);
        tokio::spawn(async move {
            if let Ok(reply) = timeout(longest, upstream.send(connection, request)).await {
                let _ = sender.send(reply);
            }
        });
        let reply = timeout(patience, reply).await.ok().and_then(Result::ok);
        self.telemetry.time_shop(class as usize, started.elapsed());
        let reply = reply.unwrap_or_else(|| Err(Failure::AfterSending(std::io::ErrorKind::TimedOut.into())));
        let outcome = if class == Class::Callback { RequestOutcome::Callback } else { RequestOutcome::Ordinary };
        Ok((outcome, reply.map_err(failure_code)?))
    }

    /// Many scripts ignore the method, so a preflight goes on without anything that a purchase needs.
    pub(super) async fn pass_preflight(&self, rules: &Arc<Rules>, mut visit: Visit) -> Served {
        let head = &mut visit.head;
        head.target = head.target.with_query(None);
        let read = rules.config.expressions().filter_map(|expr| expr.header_name());
        for name in
            read.chain([header::COOKIE.as_str(), header::AUTHORIZATION.as_str(), header::CONTENT_LENGTH.as_str()])
        {
            head.headers.remove(name);
        }
        visit.body = Inflow::empty();
        let path = path::normalise(head.target.path())?;
        let view = View::new(head, &path, &[]);
        let order = Routes::find(rules, &view).read_order(rules, &view, clock::now(), &mut None);
        if !matches!(order, Ok(None) | Err(super::routing::NO_ITEM)) {
            return Err(Unreadable("This path alone is a purchase, so a preflight cannot go to it.").into());
        }
        drop(order);
        self.pass(rules, Class::Browse, visit).await
    }
}

/// The buyer's id as sent, which picks the server for all of a visitor's requests.
pub(super) fn ring_key(rules: &Rules, upstream: &Upstream, visit: &Visit) -> Option<Vec<u8>> {
    if !upstream.has_choice() {
        return None;
    }
    let path = path::normalise(visit.head.target.path()).ok()?;
    let found = rules.config.buyer.as_ref()?.read(&View::new(&visit.head, &path, visit.body.bytes())).ok()?;
    found.0.first().map(|value| value.text.to_vec())
}

fn failure_code(failure: Failure) -> Code {
    static LOG: Sampler = Sampler::every_seconds(1);
    let (code, error) = match failure {
        Failure::NotSent(error) => (Code::ShopUnreachable, error),
        Failure::AfterSending(error) => (Code::OutcomeUnknown, error),
    };
    if LOG.is_due(clock::now()) {
        tracing::warn!(%error, "the shop did not answer a request");
    }
    code
}
