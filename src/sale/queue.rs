//! The queue as the ledger keeps it: pages of entrants in order of joining, and one record of who has been let in.

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

use super::pass::Entrant;
use super::{Book, Id, Millis, Record, Transition};

/// Entrants to a record. Many, so that each costs little; few, so that adding one rewrites little.
const PAGE: usize = 128;
const SIZE: usize = size_of::<Entrant>() + size_of::<Origin>();

/// What places are capped by: an address, or an invitation's code.
pub type Origin = [u8; 8];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Goes first, in order of joining.
    Invited,
    Public,
}

impl Lane {
    pub const ALL: [Self; 2] = [Self::Invited, Self::Public];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub sale: CompactString,
    /// Each entrant's name and then their origin.
    #[serde(serialize_with = "hex::serialize", deserialize_with = "exact_hex")]
    pub entrants: Vec<u8>,
}

/// `hex` grows its vector by doubling, and the spare room would stay for as long as the page.
fn exact_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let mut bytes = vec![0; text.len() / 2];
    hex::decode_to_slice(text, &mut bytes).map(|()| bytes).map_err(serde::de::Error::custom)
}

/// One lane of one sale's queue.
#[derive(Clone, Copy)]
pub struct Entrants<'a> {
    pub book: &'a Book,
    pub sale: &'a str,
    pub lane: Lane,
}

impl<'a> Entrants<'a> {
    /// From the `start`th to have joined.
    pub fn from(self, start: usize) -> impl Iterator<Item = (Entrant, Origin)> + 'a {
        // Only the last page may be short, so one that is not there, or not full, is the end.
        let mut is_over = false;
        let pages = (start / PAGE..).map_while(move |number| {
            let page = self.page(number).filter(|_| !is_over)?;
            is_over = page.len() < PAGE * SIZE;
            Some(page)
        });
        let split = |bytes: &[u8]| bytes.first_chunk().copied().zip(bytes.last_chunk().copied());
        pages.flat_map(|page| page.chunks_exact(SIZE)).skip(start % PAGE).filter_map(split)
    }

    /// Adds to a lane that is `length` long. Two gates that do so at once write the same page, so one must try again.
    pub fn append(self, length: usize, joining: &[(Entrant, Origin)], now: Millis) -> Option<Transition> {
        let mut bytes = self.page(length / PAGE).unwrap_or_default().to_vec();
        bytes.extend(joining.iter().flat_map(|(entrant, origin)| entrant.iter().chain(origin)));
        Transition::all(bytes.chunks(PAGE * SIZE).zip(length / PAGE..).filter_map(|(entrants, number)| {
            let page = Page { sale: self.sale.into(), entrants: entrants.to_vec() };
            self.book.put_transition(self.id(number), Record::QueuePage(page), now)
        }))
    }

    fn page(self, number: usize) -> Option<&'a [u8]> {
        if let Record::QueuePage(page) = &self.book.get(&self.id(number))?.record { Some(&page.entrants) } else { None }
    }

    fn id(self, number: usize) -> Id {
        format_compact!("q{}/{}/{number:06x}", self.sale, self.lane as u8)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Admissions {
    pub sale: CompactString,
    /// How many of the public lane joined before the opening, and so are shuffled.
    pub drawn: u32,
    /// For each lane, how many have had their turn or have it now.
    pub called: [u32; 2],
    pub turns: Vec<Turn>,
}

/// Some ranks of a lane, which may buy until a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub lane: Lane,
    pub ranks: std::ops::Range<u32>,
    pub until: Millis,
}

impl Admissions {
    /// `None` until the draw.
    pub fn of<'b>(book: &'b Book, sale: &str) -> Option<&'b Self> {
        if let Record::Admissions(admissions) = &book.get(&Self::id(sale))?.record { Some(admissions) } else { None }
    }

    /// Closes the draw on the `joined` who are in the public lane so far.
    pub fn draw(book: &Book, sale: &str, joined: usize, now: Millis) -> Option<Transition> {
        let drawn = Self { sale: sale.into(), drawn: joined as u32, ..Self::default() };
        Self::of(book, sale).is_none().then(|| Transition::create(Self::id(sale), Record::Admissions(drawn), now))
    }

    pub fn turns(&self, now: Millis) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(move |turn| now < turn.until)
    }

    /// Gives the next `count` their turn, the invited first. `lengths` are the lanes'.
    pub fn call(
        &self,
        book: &Book,
        mut count: u32,
        lengths: [u32; 2],
        until: Millis,
        now: Millis,
    ) -> Option<Transition> {
        let mut next = Self { turns: self.turns(now).cloned().collect(), ..self.clone() };
        for lane in Lane::ALL {
            let called = &mut next.called[lane as usize];
            let ranks = *called..lengths[lane as usize].min(called.saturating_add(count));
            if !ranks.is_empty() {
                (*called, count) = (ranks.end, count - ranks.len() as u32);
                next.turns.push(Turn { lane, ranks, until });
            }
        }
        book.put_transition(Self::id(&self.sale), Record::Admissions(next.clone()), now)
            .filter(|_| next.called != self.called)
    }

    fn id(sale: &str) -> Id {
        format_compact!("n{sale}")
    }
}

/// What is published before the draw.
pub fn commitment(seed: &[u8; 32]) -> String {
    hex::encode(Sha256::digest(seed))
}

/// The entrants' indexes in the order that the seed gives them: by the SHA-256 of the seed and then the name. When
/// each joined plays no part.
pub fn shuffle(seed: &[u8; 32], entrants: &[Entrant]) -> Vec<u32> {
    let lot = |index: u32| Sha256::new().chain_update(seed).chain_update(entrants[index as usize]).finalize();
    // Only a tie in the first bytes needs the whole hash again, which saves keeping it.
    let start = |index: u32| lot(index)[..4].iter().fold(0u32, |number, byte| number << 8 | u32::from(*byte));
    let mut order: Vec<(u32, u32)> = (0..entrants.len() as u32).map(|index| (start(index), index)).collect();
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| lot(a.1)[..].cmp(&lot(b.1)[..])));
    order.into_iter().map(|(_, index)| index).collect()
}
