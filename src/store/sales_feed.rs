//! Reservations in the order in which this run learnt that they were sold, for whoever follows the winners.

use crate::sale::Id;

#[derive(Default)]
pub struct SalesFeed {
    /// With numbers that stay, since followers hold them as cursors.
    sales: Vec<(u64, Id)>,
    next: u64,
    removed: usize,
}

impl SalesFeed {
    pub fn push(&mut self, id: Id) {
        self.sales.push((self.next, id));
        self.next += 1;
    }

    /// A sale has left the ledger. The feed is swept once half of them have.
    pub fn note_removal(&mut self, is_kept: impl Fn(&Id) -> bool) {
        self.removed += 1;
        if self.removed * 2 > self.sales.len() {
            self.sales.retain(|(_, id)| is_kept(id));
            self.sales.shrink_to_fit();
            self.removed = 0;
        }
    }

    /// Up to `most` from the cursor on, the next cursor, and whether there are more.
    pub fn since(&self, cursor: u64, most: usize) -> (impl Iterator<Item = &Id>, u64, bool) {
        let rest = &self.sales[self.sales.partition_point(|(number, _)| *number < cursor)..];
        let following = rest.get(most).map(|(number, _)| *number);
        (rest.iter().take(most).map(|(_, id)| id), following.unwrap_or(self.next), following.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_keeps_its_place_when_earlier_sales_are_swept_out() {
        let mut feed = SalesFeed::default();
        ["a", "b", "c", "d", "e"].into_iter().for_each(|id| feed.push(id.into()));
        let (_, cursor, has_more) = feed.since(0, 4);
        assert!(has_more);

        (0..3).for_each(|_| feed.note_removal(|id| id.as_str() > "c"));

        assert_eq!(feed.since(0, 9).0.collect::<Vec<_>>(), ["d", "e"]);
        let (ids, cursor, has_more) = feed.since(cursor, 9);
        assert_eq!((ids.cloned().collect(), cursor, has_more), (vec![Id::from("e")], 5, false));
    }
}
