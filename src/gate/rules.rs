//! One config, made ready for requests and joined to the live state that it refers to. Swapped whole.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::line::Line;
use super::refusal::Answers;
use crate::config::{Action, Config, Route, Sale};
use crate::sale::{Catalog, ItemKey, RouteMatcher};
use crate::store::Ledger;
use crate::upstream::{Backend, Backends, Upstream};

pub struct Rules {
    pub config: Arc<Config>,
    pub catalog: Catalog<Listing>,
    /// Some route checks out, and something is on sale.
    pub has_carts: bool,
    /// A sale has no items here, and may have them in a Redis that this gate has not heard from.
    pub(super) may_lack_items: bool,
    /// For each route, the letters that its paths need: a quick way to pass over hundreds of them.
    pub(super) route_letters: Vec<u64>,
    by_sale: HashMap<CompactString, Vec<Listing>>,
    backends: Backends,
    site: Arc<Upstream>,
    site_answers: Answers,
    /// What each route has of its own.
    routes: Vec<(Option<Arc<Upstream>>, Option<Answers>)>,
}

/// An item on sale.
#[derive(Clone)]
pub struct Listing {
    pub sale: Arc<Sale>,
    pub line: Arc<Line>,
}

impl Rules {
    pub(super) fn new(config: Arc<Config>, ledger: &Ledger, previous: Option<&Self>) -> Self {
        let catalog = list_items(&config, ledger, previous);
        let mut by_sale: HashMap<CompactString, Vec<Listing>> = HashMap::default();
        catalog
            .values()
            .for_each(|listing| by_sale.entry(listing.sale.name.clone()).or_default().push(listing.clone()));
        let mut backends = Backends::after(previous.map(|previous| &previous.backends));
        let site = Arc::new(Upstream::new(config.upstream.clone(), true, &mut backends));
        let routes = config.routes.iter().map(|route| {
            let upstream =
                route.pool.as_ref().map(|pool| Upstream::new(config.upstream.with(pool), false, &mut backends));
            let answers = (!route.refusals.is_empty()).then(|| Answers::new(&[&config.refusals, &route.refusals]));
            (upstream.map(Arc::new), answers)
        });
        let (routes, site_answers) = (routes.collect(), Answers::new(&[&config.refusals]));
        let has_carts = !catalog.is_empty() && config.routes.iter().any(|route| route.action == Action::Checkout);
        let letters =
            |route: &Route| route.matchers.iter().map(RouteMatcher::letter_set).reduce(|a, b| a & b).unwrap_or(0);
        let route_letters = config.routes.iter().map(letters).collect();
        let may_lack_items = ledger.is_shared() && config.sales.iter().any(|sale| !by_sale.contains_key(&sale.name));
        Self {
            route_letters,
            may_lack_items,
            has_carts,
            config,
            catalog,
            by_sale,
            backends,
            site,
            site_answers,
            routes,
        }
    }

    pub(super) fn is_guarding(&self) -> bool {
        !self.catalog.is_empty() || self.may_lack_items
    }

    pub fn listings_of(&self, sale: &str) -> &[Listing] {
        self.by_sale.get(sale).map_or(&[], Vec::as_slice)
    }

    pub fn backends(&self) -> impl Iterator<Item = &Arc<Backend>> {
        self.backends.iter()
    }

    pub(super) fn upstream(&self, route: Option<usize>) -> &Arc<Upstream> {
        route.and_then(|route| self.routes.get(route)?.0.as_ref()).unwrap_or(&self.site)
    }

    pub(super) fn answers(&self, route: Option<usize>) -> &Answers {
        route.and_then(|route| self.routes.get(route)?.1.as_ref()).unwrap_or(&self.site_answers)
    }
}

/// The items that the ledger has for the config's sales, and those that the config names, which win a dispute.
fn list_items(config: &Config, ledger: &Ledger, previous: Option<&Rules>) -> Catalog<Listing> {
    let mut stored = Vec::new();
    for sale in &config.sales {
        ledger.read(|book| {
            stored.extend(book.stocks_of(&sale.name).map(|stock| (stock.since, stock.item.id.clone(), sale)))
        });
    }
    // A closed sale keeps its record of an item that a later one sells.
    stored.sort_by_key(|(since, ..)| *since);
    let mut sales: HashMap<CompactString, &Arc<Sale>> = stored.into_iter().map(|(_, id, sale)| (id, sale)).collect();
    sales.extend(config.sales.iter().flat_map(|sale| sale.stock.iter().map(move |(id, _)| (id.clone(), sale))));
    let parents: HashMap<_, _> = config.sales.iter().flat_map(|sale| sale.parents.iter().cloned()).collect();
    sales.retain(|id, _| !parents.contains_key(id));
    let line = |item: ItemKey| {
        let kept = previous.and_then(|previous| previous.catalog.get(&item.id)).filter(|kept| kept.line.item == item);
        kept.map_or_else(|| Arc::new(Line::new(ledger.shelf(&item), item.clone())), |kept| kept.line.clone())
    };
    let listing = |(id, sale): (CompactString, &Arc<Sale>)| {
        let listing = Listing { line: line(sale.item(&id)), sale: sale.clone() };
        (id, listing)
    };
    Catalog::new(sales.into_iter().map(listing).collect(), parents)
}
