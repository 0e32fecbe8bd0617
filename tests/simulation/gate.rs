//! One run of a gate: its copy of the ledger, its journal, and its calls to the store. It follows `src/store`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use compact_str::{CompactString, ToCompactString, format_compact};
use stockgate::sale::{Book, Id, Millis, Outcome, Reservation, Transition, Write, roster};

use crate::scenario::Planted;
use crate::store::{self, Position};
use crate::world::{World, YEAR_2027};

/// Longer than two polls, as in the real gate.
const INTRODUCTION: Millis = 4_500;

/// What outlives a crash.
#[derive(Default)]
pub struct Machine {
    journal: RefCell<Vec<(Vec<Write>, Position)>>,
    /// How much of the journal is on disk.
    synced: Cell<usize>,
    pub skew: Cell<Millis>,
    pub cut_off_until: Cell<Millis>,
    pub running: RefCell<Option<Rc<Gate>>>,
}

/// The change may or may not have been applied.
pub struct Unavailable;

pub struct Gate {
    pub world: Rc<World>,
    pub name: CompactString,
    pub run: u32,
    pub book: RefCell<Book>,
    pub is_stocked: Cell<bool>,
    index: usize,
    position: Cell<Position>,
    is_following: Cell<bool>,
    signed_at: Cell<Option<Millis>>,
    waiting_for: RefCell<Vec<CompactString>>,
}

impl Gate {
    pub fn start(world: &Rc<World>, index: usize) {
        let (machine, mut book, mut position) = (&world.machines[index], Book::default(), Position::default());
        for (writes, to) in machine.journal.borrow().iter() {
            writes.iter().for_each(|change| store::write(&mut book, change));
            position = *to;
        }
        let gate = Rc::new(Self {
            world: world.clone(),
            name: format_compact!("gate{index}"),
            run: world.serial(),
            book: book.into(),
            is_stocked: false.into(),
            index,
            position: position.into(),
            is_following: (!world.scenario.is_shared).into(),
            signed_at: None.into(),
            waiting_for: RefCell::default(),
        });
        world.trace(|| format!("{} starts", gate.name));
        gate.spawn(gate.clone().keep_up());
        gate.spawn(gate.clone().follow_records());
        machine.running.replace(Some(gate));
    }

    pub fn crash(&self) {
        self.world.trace(|| format!("{} crashes", self.name));
        let machine = self.machine();
        let written = machine.journal.borrow().len();
        machine.synced.set(self.world.between(machine.synced.get() as i64, written as i64) as usize);
        machine.journal.borrow_mut().truncate(machine.synced.get());
        if !self.world.scenario.is_shared {
            // A lone gate's store is its own memory, of which only the journal is left.
            let kept = machine.journal.borrow().last().map_or(0, |(_, position)| position.seq);
            self.world.store.borrow_mut().roll_back(kept);
        }
        machine.running.take();
        self.world.scheduler.kill(self.run);
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.world.scheduler.spawn(Some(self.run), task);
    }

    /// By this gate's own clock.
    pub fn now(&self) -> Millis {
        YEAR_2027 + self.world.now() + self.machine().skew.get()
    }

    pub fn new_id(&self) -> Id {
        Reservation::id(self.now(), self.run, self.world.serial())
    }

    pub fn is_selling(&self) -> bool {
        self.is_whole() && self.is_stocked.get()
    }

    pub fn is_whole(&self) -> bool {
        !self.world.scenario.is_shared || self.has_joined() && self.waiting_for.borrow().is_empty()
    }

    /// The gates that selling waits for.
    pub fn frozen_for(&self) -> Vec<CompactString> {
        if self.has_joined() { self.waiting_for.borrow().clone() } else { Vec::new() }
    }

    fn has_joined(&self) -> bool {
        self.is_following.get() && self.signed_at.get().is_some_and(|at| at + INTRODUCTION <= self.world.now())
    }

    pub async fn update(&self, rule: impl Fn(&Book, Millis) -> Option<Transition>) -> Result<bool, Unavailable> {
        while self.is_following.get() {
            let Some(transition) = rule(&self.book.borrow(), self.now()) else { return Ok(false) };
            if self.apply(vec![transition]).await? != [Outcome::Conflict] {
                return Ok(true);
            }
        }
        Err(Unavailable)
    }

