//! The operator's switches and bans, and the sales' secrets, as a snapshot of the ledger that requests read without a lock.

use std::net::IpAddr;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use foldhash::HashSet;

use super::{Gate, Rules};
use crate::clock;
use crate::config::Code;
use crate::filter::{IpSet, network_of};
use crate::sale::pass::Secrets;
use crate::sale::{Ban, BanKind, Book, Millis, Switches, Transition, millis};

/// Automatic bans stop at this many in force, because invented addresses are cheap.
const MAX_AUTOMATIC_BANS: usize = 10_000;
const MAX_PENDING_BANS: usize = 256;

#[derive(Default)]
pub struct Controls {
    pub site: Switches,
    sales: Vec<Switches>,
    pub banned_addresses: IpSet,
    pub banned_buyers: HashSet<CompactString>,
    secrets: Vec<Secrets>,
    bans: usize,
    first_expiry: Option<Millis>,
}

impl Controls {
    pub(super) fn read(book: &Book, now: Millis) -> Self {
        let (site, sales): (Vec<_>, _) = Switches::all(book).cloned().partition(|switches| switches.sale.is_empty());
        let targets = |kind| Ban::in_force(book, now).filter(move |ban| ban.kind == kind).map(|ban| &ban.target);
        Self {
            site: site.into_iter().next().unwrap_or_default(),
            sales,
            banned_addresses: targets(BanKind::Address).filter_map(|target| target.parse().ok()).collect(),
            banned_buyers: targets(BanKind::Buyer).cloned().collect(),
            secrets: Secrets::all(book).cloned().collect(),
            bans: Ban::in_force(book, now).count(),
            first_expiry: Ban::in_force(book, now).map(|ban| ban.until).min(),
        }
    }

    /// The sale's own switches, apart from the site's.
    pub fn of_sale(&self, sale: &str) -> Option<&Switches> {
        self.sales.iter().find(|switches| switches.sale == sale)
    }

    pub fn secrets_of(&self, sale: &str) -> Option<&Secrets> {
        self.secrets.iter().find(|secrets| secrets.sale == sale)
    }

    pub fn is_paused(&self, sale: &str) -> bool {
        self.site.paused || self.of_sale(sale).is_some_and(|switches| switches.paused)
    }

    pub(super) fn sheds(&self, sale: &str) -> bool {
        let percent = self.site.shed.max(self.of_sale(sale).map_or(0, |switches| switches.shed));
        percent > 0 && fastrand::u8(..100) < percent
    }
}

/// Addresses that have earned a ban, until the next upkeep writes them to the ledger.
#[derive(Default)]
pub struct PendingBans(parking_lot::Mutex<Vec<(IpAddr, Code)>>);

impl Gate {
    pub fn refresh_controls(&self) {
        // Stored under the ledger's lock, so that an older reading cannot replace a newer one.
        self.ledger.read(|book| self.controls.store(Arc::new(Controls::read(book, clock::now()))));
    }

    pub(super) fn consider_ban(&self, rules: &Rules, code: Code, client: IpAddr) {
        let (filter, network) = (&rules.config.filter, network_of(client));
        let is_earned = match code {
            Code::BlockedAgent => filter.ban_agents,
            Code::RateLimited => filter
                .ban_after
                .is_some_and(|rate| self.limiter.take(("strikes", network), rate, clock::uptime()).is_err()),
            _ => false,
        };
        // A proxy that sends no X-Forwarded-For stands for everyone.
        if is_earned && !filter.allow_ips.contains(client) && !rules.config.trusted_proxies.contains(client) {
            let mut pending = self.pending_bans.0.lock();
            if pending.len() < MAX_PENDING_BANS && !pending.iter().any(|(known, _)| *known == network) {
                pending.push((network, code));
            }
        }
    }

    pub(super) async fn keep_up_bans(&self) {
        let (now, pending) = (clock::now(), std::mem::take(&mut *self.pending_bans.0.lock()));
        let controls = self.controls.load_full();
        if controls.first_expiry.is_some_and(|expiry| expiry <= now) {
            self.refresh_controls();
        }
        let until = now + millis(self.rules().config.filter.ban_for);
        let ban = |(network, code): (IpAddr, Code)| {
            let target = if network.is_ipv6() { format!("{network}/64").into() } else { network.to_compact_string() };
            Ban { kind: BanKind::Address, target, until, reason: format!("automatic: {}", code.name()) }
        };
        let earned = pending.into_iter().filter(|(network, _)| !controls.banned_addresses.contains(*network));
        let bans: Vec<Ban> = earned.take(MAX_AUTOMATIC_BANS.saturating_sub(controls.bans)).map(ban).collect();
        let impose = |book: &Book, now| Transition::all(bans.iter().filter_map(|ban| ban.impose(book, now)));
        if !bans.is_empty() && self.ledger.update(impose).await.is_ok() {
            bans.iter().for_each(|ban| tracing::info!(address = %ban.target, reason = ban.reason, "banned"));
        }
    }
}
