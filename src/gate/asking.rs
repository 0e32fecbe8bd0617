//! The gate's own questions to the shop, asked with the visitor's credentials: who is this, and what is in the cart?

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use tokio::time::{Instant, timeout};

use super::checks::LimitKind;
use super::ordinary::{log_failure, ring_key};
use super::{Gate, Listing, Refusal, Rules};
use crate::buyer::{self, Doubt, Shop};
use crate::config::buyer::WhoAmI;
use crate::config::{Ask, CartLookup, Code};
use crate::filter::network_of;
use crate::lane;
use crate::php::{Head, Target, Unreadable, View, urlencode};
use crate::sale::{Lines, Party};
use crate::telemetry::Sampler;
use crate::upstream::{Class, Inflow, Outgoing, Whole};

/// These would make the shop answer with less than the whole.
pub(super) const CONDITIONAL: [HeaderName; 4] =
    [header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE, header::RANGE, header::IF_RANGE];

struct Asker<'a> {
    gate: &'a Gate,
    rules: &'a Rules,
    view: &'a View<'a>,
    is_for_lobby: bool,
}

impl Shop for Asker<'_> {
    async fn ask(&self, who: &WhoAmI) -> Result<Whole, Code> {
        let key = (LimitKind::FailedLookups, network_of(self.view.head.client));
        let is_allowed = self.rules.config.filter.allow_ips.contains(self.view.head.client);
        let only_peeks = true;
        self.gate.limit(who.failures.filter(|_| !is_allowed), key, only_peeks).map_err(|refusal| refusal.code)?;
        let head = question(self.rules, &who.ask, self.view).map_err(|_| Code::BadRequest)?;
        // Winners wait for these, and there are only a few at once.
        self.gate.ask(self.rules, Class::Winner, head, who.ask.body.clone().into()).await
    }

    fn note_failure(&self, who: &WhoAmI) {
        let _ = self.gate.limit(who.failures, (LimitKind::FailedLookups, network_of(self.view.head.client)), false);
    }

    fn is_for_lobby(&self) -> bool {
        self.is_for_lobby
    }
}

impl Gate {
    pub(super) async fn party<'a>(&'a self, rules: &'a Rules, view: &'a View<'a>) -> Result<Party, Refusal> {
        self.find_party(Asker { gate: self, rules, view, is_for_lobby: false }).await
    }

    pub(super) async fn applicant<'a>(&'a self, rules: &'a Rules, view: &'a View<'a>) -> Result<Party, Refusal> {
        self.find_party(Asker { gate: self, rules, view, is_for_lobby: true }).await
    }

    async fn find_party(&self, asker: Asker<'_>) -> Result<Party, Refusal> {
        let Asker { rules, view, .. } = asker;
        let settings = &rules.config.buyer;
        let buyer = match self.buyers.identify(settings, view, &asker).await {
            Ok(buyer) => buyer,
            Err(Doubt::Unreadable(why)) => return Err(why.into()),
            Err(Doubt::Refused(code)) => return Err(Refusal::from(code).through_no_fault()),
        };
        let has_use_for_holders = rules.has_carts || settings.allows_guests;
        Ok(Party {
            buyer,
            holders: if has_use_for_holders { buyer::holders(settings, view)? } else { Default::default() },
        })
    }

    /// The sale items in the visitor's cart. `heads` are the questions that `cart_questions` made.
    pub(super) async fn read_cart<'r>(
        &self,
        rules: &'r Rules,
        lookup: &CartLookup,
        heads: Vec<Head>,
        rows: Option<&[Vec<u8>]>,
        class: Class,
    ) -> Result<Lines<'r, Listing>, Refusal> {
        static LOG: Sampler = Sampler::every_seconds(5);
        let mut most = Lines::new();
        for head in heads {
            let whole = self.ask(rules, class, head, lookup.ask.body.clone().into()).await?;
            let lines = lookup.reader.read(&whole.reply(), rows, &rules.catalog).inspect_err(|Unreadable(why)| {
                if LOG.is_due(crate::clock::now()) {
                    let status = whole.response.status().as_u16();
                    tracing::warn!(status, why, "a cart could not be read; if this goes on, check [cart]");
                }
            })?;
            lines.into_iter().try_for_each(|line| line.merge_into(&mut most, u32::max))?;
        }
        Ok(most)
    }

    pub(super) async fn ask(&self, rules: &Rules, class: Class, head: Head, body: Bytes) -> Result<Whole, Code> {
        let request = rules.upstream(None).prepare_own(head, Inflow::Whole(body))?;
        self.fetch(rules, class, request).await
    }

    /// In a task of its own, so that the slot stays taken for as long as PHP works, whoever hangs up.
    pub(super) async fn fetch(&self, rules: &Rules, class: Class, request: Outgoing) -> Result<Whole, Code> {
        let (upstream, settings) = (Arc::clone(rules.upstream(None)), &rules.config.upstream);
        let key = ring_key(rules, &upstream, &request.head, &[]);
        let connection = upstream.connect(class, key.as_deref(), Instant::now() + settings.queue_wait).await?;
        let (spool, limit, longest) =
            (self.reply_spool.clone(), rules.config.limits.max_upload, settings.timeout + settings.linger);
        let exchange =
            lane::spawn(async move { timeout(longest, upstream.fetch(connection, request, &spool, limit)).await });
        let ended = async { exchange.await.ok()?.ok() };
        // Whatever became of the question, the visitor's own request was never sent.
        let fetched = timeout(settings.timeout, ended).await.ok().flatten().ok_or(Code::ShopUnreachable)?;
        fetched.inspect_err(log_failure).map_err(|_| Code::ShopUnreachable)
    }
}

