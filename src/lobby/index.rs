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
            let known = &mut self.lanes[lane as usize];
            for (entrant, origin) in (Entrants { book, sale, lane }).from(known.length) {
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
        let in_lane = |lane: Lane| Some((lane, *self.lanes[lane as usize].positions.get(entrant)?));
        let drawn =
            |(lane, position): (Lane, u32)| (lane, self.ranks.get(position as usize).copied().unwrap_or(position));
        in_lane(Lane::Invited).or_else(|| in_lane(Lane::Public).map(drawn))
    }
}
