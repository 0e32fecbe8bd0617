//! The path of a request. `Gate::admit` reads as the product, cheapest refusal first.

mod breaker;
mod line;
mod ordinary;
mod purchase;
mod refusal;
mod repeat;
mod routing;
mod rules;
mod state;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::{ArcSwap, Guard};
use compact_str::CompactString;
use http::{Method, Response, header};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use refusal::Refusal;
pub use rules::{Listing, Rules};
pub use state::SaleState;

use self::breaker::Breaker;
use self::line::Lines;
use self::purchase::Purchase;
use self::repeat::{Follower, Repeats};
use self::routing::{Order, Routes};
use crate::clock;
use crate::config::{Code, Config, Rate};
use crate::filter::network_of;
use crate::limit::Limiter;
use crate::php::{Head, Unreadable, View, path};
use crate::sale::{Counter, Millis, Phase, buyer_id};
use crate::store::Ledger;
use crate::telemetry::{RequestCounts, RequestOutcome};
use crate::upstream::{Body, Class, Inflow, Spool};

/// Large bodies on disk may add up to this many times `max_upload`.
const UPLOADS_AT_ONCE: u64 = 8;

pub struct Gate {
    rules: ArcSwap<Rules>,
    /// Held while new rules are built, so that two changes cannot undo each other.
    rebuilding: parking_lot::Mutex<()>,
    pub ledger: Arc<Ledger>,
    pub requests: RequestCounts,
    limiter: Limiter,
    lines: Lines,
    repeats: Repeats,
    breaker: Breaker,
    spool: Spool,
    /// Purchases and their settlements, which a drain waits for.
    pub tasks: TaskTracker,
    pub draining: CancellationToken,
    /// The same fact, without the token's lock.
    is_draining: AtomicBool,
}

pub struct Visit {
    pub head: Head,
    pub body: Inflow,
    /// The route whose refusals apply, once that is known.
    route: Option<usize>,
}

impl Visit {
    pub fn new(head: Head, body: Inflow) -> Self {
        Self { head, body, route: None }
    }
}

enum Admission {
    Pass(Class),
    /// A CORS preflight to a guarded route.
    Preflight,
    Repeat(Follower),
    Purchase(Box<Purchase>),
}

impl Gate {
    pub fn new(config: Config, ledger: Arc<Ledger>) -> Arc<Self> {
        Arc::new(Self {
            limiter: Limiter::new(config.limits.max_keys),
            spool: Spool::new(
                config.control.state_dir.clone(),
                config.limits.max_upload.saturating_mul(UPLOADS_AT_ONCE),
            ),
            rules: ArcSwap::from_pointee(Rules::new(Arc::new(config), &ledger, None)),
            rebuilding: Default::default(),
            ledger,
            requests: Default::default(),
            lines: Default::default(),
            repeats: Default::default(),
            breaker: Default::default(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            is_draining: AtomicBool::new(false),
        })
    }

    pub fn rules(&self) -> Guard<Arc<Rules>> {
        self.rules.load()
    }

    /// Turns away those who still wait in a line. Purchases at the shop go on.
    pub fn start_draining(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
        self.draining.cancel();
        self.tasks.close();
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire)
    }

    /// Takes in the ledger's new items, and a new config if one is given. Requests under way keep the old rules.
    pub fn rebuild(&self, config: Option<Arc<Config>>) {
        let _one_at_a_time = self.rebuilding.lock();
        let old = self.rules.load_full();
        let config = config.unwrap_or_else(|| old.config.clone());
        self.rules.store(Arc::new(Rules::new(config, &self.ledger, Some(&old))));
    }

    pub async fn keep_up(self: Arc<Self>) {
        let mut sweeps = tokio::time::interval(std::time::Duration::from_millis(500));
        loop {
            tokio::select! {
                () = self.ledger.items_changed() => self.rebuild(None),
                _ = sweeps.tick() => self.repeats.sweep(clock::uptime()),
            }
        }
    }

    pub async fn answer(self: &Arc<Self>, rules: Guard<Arc<Rules>>, mut visit: Visit) -> Response<Body> {
        match self.admit(&rules, &mut visit).await {
            Err(refusal) => self.refuse(&rules, refusal, visit.route, visit.head),
            // Boxed, so that a loser's future stays small.
            Ok(admission) => Box::pin(self.serve(Guard::into_inner(rules), admission, visit)).await,
        }
    }