/// One for each cart that the visitor's request might be about.
pub(super) fn cart_questions(rules: &Rules, lookup: &CartLookup, view: &View) -> Result<Vec<Head>, Unreadable> {
    let head = question(rules, &lookup.ask, view)?;
    if !lookup.also_without.iter().any(|name| head.headers.contains_key(name)) {
        return Ok(vec![head]);
    }
    let mut other = head.clone();
    lookup.also_without.iter().for_each(|name| drop(other.headers.remove(name)));
    Ok(vec![head, other])
}

fn question(rules: &Rules, ask: &Ask, view: &View) -> Result<Head, Unreadable> {
    let mut target = ask.target.clone();
    for (name, param) in &ask.params {
        if let Some(value) = param.read_surely(view)?.0.first() {
            let joint = if target.contains('?') { '&' } else { '?' };
            target += &format!("{joint}{name}={}", urlencode(&value.text));
        }
    }
    let mut head = view.head.clone();
    let dialect = &rules.config.dialect;
    let overrides = dialect.method_from.iter().chain(&dialect.path_from).filter_map(|from| from.header_name());
    overrides.chain(CONDITIONAL.iter().map(HeaderName::as_str)).for_each(|name| drop(head.headers.remove(name)));
    aim(&mut head, rules, ask, &target);
    Ok(head)
}

/// Turns the head into the request that `ask` describes, at `target`.
pub(super) fn aim(head: &mut Head, rules: &Rules, ask: &Ask, target: &str) {
    let front_controller = rules.config.upstream.front_controller.as_deref().unwrap_or_default();
    let folder = front_controller.rsplit_once('/').map_or("", |(folder, _)| folder);
    let target = if target.starts_with('/') { target.to_owned() } else { format!("{folder}/{target}") };
    head.rewrite(ask.method.clone(), Target::split(target.into()));
    let mut headers: HeaderMap = ask.headers.clone();
    if !ask.body.is_empty() {
        let usual = if ask.body.starts_with('{') { "application/json" } else { "application/x-www-form-urlencoded" };
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(usual));
    }
    head.headers.extend(headers);
}
