//! The gate: decides what becomes of each request, and sees it through. `admit` is the place to start reading.

mod admit;
mod asking;
mod batch;
mod breaker;
mod cache;
mod cart;
mod checks;
mod controls;
mod edge;
mod explain;
mod follower;
mod forward;
mod line;
mod ordinary;
mod purchase;
mod records;
mod refusal;
mod repeat;
mod routing;
mod rules;
mod senders;
mod state;
mod turns;
mod unpaid;
mod upkeep;
mod visitor;
mod warm;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use arc_swap::{ArcSwap, Guard};
use http::Response;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use controls::Controls;
pub use edge::EDGE;
pub use explain::Explanation;
pub use records::RecordsReport;
pub use refusal::Refusal;
pub use rules::{Listing, Rules};
pub use state::SaleState;

use self::breaker::Breaker;
use self::cache::Pages;
use self::controls::PendingBans;
use self::follower::Follower;
use self::line::Lines;
use self::purchase::Purchase;
use self::refusal::Answers;
use self::repeat::Repeats;
use self::turns::Turns;
use crate::buyer::Buyers;
use crate::clock;
use crate::config::{Code, Config};
use crate::limit::Limiter;
use crate::php::Head;
use crate::sale::Party;
use crate::store::Ledger;
use crate::telemetry::{RequestOutcome, Telemetry};
use crate::upstream::{Body, Class, Inflow, Spool};

/// Large bodies on disk may add up to this many times `max_upload`.
const UPLOADS_AT_ONCE: u64 = 8;

pub struct Gate {
    rules: ArcSwap<Rules>,
    /// Held while new rules are built, so that two changes cannot undo each other.
    rebuilding: parking_lot::Mutex<()>,
    pub controls: ArcSwap<Controls>,
    pub ledger: Arc<Ledger>,
    pub telemetry: Telemetry,
    limiter: Limiter,
    lines: Lines,
    repeats: Repeats,
    pages: Pages,
    buyers: Buyers,
    turns: Turns,
    /// Set while the gate reads the shop's records.
    pub records: parking_lot::Mutex<Option<RecordsReport>>,
    pub breaker: Breaker,
    pending_bans: PendingBans,
    spool: Spool,
    /// Apart, so that uploads cannot leave a purchase without its reply.
    reply_spool: Spool,
    /// Purchases and their settlements, which a drain waits for.
    pub tasks: TaskTracker,
    pub draining: CancellationToken,
    /// The same fact, without the token's lock.
    is_draining: AtomicBool,
}

pub struct Visit {
    pub head: Head,
    pub body: Inflow,
    /// The route that it is for, once that is known.
    route: Option<usize>,
    /// Only being explained, so it counts against no limit.
    is_trial: bool,
}

impl Visit {
    /// Boxed, since each future that it passes through would otherwise keep room for it twice.
    pub fn new(head: Head, body: Inflow) -> Box<Self> {
        Box::new(Self { head, body, route: None, is_trial: false })
    }

    /// Only of a request whose body has been gathered.
    fn copy(&self) -> Option<Box<Self>> {
        let Inflow::Whole(body) = &self.body else { return None };
        Some(Box::new(Self { head: self.head.clone(), body: Inflow::Whole(body.clone()), ..*self }))
    }
}

enum Admission {
    Pass(Class),
    /// A CORS preflight to a guarded route.
    Preflight,
    /// A change to a cart that names no sale item.
    Edit(Box<Party>),
    Cache(usize),
    Repeat(Follower),
    Purchase(Box<Purchase>),
}

/// A reply from the shop, and how it is counted.
type Served = Result<(RequestOutcome, Response<Body>), Refusal>;