    async fn admit(&self, rules: &Rules, visit: &mut Visit) -> Result<Admission, Refusal> {
        let Visit { head, body, route } = visit;
        let Config { filter, limits, .. } = &*rules.config;
        let path = path::normalise(head.target.path())?;

        let routes = Routes::find(rules, &View::new(head, &path, &[]));
        let is_denied = filter.denies(head.client);
        if is_denied && !routes.is_callback {
            return Err(Code::BlockedIp.into());
        }
        *route = routes.certain_guard;
        if head.is_preflight() && routes.certain_guard.is_some() {
            return Ok(Admission::Preflight);
        }
        if let Some(limit) = routes.body_limit(rules, &View::new(head, &path, &[]), body) {
            Box::pin(body.gather(&self.spool, limit, limits.client_timeout)).await?;
        }

        let (view, now) = (View::new(head, &path, body.bytes()), clock::now());
        let order = routes.read_order(rules, &view, now, route)?;
        if routes.is_callback && route.is_none() {
            return Ok(Admission::Pass(Class::Callback));
        }
        if is_denied {
            return Err(Code::BlockedIp.into());
        }
        let Some(order) = order else { return Ok(Admission::Pass(Class::Browse)) };

        if body.length().is_none_or(|length| length > limits.max_body) {
            return Err(Code::TooLarge.into());
        }
        // PHP would run the script and then drop the reply that settles the unit.
        if head.method.as_str().eq_ignore_ascii_case(Method::HEAD.as_str()) {
            return Err(Unreadable("A HEAD request cannot buy.").into());
        }
        if filter.deny_agents.denies(head.header(&header::USER_AGENT)) {
            return Err(Code::BlockedAgent.into());
        }
        if let Some(earlier) = self.repeats.find(rules, head, body.bytes()) {
            if let Some(follower) = earlier.follow()? {
                return Ok(Admission::Repeat(follower));
            }
            self.check_buyer_limit(&order, &read_buyer(rules, &view)?)?;
        }
        check_schedule(&order, now)?;
        self.check_selling(now)?;
        for line in &order.lines {
            line.item.line.check_room(&line.item.sale, line.units)?;
        }

        let is_allowed = filter.allow_ips.contains(head.client);
        let network = network_of(head.client);
        self.limit(limits.per_ip.filter(|_| !is_allowed), (LimitKind::Address, network))?;
        let buyer = read_buyer(rules, &view)?;
        for line in &order.lines {
            self.limit(limits.per_buyer, (LimitKind::Buyer, order.route, &line.item.line.item.id, &buyer))?;
        }
        self.check_buyer_limit(&order, &buyer)?;
        let per_address = limits.unresolved_per_ip.filter(|_| !is_allowed);
        if per_address
            .is_some_and(|cap| self.ledger.read(|book| book.counter(&Counter::address(network))) >= cap.into())
        {
            return Err(Refusal::too_many_unresolved());
        }
        self.limit(rules.config.routes[order.route].limit, (LimitKind::Route, order.route))?;

        Ok(Admission::Purchase(Box::new(Purchase::new(&order, buyer, network, per_address))))
    }

    async fn serve(self: &Arc<Self>, rules: Arc<Rules>, admission: Admission, visit: Visit) -> Response<Body> {
        let (route, head) = (visit.route, refusal::what_rendering_needs(&visit.head));
        let served = match admission {
            Admission::Pass(class) => self.pass(&rules, class, visit).await,
            Admission::Preflight => self.pass_preflight(&rules, visit).await,
            Admission::Repeat(follower) => follower.answer().await,
            Admission::Purchase(purchase) => self.buy(&rules, *purchase, visit).await,
        };
        match served {
            Ok((outcome, reply)) => {
                self.requests.count(outcome);
                reply
            }
            Err(refusal) => self.refuse(&rules, refusal, route, head),
        }
    }

    /// Answers in the shop's place.
    pub fn refuse(&self, rules: &Rules, refusal: Refusal, route: Option<usize>, head: Head) -> Response<Body> {
        let earlier = self.requests.count(RequestOutcome::Refused(refusal.code));
        refusal.log_sample(earlier, &head);
        rules.answers(route).render(refusal, head.headers)
    }

    fn check_selling(&self, now: Millis) -> Result<(), Refusal> {
        if !self.ledger.is_selling() {
            return Err(Code::StoreUnavailable.into());
        }
        self.breaker.check(now)
    }

    /// Spares the line a buyer whom the ledger would refuse. The ledger has the last word.
    fn check_buyer_limit(&self, order: &Order, buyer: &str) -> Result<(), Refusal> {
        for line in &order.lines {
            let Listing { sale, line: queue } = line.item;
            let taken = || self.ledger.read(|book| book.counter(&Counter::buyer(&queue.item, buyer)));
            if queue.has(buyer) || sale.max_per_buyer.is_some_and(|most| taken() + i64::from(line.units) > most.into())
            {
                return Err(Code::BuyerLimit.into());
            }
        }
        Ok(())
    }

    fn limit(&self, rate: Option<Rate>, key: impl std::hash::Hash) -> Result<(), Refusal> {
        let Some(rate) = rate else { return Ok(()) };
        self.limiter.take(key, rate, clock::uptime()).map_err(|wait| Refusal::from(Code::RateLimited).retry_after(wait))
    }
}

#[derive(Hash)]
enum LimitKind {
    Address,
    Buyer,
    Route,
}

/// A reply from the shop, and how it is counted.
type Served = Result<(RequestOutcome, Response<Body>), Refusal>;

fn check_schedule(order: &Order, now: Millis) -> Result<(), Code> {
    order.lines.iter().try_for_each(|line| match line.item.sale.schedule.phase(now) {
        Phase::Upcoming => Err(Code::NotOpen),
        Phase::Open => Ok(()),
        Phase::Closed => Err(Code::Closed),
    })
}

fn read_buyer(rules: &Rules, view: &View) -> Result<CompactString, Refusal> {
    let claimed = rules.config.buyer.as_ref().ok_or(Code::NoBuyer)?.read(view)?;
    let claimed = claimed.0.first().ok_or(Code::NoBuyer)?;
    Ok(buyer_id(&claimed.text)?.ok_or(Code::NoBuyer)?)
}
