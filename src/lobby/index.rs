//! Where each entrant stands. It is worked out from the ledger's pages, and so is the same on every gate.

use foldhash::HashMap;

use crate::sale::Book;
use crate::sale::pass::Entrant;
use crate::sale::queue::{Admissions, Entrants, Lane, Origin};

#[derive(Default)]
pub struct Index {
    pub lanes: [LaneIndex; 2],
    /// Set once the draw has been worked out here.
    pub admissions: Option<Admissions>,
    /// For each of those in the draw, by order of joining, their rank.
    pub ranks: Vec<u32>,
    /// Those who joined the public lane and then showed an invitation.
    in_both_lanes: Vec<Entrant>,
}

#[derive(Default)]
pub struct LaneIndex {
    /// By order of joining.
    positions: HashMap<Entrant, u32>,
    origins: HashMap<Origin, u32>,
    length: usize,
    last: Option<Entrant>,
}

impl LaneIndex {
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn has(&self, entrant: &Entrant) -> bool {
        self.positions.contains_key(entrant)
    }

    pub fn places_of(&self, origin: &Origin) -> u32 {
        self.origins.get(origin).copied().unwrap_or(0)
    }
}

impl Index {
    /// Takes in those who have joined since it last looked, through any gate.
    pub fn catch_up(&mut self, book: &Book, sale: &str) {
        let last_is_gone = |lane: Lane| {
            let known = &self.lanes[lane as usize];
            known.last.is_some()
                && known.last != Entrants { book, sale, lane }.from(known.length - 1).next().map(|(last, _)| last)
        };
        // The sale was archived, or a recovery rewrote its pages.
        if Lane::ALL.into_iter().any(last_is_gone) {
            *self = Self::default();
        }
        for lane in Lane::ALL {
            let [invited, public] = &mut self.lanes;
            let (known, other) = if lane == Lane::Invited { (invited, public) } else { (public, invited) };
            for (entrant, origin) in (Entrants { book, sale, lane }).from(known.length) {
                self.in_both_lanes.extend(other.has(&entrant).then_some(entrant));
                known.positions.entry(entrant).or_insert(known.length as u32);
                *known.origins.entry(origin).or_default() += 1;
                (known.length, known.last) = (known.length + 1, Some(entrant));
            }
        }
        let admissions = Admissions::of(book, sale).filter(|admissions| admissions.drawn as usize == self.ranks.len());
        if self.admissions.as_ref() != admissions {
            self.admissions = admissions.cloned();
        }
    }

    pub fn lengths(&self) -> [u32; 2] {
        self.lanes.each_ref().map(|lane| lane.length as u32)
    }

    /// How many have had their turn, or have it now.
    pub fn called(&self) -> u32 {
        self.admissions.iter().flat_map(|admissions| admissions.called).sum()
    }

    /// The entrant's best place. Before the draw a public rank is only the order of joining.
    pub fn place(&self, entrant: &Entrant) -> Option<(Lane, u32)> {
        let invited = self.lanes[Lane::Invited as usize].positions.get(entrant);
        invited.map(|position| (Lane::Invited, *position)).or_else(|| self.public_place(entrant))
    }

    /// The public places that were left for an invitation, to which nobody will come.
    pub fn vacated(&self) -> impl Iterator<Item = (Lane, u32)> {
        self.in_both_lanes.iter().filter_map(|entrant| self.public_place(entrant))
    }

    fn public_place(&self, entrant: &Entrant) -> Option<(Lane, u32)> {
        let position = *self.lanes[Lane::Public as usize].positions.get(entrant)?;
        Some((Lane::Public, self.ranks.get(position as usize).copied().unwrap_or(position)))
    }
}
