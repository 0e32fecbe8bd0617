//! Takes the shop's records to the ledger a slice at a time. Nearly all are agreed already, and only the rest need
//! the ledger to stand still.

use foldhash::HashSet;

use super::records::{Findings, OrderLine, Snapshot, is_agreed, judge};
use super::{Book, Entry, Id, Millis, Reservation, State};

/// `look` lends the book for a moment. It may change between two looks.
pub fn reconcile(look: impl Fn(&mut dyn FnMut(&Book)), snapshot: &Snapshot, now: Millis) -> Findings {
    let mut agreed = Vec::with_capacity(snapshot.lines.len());
    for slice in snapshot.lines.chunks(Book::SLICE) {
        look(&mut |book| agreed.extend(slice.iter().map(|line| is_agreed(book, line))));
    }
    let rest: Vec<OrderLine> = snapshot
        .lines
        .iter()
        .zip(&agreed)
        .filter(|(_, is_agreed)| !**is_agreed)
        .map(|(line, _)| line.clone())
        .collect();

    let (has_agreed_lines, mut findings) = (agreed.contains(&true), Findings::default());
    look(&mut |book| findings = judge(book, &Snapshot { lines: &rest, ..*snapshot }, has_agreed_lines, now));

    let mut is_counted = findings.is_counted.into_iter();
    findings.is_counted = agreed.into_iter().map(|is_agreed| is_agreed || is_counted.next() == Some(true)).collect();
    if snapshot.absent_after.is_some() {
        findings.sold_without_record += count_missing_orders(look, snapshot);
    }
    findings
}

/// Sales whose order the records should show by now, and do not.
fn count_missing_orders(look: impl Fn(&mut dyn FnMut(&Book)), snapshot: &Snapshot) -> usize {
    let shown: HashSet<_> = snapshot.lines.iter().map(|line| (&line.order, &line.item)).collect();
    let is_missing = |entry: &Entry| match entry.reservation() {
        Some(Reservation { state: State::Sold, order: Some(order), item, .. }) => {
            snapshot.is_overdue(entry) && (snapshot.covers)(item) && !shown.contains(&(order, item))
        }
        _ => false,
    };
    let (mut count, mut next) = (0, Some(Id::from(Reservation::PREFIX)));
    while let Some(first) = next.take_if(|id| id.starts_with(Reservation::PREFIX)) {
        look(&mut |book| {
            let (entries, after) = book.slice(&first);
            count += entries.filter(|entry| is_missing(entry)).count();
            next = after;
        });
    }
    count
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::sale::records::OrderStatus;
    use crate::sale::{ItemKey, Record};

    #[test]
    fn each_line_and_each_sale_counts_once_across_slices() {
        let (item, mut book, mut lines) = (ItemKey { sale: "phones".into(), id: "1".into() }, Book::default(), vec![]);
        for serial in 0..3 * Book::SLICE as u32 {
            let (order, address) = (Id::from(serial.to_string()), [10, 0, 0, 1].into());
            let sold = Reservation {
                item: item.clone(),
                buyer: order.clone(),
                units: 1,
                state: State::Sold,
                address,
                at: 0,
                owner: "gate".into(),
                deadline: 0,
                order: Some(order.clone()),
                cart: None,
            };
            let id = Reservation::id(0, 0, serial);
            book.put(Arc::new(Entry { id, version: 1, changed: 0, record: Record::Reservation(sold) }));
            let line = |order, status| OrderLine {
                order,
                item: item.clone(),
                units: 1,
                status,
                created: 0,
                buyer: None,
                email: None,
                address: None,
                is_during_sale: true,
            };
            lines.push(match serial % 3 {
                0 => line(order, OrderStatus::Sold),
                1 => line(order, OrderStatus::Cancelled),
                _ => line(order + "-unknown", OrderStatus::Cancelled),
            });
        }

        let snapshot = Snapshot { lines: &lines, began: 10, absent_after: Some(1), covers: &|_| true };
        let findings = reconcile(|read| read(&book), &snapshot, 10);
        assert_eq!((findings.changes.len(), findings.sold_without_record), (Book::SLICE, Book::SLICE));
        assert_eq!(findings.is_counted, [true, true, false].repeat(Book::SLICE));
    }
}