impl Gate {
    pub fn new(config: Config, ledger: Arc<Ledger>) -> anyhow::Result<Arc<Self>> {
        let spool_room = config.limits.max_upload.saturating_mul(UPLOADS_AT_ONCE);
        Ok(Arc::new(Self {
            pages: Pages::new(config.limits.cache_size),
            limiter: Limiter::new(config.limits.max_keys),
            spool: Spool::new(config.control.state_dir.clone(), spool_room),
            reply_spool: Spool::new(config.control.state_dir.clone(), spool_room),
            rules: ArcSwap::from_pointee(Rules::new(Arc::new(config), &ledger, None)),
            rebuilding: Default::default(),
            controls: ArcSwap::from_pointee(ledger.read(|book| Controls::read(book, clock::now()))),
            ledger,
            telemetry: Telemetry::new()?,
            lines: Default::default(),
            repeats: Default::default(),
            buyers: Default::default(),
            turns: Default::default(),
            records: Default::default(),
            breaker: Default::default(),
            pending_bans: Default::default(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            is_draining: AtomicBool::new(false),
        }))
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

    /// Takes in the ledger's items, and a new config if one is given. Requests under way keep the old rules.
    pub fn rebuild(&self, config: Option<Arc<Config>>) {
        let _one_at_a_time = self.rebuilding.lock();
        let old = self.rules.load_full();
        let config = config.unwrap_or_else(|| old.config.clone());
        self.rules.store(Arc::new(Rules::new(config, &self.ledger, Some(&old))));
        self.ledger.drop_unused_shelves();
    }

    pub async fn answer(self: &Arc<Self>, rules: Guard<Arc<Rules>>, mut visit: Box<Visit>) -> Response<Body> {
        self.telemetry.addresses.count(visit.head.client);
        let admission = match self.admit(&rules, &mut visit).await {
            Ok(Admission::Repeat(_)) if rules.config.shadow => Admission::Pass(Class::Browse),
            Ok(admission) => admission,
            Err(refusal) if rules.config.shadow && !refusal.is_body_lost => self.only_note(refusal, &visit.head),
            Err(refusal) if visit.head.is_from_edge => return self.refuse_at_edge(&rules, refusal, visit),
            Err(refusal) => return self.refuse(&rules, refusal, visit.route, visit.head),
        };
        // Boxed, so that a loser's future stays small.
        Box::pin(self.serve(Guard::into_inner(rules), admission, visit)).await
    }

    async fn serve(self: &Arc<Self>, rules: Arc<Rules>, admission: Admission, visit: Box<Visit>) -> Response<Body> {
        let (route, head) = (visit.route, refusal::what_rendering_needs(&visit.head));
        let served = match admission {
            Admission::Pass(class) => Box::pin(self.pass(&rules, class, visit)).await,
            Admission::Preflight => Box::pin(self.pass_preflight(&rules, visit)).await,
            Admission::Edit(party) => Box::pin(self.edit_cart(&rules, *party, visit)).await,
            Admission::Cache(route) => Box::pin(self.serve_cached(&rules, route, visit)).await,
            Admission::Repeat(follower) => follower.answer().await,
            Admission::Purchase(purchase) => {
                let spare = rules.config.shadow.then(|| visit.copy()).flatten();
                let served = match self.buy(&rules, purchase, visit) {
                    Ok(follower) => follower.answer().await,
                    Err(refusal) => Err(refusal),
                };
                match (served, spare) {
                    (Err(refusal), Some(spare)) if refusal.code != Code::OutcomeUnknown => {
                        self.only_note(refusal, &head);
                        Box::pin(self.pass(&rules, Class::Browse, spare)).await
                    }
                    (served, _) => served,
                }
            }
        };
        match served {
            Ok((outcome, reply)) => {
                self.telemetry.requests.count(outcome);
                reply
            }
            Err(refusal) => self.refuse(&rules, refusal, route, head),
        }
    }

    /// Answers in the shop's place.
    pub fn refuse(&self, rules: &Rules, refusal: Refusal, route: Option<usize>, head: Head) -> Response<Body> {
        let earlier = self.telemetry.requests.count(RequestOutcome::Refused(refusal.code));
        refusal.log_sample(earlier, &head, "refusal (sampled)");
        if refusal.is_visitors_fault {
            self.consider_ban(rules, refusal.code, head.client);
        }
        rules.answers(route).render(refusal, head.headers)
    }

    /// A refusal's page, for a visitor whom an earlier refusal sent here. So it counts for nothing, and leads nowhere.
    pub fn show_refusal(&self, rules: &Rules, code: Code, head: Head) -> Response<Body> {
        static BUILT_IN: LazyLock<Answers> = LazyLock::new(|| Answers::new(&[]));
        let page = rules.answers(None).render(code.into(), head.headers.clone());
        if page.status().is_redirection() { BUILT_IN.render(code.into(), head.headers) } else { page }
    }

    /// Shadow mode's stand-in for a refusal.
    fn only_note(&self, refusal: Refusal, head: &Head) -> Admission {
        let earlier = self.telemetry.would_refuse.count(RequestOutcome::Refused(refusal.code));
        refusal.log_sample(earlier, head, "shadow mode: would refuse (sampled)");
        Admission::Pass(Class::Browse)
    }
}
