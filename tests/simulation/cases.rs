//! Faults that the simulation and the chaos runs have found, each cut down to a few records.

use stockgate::sale::records::{CLOCK_SLACK, OrderLine, OrderStatus, Snapshot};
use stockgate::sale::{
    Book, Cart, ItemKey, Millis, Record, Reservation, Stage, State, Transition, Verdict, rules, sifting,
};

use crate::store;

const ABSENT_AFTER: Millis = 300_000;
const SOON: Millis = 10_000;
const LATER: Millis = ABSENT_AFTER + SOON;

fn item() -> ItemKey {
    ItemKey { sale: "s".into(), id: "1".into() }
}

fn held(buyer: &str, state: State) -> Reservation {
    let (buyer, address, owner) = (buyer.into(), [10, 0, 0, 1].into(), "gate".into());
    Reservation { item: item(), buyer, units: 1, state, address, at: 0, owner, deadline: 0, order: None, cart: None }
}

fn by_cart(stage: Stage, reservation: Reservation) -> Reservation {
    Reservation {
        cart: Some(Box::new(Cart { stage, holder: None, until: 1, email: Some("~e".into()) })),
        ..reservation
    }
}

fn line(order: &str, buyer: Option<&str>, status: OrderStatus) -> OrderLine {
    let (order, buyer, email) = (order.into(), buyer.map(Into::into), Some("~e".into()));
    OrderLine { order, item: item(), units: 1, status, created: 0, buyer, email, address: None, is_during_sale: true }
}

fn apply(book: &mut Book, changes: impl IntoIterator<Item = Transition>) {
    changes.into_iter().flat_map(|change| change.writes).for_each(|change| store::write(book, &change));
}

/// Their ids are r0, r1 and so on.
fn book_of(reservations: impl IntoIterator<Item = Reservation>) -> Book {
    let create = |(index, held)| Transition::create(format!("r{index}").into(), Record::Reservation(held), 0);
    let mut book = Book::default();
    apply(&mut book, reservations.into_iter().enumerate().map(create));
    book
}

fn read(book: &mut Book, lines: &[OrderLine], began: Millis) {
    let snapshot = Snapshot { lines, began, absent_after: Some(ABSENT_AFTER), covers: &|_| true };
    let findings = sifting::reconcile(|read| read(book), &snapshot, began);
    apply(book, findings.changes.into_iter().map(|(_, change)| change));
}

fn settle(book: &mut Book, id: &str, verdict: Verdict) {
    let change = rules::settle(book, book.get(id).unwrap(), &verdict.into(), 0);
    apply(book, change);
}

fn states(book: &Book) -> Vec<State> {
    book.reservations().map(|(_, held)| held.state).collect()
}

#[test]
fn the_late_reply_to_an_add_sells_nothing() {
    let mut book = book_of([by_cart(Stage::Adding, held("ann", State::Forwarded))]);
    settle(&mut book, "r0", Verdict::Unknown);
    let lapse = rules::expire(&book, book.get("r0").unwrap(), SOON);
    apply(&mut book, lapse);
    settle(&mut book, "r0", Verdict::Sold);
    assert_eq!(states(&book), [State::Released]);
}

#[test]
fn a_doubt_does_not_take_the_order_of_a_sale() {
    for (buyer, named) in [("ann", Some("ann")), ("~guest", None)] {
        let mut book = book_of([by_cart(Stage::Added, held(buyer, State::InDoubt)), held(buyer, State::Sold)]);
        read(&mut book, &[line("1", named, OrderStatus::Sold)], LATER);
        assert_eq!(states(&book), [State::Released, State::Sold], "{buyer}");
    }
}

#[test]
fn a_doubt_does_not_take_the_order_of_a_request_in_flight() {
    let mut book = book_of([held("ann", State::InDoubt), held("ann", State::Forwarded)]);
    read(&mut book, &[line("1", Some("ann"), OrderStatus::Sold)], LATER);
    assert_eq!(states(&book), [State::InDoubt, State::Forwarded]);
}

