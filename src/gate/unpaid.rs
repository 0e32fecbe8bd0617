//! Asks the shop to cancel the orders that stay unpaid.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use http::{HeaderMap, Method};

use super::asking::aim;
use super::{Gate, Rules};
use crate::clock;
use crate::php::{Head, Target, urlencode};
use crate::sale::millis;
use crate::sale::records::{OrderLine, OrderStatus};
use crate::upstream::Class;

/// The longer ago the records were read, the likelier that an order has been paid since.
const LONGEST_ROUND: Duration = Duration::from_secs(1);
const CANCEL_AGAIN_AFTER: Duration = Duration::from_secs(60);

impl Gate {
    /// The reply is not trusted: the units return when the records show the order as cancelled. True if the
    /// round left some for the next.
    pub(super) async fn cancel_unpaid(
        &self,
        rules: &Rules,
        lines: Vec<&OrderLine>,
        cancelled_at: &mut HashMap<CompactString, Instant>,
    ) -> bool {
        let Some((pay_within, ask)) = rules.config.records.unpaid.as_ref().filter(|_| !rules.config.shadow) else {
            return false;
        };
        let is_overdue =
            |line: &&OrderLine| line.status == OrderStatus::Unpaid && line.created + millis(*pay_within) < clock::now();
        let mut due: Vec<_> = lines.into_iter().filter(is_overdue).collect();
        *cancelled_at = due.iter().filter_map(|line| cancelled_at.remove_entry(&line.order)).collect();
        // Those that the shop will not cancel must not crowd out the rest.
        due.sort_by_key(|line| cancelled_at.get(&line.order).copied());
        let is_being_paid = |line: &OrderLine| {
            self.ledger.read(|book| book.of_order(&line.order).any(|(_, held)| held.is_being_ordered()))
        };
        let began = Instant::now();
        for line in due {
            if cancelled_at.get(&line.order).is_some_and(|at| at.elapsed() < CANCEL_AGAIN_AFTER) || is_being_paid(line)
            {
                continue;
            }
            if began.elapsed() >= LONGEST_ROUND {
                return true;
            }
            cancelled_at.insert(line.order.clone(), Instant::now());
            let fill = |text: &str| {
                text.replace("${order_id}", &urlencode(&line.order))
                    .replace("${buyer}", &urlencode(line.buyer.as_deref().unwrap_or("0")))
            };
            let mut head =
                Head::new(Method::GET, Target::split("/".into()), HeaderMap::new(), Ipv4Addr::LOCALHOST.into());
            aim(&mut head, rules, ask, &fill(&ask.target));
            head.https = ask.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
            let answer = self.ask(rules, Class::Callback, head, fill(&ask.body).into()).await;
            let status =
                answer.map_or_else(|code| code.name().into(), |whole| whole.response.status().as_str().to_owned());
            tracing::info!(order = line.order.as_str(), status, "asked the shop to cancel an unpaid order");
        }
        false
    }
}
