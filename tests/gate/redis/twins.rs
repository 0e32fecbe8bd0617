//! Copies of a ledger agree: the embedded store with Redis, and one gate's with another's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use stockgate::sale::queue::{Entrants, Lane};
use stockgate::sale::{Book, Counter, Entry, Millis, Outcome, Transition, Verdict, rules};

use super::fleet::{LEDGER_KEY, fields};
use super::stores::*;
use crate::harness::{Redis, wait_until};

/// All but the roster, which only a shared ledger has.
fn records(store: &Store) -> Vec<Arc<Entry>> {
    store.read(|book| book.starting_with("").filter(|entry| entry.member().is_none()).cloned().collect())
}

fn random_transition(random: &mut Rng, book: &Book, step: usize) -> Option<Transition> {
    let now = NOW + step as Millis;
    let (item_id, buyer) = (random.u8(1..4).to_string(), random.u8(..40).to_string());
    let mut fresh = claim(&step.to_string(), &item_id, &buyer, random.u32(1..3));
    fresh.reservation.address = [192, 0, 2, random.u8(..6)].into();
    let recent = format!("r{}", step.saturating_sub(random.usize(1..40)));
    let verdict = random.choice([Verdict::Sold, Verdict::Refused, Verdict::Refused, Verdict::Unknown])?;
    match random.u8(..20) {
        0 => rules::set_total(book, &item(&item_id), random.u32(..10 + step as u32 / 8), now),
        1..=5 => Some(rules::reserve(&[fresh], Some(4), now)),
        6 => Some(rules::reserve(&[fresh, claim(&format!("{step}b"), "1", "bundler", 1)], None, now)),
        7 => rules::withdraw(book, &fresh, now),
        8 => rules::expire(book, book.get(&recent)?, DEADLINE),
        9 => rules::prune(book.get(&recent)?, Millis::MAX),
        _ => rules::settle(book, book.get(&recent)?, &verdict.into(), now),
    }
}

#[test]
fn both_stores_make_the_same_of_seeded_operations() {
    let mut kinds = BTreeSet::new();
    for seed in 0..3 {
        let redis = Redis::start();
        let (embedded, shared) = (Store::open(None), Store::open(Some(&redis)));
        let (mut random, mut history) = (Rng::with_seed(seed), Vec::<Transition>::new());
        for round in 0..100 {
            // A batch is made from one view, so its transitions can collide. One is an echo from the recent past.
            let steps = round * 12..(round + 1) * 12;
            let mut batch: Vec<_> =
                embedded.read(|book| steps.filter_map(|step| random_transition(&mut random, book, step)).collect());
            batch.extend(random.choice(&history[history.len().saturating_sub(10)..]).cloned());
            history.extend(batch.clone());

            let outcomes = embedded.apply_together(batch.clone());
            assert_eq!(shared.apply_together(batch), outcomes, "seed {seed}, round {round}");
            kinds.extend(outcomes.iter().map(|outcome| format!("{outcome:?}").replace(char::is_numeric, "")));
        }

        assert_eq!(records(&shared), records(&embedded), "seed {seed}");
        let in_redis = fields(&redis, "r:").into_values().map(|json| serde_json::from_str::<Entry>(&json).unwrap());
        let in_redis: Vec<_> = in_redis.filter(|entry| entry.member().is_none()).map(Arc::new).collect();
        assert_eq!(in_redis, records(&embedded), "seed {seed}");
        let counters = history.iter().flat_map(|transition| &transition.moves).map(|step| &step.counter);
        let value =
            |counter: &Counter| (counter.as_str().into(), embedded.read(|book| book.counter(counter)).to_string());
        let in_book: BTreeMap<String, _> = counters.map(value).filter(|(_, value)| value != "0").collect();
        assert_eq!(fields(&redis, "c:"), in_book, "seed {seed}");
        shared.close();
    }
    assert_eq!(kinds.len(), 5, "some outcome never came: {kinds:?}");
}

#[test]
fn a_gate_catches_up_however_much_it_missed() {
    let redis = Redis::start();
    let (writer, mut reader) = (Store::open(Some(&redis)), Store::open(Some(&redis)));
    writer.stock("gone", 1);
    wait_until("the first item", || reader.counts("gone").total == 1);

    // More than a page of the feed, and then more than the feed holds.
    for rounds in [3, 66] {
        reader = reader.reopen_after(|| {
            if rounds == 66 {
                writer.follow(|book| Some(Transition::delete(book.get("sphones/gone")?)));
            }
            for round in 0..rounds {
                let restock =
                    |book: &Book, id: u32| rules::set_total(book, &item(&id.to_string()), rounds + round, NOW);
                writer.follow(|book| Transition::all((0..1000).filter_map(|id| restock(book, id))));
            }
        });
        assert!(records(&reader) == records(&writer), "after {rounds} rounds");
    }

    assert_eq!(fields(&redis, "f:").len(), 65_536);
    assert_eq!(reader.apply(rules::reserve(&[claim("a", "7", "ann", 1)], None, NOW)), Outcome::Applied);
    [writer, reader].into_iter().for_each(Store::close);
}

#[test]
fn large_records_arrive_whole_in_small_replies() {
    let redis = Redis::start();
    let writer = Store::open(Some(&redis));
    let crowd = vec![Default::default(); 100_000];
    let reader = Store::open(Some(&redis)).reopen_after(|| {
        writer.follow(|book| Entrants { book, sale: "phones", lane: Lane::Public }.append(0, &crowd, NOW));
    });
    let newcomer = Store::open(Some(&redis));
    assert!(records(&reader) == records(&writer) && records(&newcomer) == records(&writer));

    let epoch: String = redis.query(&format!("HGET {LEDGER_KEY} epoch"));
    let script = redis::Script::new(include_str!("../../../lua/apply.lua"));
    let from_the_start = format!("EVALSHA {} 1 {LEDGER_KEY} {epoch} 0 unused", script.get_hash());
    let (status, _, _, feed, _): (String, String, u64, Vec<String>, Vec<i64>) = redis.query(&from_the_start);
    assert!(status == "behind" && feed.concat().len() < 1_100_000, "{status}");
    [writer, reader, newcomer].into_iter().for_each(Store::close);
}

#[test]
fn the_latest_total_survives_a_restore_despite_deletions_and_slow_clocks() {
    let mut redis = Redis::start();
    let store = Store::open(Some(&redis));
    let set_total = |item_id, total, now| store.follow(|book| rules::set_total(book, &item(item_id), total, now));
    for total in [100, 200] {
        ["remade", "slow"].into_iter().for_each(|item_id| set_total(item_id, total, NOW));
    }
    redis.run("SAVE");
    store.follow(|book| Some(Transition::delete(book.get("sphones/remade")?)));
    set_total("remade", 5, NOW + 1);
    set_total("slow", 5, NOW - 1);

    redis.kill();
    redis.resume();

    wait_until("the lower totals", || fields(&redis, "c:f").values().all(|free| free == "5"));
    assert_eq!((store.counts("remade").total, store.counts("slow").total), (5, 5));
    store.close();
}
