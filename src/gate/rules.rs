//! One config, made ready for requests and joined to the live state that it refers to. Swapped whole.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::line::Line;
use super::refusal::Answers;
use crate::config::{Config, Sale};
use crate::sale::{Catalog, ItemKey, Stock};
use crate::store::Ledger;
use crate::upstream::Upstream;

pub struct Rules {
    pub config: Arc<Config>,
    pub catalog: Catalog<Listing>,
    pub upstream: Upstream,
    site_answers: Answers,
    /// For the routes that replace any.
    route_answers: Vec<Option<Answers>>,
}

/// An item on sale.
#[derive(Clone)]
pub struct Listing {
    pub sale: Arc<Sale>,
    pub line: Arc<Line>,
}

impl Rules {
    pub(super) fn new(config: Arc<Config>, ledger: &Ledger, previous: Option<&Self>) -> Self {
        let route_answers = config
            .routes
            .iter()
            .map(|route| (!route.refusals.is_empty()).then(|| Answers::new(&[&config.refusals, &route.refusals])));
        Self {
            catalog: list_items(&config, ledger, previous),
            upstream: Upstream::new(config.upstream.clone(), previous.map(|previous| &previous.upstream)),
            site_answers: Answers::new(&[&config.refusals]),
            route_answers: route_answers.collect(),
            config,
        }
    }

    pub(super) fn answers(&self, route: Option<usize>) -> &Answers {
        route.and_then(|route| self.route_answers.get(route)?.as_ref()).unwrap_or(&self.site_answers)
    }
}

/// The items that the ledger has for the config's sales, and those that the config names, which win a dispute.
fn list_items(config: &Config, ledger: &Ledger, previous: Option<&Rules>) -> Catalog<Listing> {
    let mut sales: HashMap<CompactString, &Arc<Sale>> = HashMap::default();
    for sale in &config.sales {
        ledger.read(|book| {
            let stored = book
                .starting_with(&Stock::id(&sale.item("")))
                .filter_map(|entry| entry.stock())
                .map(|stock| (stock.item.id.clone(), sale))
                .collect::<Vec<_>>();
            sales.extend(stored);
        });
    }
    sales.extend(config.sales.iter().flat_map(|sale| sale.stock.iter().map(move |(id, _)| (id.clone(), sale))));
    let line = |item: ItemKey| {
        let kept = previous.and_then(|previous| previous.catalog.get(&item.id)).filter(|kept| kept.line.item == item);
        kept.map_or_else(|| Arc::new(Line::new(ledger.shelf(&item), item.clone())), |kept| kept.line.clone())
    };
    let listing = |(id, sale): (CompactString, &Arc<Sale>)| {
        let listing = Listing { line: line(sale.item(&id)), sale: sale.clone() };
        (id, listing)
    };
    sales.into_iter().map(listing).collect()
}
