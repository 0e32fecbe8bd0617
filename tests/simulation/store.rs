//! Redis, as `lua/apply.lua` makes it behave: one history of transitions, and counters kept by their moves alone.

use std::collections::HashMap;

use stockgate::sale::{Book, Counter, Outcome, Transition, Write};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub epoch: u32,
    pub seq: usize,
}

#[derive(Default)]
pub struct Store {
    pub book: Book,
    pub counters: HashMap<Counter, i64>,
    history: Vec<Transition>,
    restarts: u32,
}

impl Store {
    pub fn position(&self) -> Position {
        Position { epoch: self.restarts + 1, seq: self.history.len() }
    }

    pub fn apply(&mut self, transition: &Transition) -> Outcome {
        let outcome = self.book.check(transition);
        let is_repeat = transition.writes.iter().all(|write| self.book.get(&write.id) == write.entry.as_ref());
        if outcome == Outcome::Applied && !is_repeat {
            self.commit(transition.clone());
        }
        outcome
    }

    pub fn feed(&self, seen: usize) -> Vec<Write> {
        self.history[seen..].iter().flat_map(|transition| transition.writes.clone()).collect()
    }

    /// Restarts from a snapshot of the first `kept` transitions.
    pub fn roll_back(&mut self, kept: usize) {
        let old = std::mem::replace(self, Self { restarts: self.restarts + 1, ..Self::default() });
        old.history.into_iter().take(kept).for_each(|transition| self.commit(transition));
    }

    fn commit(&mut self, transition: Transition) {
        transition.writes.iter().for_each(|change| write(&mut self.book, change));
        for step in &transition.moves {
            *self.counters.entry(step.counter.clone()).or_default() += step.by;
        }
        self.history.push(transition);
    }
}

pub fn write(book: &mut Book, change: &Write) {
    match &change.entry {
        Some(entry) => book.put(entry.clone()),
        None => book.remove(&change.id),
    };
}
