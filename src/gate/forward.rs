//! Sends a reserved purchase, once, and settles its units by the reply.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::cart::new_holder;
use super::purchase::Attempt;
use super::repeat::Leader;
use crate::clock;
use crate::config::{Action, Code};
use crate::sale::Verdict;
use crate::sale::rules::News;
use crate::store::{Receipt, Ticket};
use crate::telemetry::RequestOutcome;
use crate::upstream::{Class, Connection, Failure, Outgoing, Whole};

/// How long an answer waits for its settlement to be stored. The settlement goes on regardless.
const SETTLE_WAIT: Duration = Duration::from_millis(250);

impl Attempt {
    pub(super) async fn forward(
        mut self: Box<Self>,
        ticket: Ticket,
        connection: Connection,
        request: Box<Outgoing>,
        mut leader: Leader,
    ) {
        let (receipt, places) = (ticket.spend(), std::mem::take(&mut self.places));
        let questions = self.recount_questions.take();
        let (upstream, limits) = (&self.upstream.settings, &self.rules.config.limits);
        let is_ordinary = self.purchase.wanted.is_empty();
        let outcome = if is_ordinary { RequestOutcome::Ordinary } else { RequestOutcome::Purchase };
        let mut exchange = pin!(self.exchange(connection, request));
        let in_time = timeout(upstream.timeout, &mut exchange).await;
        let is_late = in_time.is_err();
        let (mut news, answer) = match in_time.unwrap_or_else(|late| Err(Failure::AfterSending(late.into()))) {
            Ok(whole) => (self.judge(&whole), Ok((outcome, Arc::new(whole.response)))),
            Err(Failure::NotSent(error)) => {
                tracing::warn!(%error, "a purchase could not be sent");
                (Verdict::Refused.into(), Err(Code::ShopUnreachable.into()))
            }
            Err(Failure::AfterSending(error)) => {
                tracing::warn!(%error, "a purchase got no whole reply");
                (Verdict::Unknown.into(), Err(Code::OutcomeUnknown.into()))
            }
        };
        if self.is_hold_out_of_reach(&news, &mut leader) {
            news = Verdict::Refused.into();
        }
        if !is_ordinary && self.route().action != Action::Cart {
            self.gate.breaker.observe(news.verdict, limits, clock::now());
        }
        let is_worth_repeating = !is_ordinary && matches!(news.verdict, Verdict::Sold | Verdict::Unknown);
        // The questions show the old session, whose cart may be gone.
        let questions = questions.filter(|_| answer.is_ok() && news.holder.is_none());
        self.settle(&receipt, news).await;
        drop(places);
        if let Some(questions) = questions {
            Box::pin(self.gate.recount(&self.rules, &self.purchase.party, questions)).await;
        }
        leader.finish(answer, is_worth_repeating.then_some(limits.repeat_window));

        // PHP is still at work, so its slot stays taken, and its reply may yet resolve the doubt.
        if is_late && let Ok(Ok(whole)) = timeout(upstream.linger, exchange).await {
            self.settle(&receipt, self.judge(&whole)).await;
        }
    }

    /// A guest's hold can be found only by their session, and a new one may reach nobody.
    fn is_hold_out_of_reach(&self, news: &News, leader: &mut Leader) -> bool {
        let party = &self.purchase.party;
        let is_guests_add = self.route().action == Action::Cart && party.buyer.is_none();
        is_guests_add && if news.holder.is_some() { leader.gives_up() } else { party.holders.is_empty() }
    }

    async fn exchange(&self, connection: Connection, request: Box<Outgoing>) -> Result<Whole, Failure> {
        let (started, limit) = (Instant::now(), self.rules.config.limits.max_upload);
        let whole = self.upstream.fetch(connection, *request, &self.gate.reply_spool, limit).await;
        self.gate.telemetry.time_shop(Class::Winner as usize, started.elapsed());
        whole
    }

    fn judge(&self, whole: &Whole) -> News {
        let (route, reply) = (self.route(), whole.reply());
        let verdict =
            if route.action == Action::Cart { route.judge.cart_verdict(&reply) } else { route.judge.verdict(&reply) };
        if verdict == Verdict::Unknown && route.action != Action::Cart && !self.purchase.wanted.is_empty() {
            tracing::warn!(status = reply.status.as_u16(), "a purchase's reply proves neither a sale nor a refusal");
        }
        let holder =
            (route.action != Action::Buy).then(|| new_holder(&self.rules, &self.purchase.party, reply.headers));
        News { verdict, order: route.judge.order_id(&reply), holder: holder.flatten() }
    }

    async fn settle(&self, receipt: &Receipt, news: News) {
        if receipt.is_empty() {
            return;
        }
        let (ledger, receipt) = (self.gate.ledger.clone(), receipt.clone());
        let mut settlement = Box::pin(async move { ledger.settle(&receipt, &news).await });
        if timeout(SETTLE_WAIT, &mut settlement).await.is_err() {
            self.gate.tasks.spawn(settlement);
        }
    }
}