    pub async fn insist(&self, rule: impl Fn(&Book, Millis) -> Option<Transition>) {
        while self.update(&rule).await.is_err() {
            self.world.pause(200, 3_000).await;
        }
    }

    /// Returns once the batch is in the store and on this gate's disk.
    pub async fn apply(&self, batch: Vec<Transition>) -> Result<Vec<Outcome>, Unavailable> {
        let outcomes = self.apply_in_memory(batch).await?;
        let written = self.machine().journal.borrow().len();
        self.world.pause(1, 300).await;
        self.sync(written);
        Ok(outcomes)
    }

    pub async fn apply_in_memory(&self, batch: Vec<Transition>) -> Result<Vec<Outcome>, Unavailable> {
        if !self.world.scenario.is_shared {
            let outcomes = batch.iter().map(|transition| self.world.apply(&self.name, transition)).collect();
            self.take_in_feed();
            return Ok(outcomes);
        }
        let epoch = self.position.get().epoch;
        // Meanwhile the copy that the batch was made from goes stale.
        self.world.pause(1, 300).await;
        let is_admission = batch.iter().flat_map(|transition| &transition.moves).any(|step| step.bound.is_some());
        if !self.is_following.get() || epoch != self.position.get().epoch || is_admission && !self.is_whole() {
            return Err(Unavailable);
        }
        if !self.is_connected() || epoch != self.world.store.borrow().position().epoch {
            self.is_following.set(false);
            return Err(Unavailable);
        }
        let outcomes = self.world.send(&self.name, batch).inspect_err(|_| self.is_following.set(false))?;
        self.take_in_feed();
        Ok(outcomes)
    }

    pub fn poll(&self) {
        self.sync(self.machine().journal.borrow().len());
        if !self.world.scenario.is_shared {
            return;
        }
        self.is_following.set(self.is_connected());
        if !self.is_following.get() {
            return;
        }
        if self.position.get().epoch != self.world.store.borrow().position().epoch {
            // It signs at the next poll, so that a crash or another rollback can come between.
            return self.rejoin();
        }
        self.take_in_feed();
        if self.signed_at.get().is_none() {
            let signature = roster::sign(&self.book.borrow(), &self.name, self.run, &self.epoch(), self.now());
            if signature.is_none_or(|signature| self.world.apply(&self.name, &signature) == Outcome::Applied) {
                self.signed_at.set(Some(self.world.now()));
                self.take_in_feed();
            }
        }
    }

    fn rejoin(&self) {
        self.signed_at.set(None);
        let ours: Vec<_> = self.book.borrow().starting_with("").cloned().collect();
        for entry in ours.iter().filter(|_| !self.world.has(Planted::IgnoreRollback)) {
            let replay = roster::replay(entry, self.world.store.borrow().book.get(&entry.id));
            if let Some(replay) = replay {
                self.world.apply(&self.name, &replay);
            }
        }
        let store = self.world.store.borrow();
        let gone = ours.iter().filter(|entry| store.book.get(&entry.id).is_none()).map(|entry| (&entry.id, None));
        let stored = store.book.starting_with("").map(|entry| (&entry.id, Some(entry.clone())));
        let writes = gone.chain(stored).map(|(id, entry)| Write { id: id.clone(), expected: 0, entry });
        self.record(writes.collect(), store.position());
    }

    fn take_in_feed(&self) {
        let store = self.world.store.borrow();
        if store.position() != self.position.get() {
            self.record(store.feed(self.position.get().seq), store.position());
        }
    }

    fn record(&self, writes: Vec<Write>, to: Position) {
        writes.iter().for_each(|change| store::write(&mut self.book.borrow_mut(), change));
        self.position.set(to);
        self.machine().journal.borrow_mut().push((writes, to));
        self.waiting_for.replace(roster::missing(&self.book.borrow(), &self.epoch()));
    }

    fn sync(&self, written: usize) {
        self.machine().synced.set(self.machine().synced.get().max(written));
    }

    fn is_connected(&self) -> bool {
        self.machine().cut_off_until.get() <= self.world.now()
    }

    fn epoch(&self) -> CompactString {
        self.position.get().epoch.to_compact_string()
    }

    fn machine(&self) -> &Machine {
        &self.world.machines[self.index]
    }
}