#[test]
fn a_sale_does_not_take_an_order_that_a_reply_may_yet_name() {
    for state in [State::Forwarded, State::InDoubt] {
        let mut book = book_of([held("ann", State::Sold), Reservation { deadline: LATER, ..held("ann", state) }]);
        read(&mut book, &[line("1", Some("ann"), OrderStatus::Sold)], SOON);

        let news = rules::News { order: Some("1".into()), ..Verdict::Sold.into() };
        let reply = rules::settle(&book, book.get("r1").unwrap(), &news, SOON);
        apply(&mut book, reply);

        assert_eq!(states(&book), [State::Sold, State::Sold], "{state:?}");
    }
}

#[test]
fn two_doubts_wait_until_both_orders_would_show() {
    let mut book = book_of([held("ann", State::InDoubt), held("ann", State::InDoubt)]);
    let lines = [line("1", Some("ann"), OrderStatus::Sold)];
    read(&mut book, &lines, SOON);
    assert_eq!(states(&book), [State::InDoubt, State::InDoubt]);
    read(&mut book, &lines, LATER);
    assert_eq!(states(&book), [State::Sold, State::Released]);
}

#[test]
fn a_doubt_is_kept_while_an_uncounted_order_could_be_its() {
    let mut book = book_of([held("ann", State::InDoubt), held("bob", State::Forwarded)]);
    read(&mut book, &[line("1", None, OrderStatus::Sold)], LATER);
    assert_eq!(states(&book), [State::InDoubt, State::Forwarded]);
}

#[test]
fn a_guess_frees_no_units_early() {
    let mut book = book_of([Reservation { units: 2, ..held("ann", State::InDoubt) }]);
    let lines = [line("1", Some("ann"), OrderStatus::Sold)];
    read(&mut book, &lines, SOON);
    assert_eq!(book.counts(&item()).taken(), 2);
    read(&mut book, &lines, LATER);
    assert_eq!((book.counts(&item()).taken(), states(&book)), (1, vec![State::Sold]));
}

#[test]
fn an_unanswered_retry_outlives_the_cancelled_order_that_it_took_over() {
    let retry = Reservation { order: Some("1".into()), ..by_cart(Stage::Added, held("ann", State::InDoubt)) };
    let (mut book, lines) = (book_of([retry]), [line("1", Some("ann"), OrderStatus::Cancelled)]);
    read(&mut book, &lines, SOON);
    assert_eq!(states(&book), [State::InDoubt]);
    read(&mut book, &lines, LATER);
    assert_eq!(states(&book), [State::Cancelled]);
}

#[test]
fn a_sale_that_the_records_showed_first_counts_once() {
    for at in [0, 2 * CLOCK_SLACK] {
        let (mut book, lines) = (Book::default(), [line("1", Some("ann"), OrderStatus::Sold)]);
        read(&mut book, &lines, SOON);
        let sale = Record::Reservation(Reservation { at, ..held("ann", State::Sold) });
        apply(&mut book, [Transition::create("r0".into(), sale, at)]);
        assert_eq!(book.counts(&item()).sold, 2);
        read(&mut book, &lines, at + LATER);
        assert_eq!(book.counts(&item()).sold, 1, "reserved at {at}");
    }
}

#[test]
fn a_retry_that_is_answered_with_an_older_order_keeps_the_failed_one_counted() {
    let older = Reservation { order: Some("1".into()), ..held("ann", State::Sold) };
    let retry = Reservation { order: Some("2".into()), ..by_cart(Stage::Failed, held("ann", State::Forwarded)) };
    let mut book = book_of([older, retry]);
    let news = rules::News { order: Some("1".into()), ..Verdict::Sold.into() };
    let change = rules::settle(&book, book.get("r1").unwrap(), &news, 0);
    apply(&mut book, change);
    assert_eq!((states(&book), book.of_order("2").count()), (vec![State::Sold, State::InDoubt], 1));
}
