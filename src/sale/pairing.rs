//! Guesses which reservation an order belongs to, where no reply named the order.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::party::is_pseudonym;
use super::records::{CLOCK_SLACK, OrderLine, OrderStatus, Snapshot};
use super::{Book, Entry, Id, ItemKey, Reservation, State};

pub type Held<'b> = (&'b Arc<Entry>, &'b Reservation);

/// What a line and a reservation can have in common, surest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clue<'a> {
    Buyer(&'a str),
    Email(&'a str),
    Address(IpAddr),
    /// Only the item. Enough to keep the counts right for units that are known to be sold.
    Nothing,
}

const TIERS: usize = 4;
/// Who chooses, and by which clue. A sale surely has an order and a doubt may have none, so only its buyer's id lets
/// a doubt go before a sale.
const ROUNDS: [(State, usize); 7] = {
    use State::{InDoubt, Sold};
    [(Sold, 0), (Sold, 1), (InDoubt, 0), (Sold, 2), (Sold, 3), (InDoubt, 1), (InDoubt, 2)]
};

pub struct Pair<'a> {
    pub line: usize,
    pub reservation: Held<'a>,
    /// False while the guess could still prove wrong at a cost. Once written, it is never revised.
    pub is_settled: bool,
}

pub struct Pairing<'a> {
    snapshot: &'a Snapshot<'a>,
    /// Newest first.
    by_clue: HashMap<(&'a ItemKey, Clue<'a>), Vec<Held<'a>>>,
    in_flight: Vec<&'a Reservation>,
    /// Doubts whose late reply may still come.
    lingering: Vec<&'a Reservation>,
    paired: HashSet<&'a Id>,
}

impl<'a> Pairing<'a> {
    pub fn new(book: &'a Book, snapshot: &'a Snapshot<'a>, candidates: &[Held<'a>]) -> Self {
        let mut by_clue: HashMap<_, Vec<Held>> = HashMap::default();
        for &(entry, held) in candidates.iter().rev().filter(|(_, held)| held.order.is_none()) {
            for clue in reservation_clues(held).into_iter().flatten() {
                by_clue.entry((&held.item, clue)).or_default().push((entry, held));
            }
        }
        let in_flight = book.held().filter_map(|entry| entry.reservation()).filter(|held| held.is_being_ordered());
        let doubts = book.doubts().filter_map(|entry| entry.reservation());
        let lingering = doubts.filter(|held| !held.is_hold() && held.deadline > snapshot.began).collect();
        Self { snapshot, by_clue, in_flight: in_flight.collect(), lingering, paired: HashSet::default() }
    }

    pub fn has_paired(&self, entry: &Entry) -> bool {
        self.paired.contains(&entry.id)
    }

    pub fn may_be_in_flight(&self, line: &OrderLine) -> bool {
        self.in_flight.iter().any(|held| could_be(line, held))
    }

    /// Pairs one to one, and leaves in `waiting` the lines that fit nothing.
    pub fn pair(&mut self, waiting: &mut Vec<usize>, is_eligible: impl Fn(&OrderLine, &Held) -> bool) -> Vec<Pair<'a>> {
        let (lines, mut pairs) = (self.snapshot.lines, Vec::new());
        for (state, tier) in ROUNDS {
            if waiting.is_empty() {
                break;
            }
            // Or each line would pass over every reservation that an earlier round took by a better clue.
            self.by_clue.values_mut().for_each(|list| list.retain(|(entry, _)| !self.paired.contains(&entry.id)));
            // A doubt is never released by a cancelled order while a standing one could be its.
            let comes_last = |line: &OrderLine| state == State::InDoubt && line.status == OrderStatus::Cancelled;
            // One from just before the sale comes after the others, or the buyer's real order would count a second time.
            waiting.sort_by_key(|&at| (comes_last(&lines[at]), !lines[at].is_during_sale, lines[at].created));
            for needs_same_units in [true, false] {
                waiting.retain(|&index| {
                    let fits = |candidate: &Held| {
                        let has_units = !needs_same_units || candidate.1.units == lines[index].units;
                        candidate.1.state == state && has_units && is_eligible(&lines[index], candidate)
                    };
                    self.find(index, tier, fits).map(|pair| pairs.push(pair)).is_none()
                });
            }
        }
        pairs
    }

    fn find(&mut self, index: usize, tier: usize, fits: impl Fn(&Held) -> bool) -> Option<Pair<'a>> {
        let (snapshot, line) = (self.snapshot, &self.snapshot.lines[index]);
        let clue = line_clues(line)[tier]?;
        let list = self.by_clue.get_mut(&(&line.item, clue))?;
        let is_free = |(entry, _): &Held| !self.paired.contains(&entry.id);
        let (entry, held) = list.remove(list.iter().rposition(|candidate| fits(candidate) && is_free(candidate))?);

        let is_ripe = snapshot.is_ripe(entry);
        let frees_units = line.status == OrderStatus::Cancelled || line.units < held.units;
        let is_contested = held.state == State::InDoubt
            && (list
                .iter()
                .any(|rival| is_free(rival) && could_be(line, rival.1) && !(is_ripe && snapshot.is_ripe(rival.0)))
                || self
                    .in_flight
                    .iter()
                    .any(|rival| could_be(line, rival) && reservation_clues(rival)[tier] == Some(clue)));
        // A reply that then named this order would pass for a repeat of this sale, and give its own units back.
        let may_yet_be_named = held.state == State::Sold
            && self.in_flight.iter().chain(&self.lingering).any(|rival| could_be(line, rival));
        self.paired.insert(&entry.id);
        let is_settled = !is_contested && !may_yet_be_named && (is_ripe || !frees_units);
        Some(Pair { line: index, reservation: (entry, held), is_settled })
    }
}

fn reservation_clues(held: &Reservation) -> [Option<Clue<'_>>; TIERS] {
    let email = held.cart.as_ref().and_then(|cart| cart.email.as_deref());
    let is_sold = held.state == State::Sold;
    [
        Some(Clue::Buyer(&held.buyer)),
        email.map(Clue::Email),
        Some(Clue::Address(held.address)),
        is_sold.then_some(Clue::Nothing),
    ]
}

fn line_clues(line: &OrderLine) -> [Option<Clue<'_>>; TIERS] {
    let (buyer, email) = (line.buyer.as_deref(), line.email.as_deref());
    [buyer.map(Clue::Buyer), email.map(Clue::Email), line.address.map(Clue::Address), Some(Clue::Nothing)]
}

/// Nothing rules it out: the order is no older than the reservation, and they do not name two different members.
pub fn could_be(line: &OrderLine, held: &Reservation) -> bool {
    line.item == held.item && line.created + CLOCK_SLACK >= held.at && buyers_agree(line, held)
}

pub fn buyers_agree(line: &OrderLine, held: &Reservation) -> bool {
    is_pseudonym(&held.buyer) || line.buyer.as_ref().is_none_or(|buyer| *buyer == held.buyer)
}
