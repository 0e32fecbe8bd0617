//! What every store must do. Each case runs against the embedded store and against Redis.

use stockgate::sale::Outcome::{Applied, Conflict, Refused};
use stockgate::sale::rules::{self, Claim};
use stockgate::sale::{Bound, MAX_UNITS, Outcome, Transition, Verdict};

use super::stores::*;
use crate::harness::Redis;

macro_rules! for_both_stores {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[test]
            fn embedded() {
                $case(Store::open(None)).close();
            }

            #[test]
            fn redis() {
                let redis = Redis::start();
                $case(Store::open(Some(&redis))).close();
            }
        }
    )*};
}

for_both_stores!(
    a_rush_gets_the_stock_and_no_more,
    a_request_gets_all_of_its_items_or_none,
    a_buyer_at_the_limit_hears_that_first,
    doubts_count_against_their_address,
    a_repeat_changes_nothing,
    a_stale_transition_conflicts,
    a_tombstone_stops_a_late_reserve,
    releases_pay_off_an_excess_first,
    odd_text_and_large_numbers_survive_a_restart,
);

fn reserve(store: &Store, claim: &Claim) -> Outcome {
    store.apply(rules::reserve(std::slice::from_ref(claim), None, NOW))
}

fn settlement(store: &Store, claim: &Claim, verdict: Verdict) -> Transition {
    store.read(|book| rules::settle(book, book.get(&claim.id)?, &verdict.into(), NOW)).unwrap()
}

fn a_rush_gets_the_stock_and_no_more(store: Store) -> Store {
    store.stock("1", 100);
    let buyers = (0..600).map(|buyer| buyer.to_string());

    let outcomes = store.apply_together(buyers.map(|name| rules::reserve(&[claim(&name, "1", &name, 1)], None, NOW)));

    let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
    assert_eq!((count(Applied), count(Refused(Bound::Stock))), (100, 500));
    assert_eq!(store.counts("1").forwarded, 100);
    store
}

fn a_request_gets_all_of_its_items_or_none(store: Store) -> Store {
    store.stock("1", 2);
    store.stock("2", 1);
    let both = |units| rules::reserve(&[claim("a", "1", "ann", 2), claim("b", "2", "ann", units)], None, NOW);

    assert_eq!(store.apply(both(2)), Refused(Bound::Stock));
    assert_eq!(store.counts("1").available(), 2);
    assert_eq!(store.apply(both(1)), Applied);
    assert_eq!(reserve(&store, &claim("c", "never stocked", "bob", 1)), Refused(Bound::Stock));
    store
}

fn a_buyer_at_the_limit_hears_that_first(store: Store) -> Store {
    store.stock("1", 3);
    assert_eq!(reserve(&store, &claim("a", "1", "ann", 3)), Applied);

    assert_eq!(reserve(&store, &claim("b", "1", "ann", 1)), Refused(Bound::Buyer(3)));
    assert_eq!(reserve(&store, &claim("c", "1", "bob", 1)), Refused(Bound::Stock));
    store
}

fn doubts_count_against_their_address(store: Store) -> Store {
    store.stock("1", 5);
    let (anns, bobs) = (claim("a", "1", "ann", 1), rules::reserve(&[claim("b", "1", "bob", 1)], Some(1), NOW));
    reserve(&store, &anns);
    store.follow(|book| rules::expire(book, book.get(&anns.id)?, DEADLINE));

    assert_eq!(store.apply(bobs.clone()), Refused(Bound::Address(0)));
    store.apply(settlement(&store, &anns, Verdict::Sold));
    assert_eq!(store.apply(bobs), Applied);
    store
}

fn a_repeat_changes_nothing(store: Store) -> Store {
    store.stock("1", 1);
    let anns = claim("a", "1", "ann", 1);
    assert_eq!([reserve(&store, &anns), reserve(&store, &anns)], [Applied; 2]);
    let release = settlement(&store, &anns, Verdict::Refused);

    assert_eq!(store.apply_together([release.clone(), release]), [Applied; 2]);

    assert_eq!(reserve(&store, &claim("b", "1", "bob", 2)), Refused(Bound::Stock));
    assert_eq!(reserve(&store, &claim("c", "1", "bob", 1)), Applied);
    store
}

fn a_stale_transition_conflicts(store: Store) -> Store {
    store.stock("1", 1);
    let anns = claim("a", "1", "ann", 1);
    reserve(&store, &anns);
    let rivals = [Verdict::Sold, Verdict::Refused].map(|verdict| settlement(&store, &anns, verdict));

    assert_eq!(store.apply_together(rivals), [Applied, Conflict]);
    assert_eq!((store.counts("1").sold, store.counts("1").available()), (1, 0));
    store
}

fn a_tombstone_stops_a_late_reserve(store: Store) -> Store {
    store.stock("1", 1);
    let anns = claim("a", "1", "ann", 1);

    store.follow(|book| rules::withdraw(book, &anns, NOW));

    assert_eq!(reserve(&store, &anns), Conflict);
    store.follow(|book| rules::prune(book.get(&anns.id)?, NOW + 3_600_001));
    assert!(store.read(|book| book.get(&anns.id).is_none()));
    assert_eq!(store.counts("1").available(), 1);
    store
}

fn releases_pay_off_an_excess_first(store: Store) -> Store {
    store.stock("1", 2);
    let claims = ["ann", "bob"].map(|buyer| claim(buyer, "1", buyer, 1));
    claims.iter().for_each(|claim| assert_eq!(reserve(&store, claim), Applied));
    store.stock("1", 1);
    assert_eq!(store.counts("1").over(), 1);

    for (released, outcome) in claims.iter().zip([Refused(Bound::Stock), Applied]) {
        store.apply(settlement(&store, released, Verdict::Refused));
        assert_eq!(reserve(&store, &claim("c", "1", "cat", 1)), outcome);
    }
    store
}

fn odd_text_and_large_numbers_survive_a_restart(store: Store) -> Store {
    let odd = "\"version\":7 {张三}\\\r\n";
    let bulk = Claim { max_per_buyer: None, ..claim("a", odd, odd, MAX_UNITS - 1) };
    store.stock(odd, MAX_UNITS);
    store.stock(odd, MAX_UNITS - 1);
    assert_eq!(reserve(&store, &bulk), Applied);
    assert_eq!(store.apply(settlement(&store, &bulk, Verdict::Sold)), Applied);

    let store = store.reopen();

    assert_eq!(store.counts(odd).sold, i64::from(MAX_UNITS - 1));
    assert_eq!(reserve(&store, &claim("b", odd, "bob", 1)), Refused(Bound::Stock));
    store
}
