//! Shows how the gate would read and answer a request, changing nothing.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::routing::{Intent, Routes};
use super::{Admission, Gate, Visit};
use crate::clock;
use crate::php::path;
use crate::upstream::Class;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub route: Option<String>,
    pub items: Vec<ExplainedItem>,
    pub buyer: Option<CompactString>,
    /// A refusal's code, or `ordinary`, `callback`, `preflight`, `repeat`, `cached`, `checkout` or `purchase`.
    pub verdict: String,
    pub detail: String,
    /// A refusal would only be counted.
    pub shadow: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExplainedItem {
    pub sale: CompactString,
    pub item: CompactString,
    pub units: u32,
    pub available: u32,
}

impl Gate {
    pub async fn explain(&self, mut visit: Box<Visit>) -> Explanation {
        let rules = self.rules.load_full();
        visit.is_trial = true;
        let (verdict, detail) = match self.admit(&rules, &mut visit).await {
            Err(refusal) => (refusal.code.name(), refusal.detail.unwrap_or(refusal.code.message())),
            Ok(Admission::Pass(Class::Callback)) => ("callback", "Forwarded past filters and limits."),
            Ok(Admission::Pass(_)) => ("ordinary", "It names no sale item, and is forwarded unchanged."),
            Ok(Admission::Preflight) => ("preflight", "Forwarded without its query, body and credentials."),
            Ok(Admission::Repeat(_)) => ("repeat", "It gets the answer to an earlier click."),
            Ok(Admission::Cache(_)) => ("cached", "Served from the cache, or fetched for it."),
            Ok(Admission::Edit(_)) => {
                ("ordinary", "It changes a cart, naming no sale item, and is forwarded unchanged.")
            }
            Ok(Admission::Purchase(purchase)) if purchase.wanted.is_empty() => {
                ("checkout", "The gate would read the cart, and reserve any sale items in it.")
            }
            Ok(Admission::Purchase(_)) => ("purchase", "It would join the line, reserve and be forwarded."),
        };
        let route = visit.route.and_then(|index| rules.config.routes.get(index)).map(|route| route.label.clone());
        let mut explanation = Explanation {
            route,
            verdict: verdict.into(),
            detail: detail.into(),
            shadow: rules.config.shadow,
            ..Default::default()
        };
        let Ok(path) = path::normalise(visit.head.target.path()) else { return explanation };
        let Ok(view) = rules.view(&visit.head, &path, visit.body.bytes()) else { return explanation };
        let routes = Routes::find(&rules, &view).unwrap_or_default();
        if let Ok(Intent::Order(order)) = routes.intent(&rules, &view, clock::now(), &mut None) {
            explanation.items.extend(order.lines.iter().map(|line| ExplainedItem {
                sale: line.item.sale.name.clone(),
                item: line.item.line.item.id.clone(),
                units: line.units,
                available: line.item.line.shelf.supply().available,
            }));
        }
        explanation.buyer = self.party(&rules, &view).await.ok().and_then(|party| party.id().cloned());
        explanation
    }
}
