//! One simulated sale, from the first gate's start to the last reading of the records.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use compact_str::format_compact;
use fastrand::Rng;
use stockgate::sale::{Millis, Outcome, Record, Transition, Write};

use crate::checks::{Broken, Promise};
use crate::gate::{Gate, Machine};
use crate::scenario::{ABSENT_AFTER, CALM, ITEMS, OPENS, Planted, Scenario};
use crate::scheduler::Scheduler;
use crate::shop::{Action, Order, Request, Shop, Shopper};
use crate::store::Store;

pub const YEAR_2027: Millis = 1_798_761_600_000;
/// The sale is over when neither the ledger nor the shop has changed for this long.
const QUIET: Millis = ABSENT_AFTER + 100_000;
const LONGEST: Millis = CALM + 10 * QUIET;

pub struct World {
    pub scenario: Scenario,
    pub scheduler: Scheduler,
    pub machines: Vec<Machine>,
    pub store: RefCell<Store>,
    pub shop: RefCell<Shop>,
    rng: RefCell<Rng>,
    serial: Cell<u32>,
    planted: Option<Planted>,
    is_traced: bool,
    broken: RefCell<Option<Broken>>,
}

/// Returns the shop's orders.
pub fn simulate(seed: u64, planted: Option<Planted>, is_traced: bool) -> Result<Vec<Order>, Broken> {
    let mut rng = Rng::with_seed(seed);
    let scenario = Scenario::new(&mut rng);
    let world = Rc::new(World {
        machines: (0..scenario.gates).map(|_| Machine::default()).collect(),
        scenario,
        scheduler: Scheduler::default(),
        store: RefCell::default(),
        shop: RefCell::default(),
        rng: rng.into(),
        serial: 0.into(),
        planted,
        is_traced,
        broken: None.into(),
    });
    world.trace(|| format!("{:?}", world.scenario));
    (0..world.scenario.gates).for_each(|index| Gate::start(&world, index));
    world.invite_shoppers();
    world.scheduler.spawn(None, world.clone().cause_faults());
    world.run();
    // Tasks and gates point back at the world.
    world.scheduler.kill_all();
    world.machines.iter().for_each(|machine| drop(machine.running.take()));
    world.broken.take().map_or_else(|| Ok(world.shop.take().orders), Err)
}

impl World {
    fn run(&self) {
        let (mut checked, mut changed_at) = (Default::default(), 0);
        while self.broken.borrow().is_none() && self.now() < changed_at.max(CALM) + QUIET && self.scheduler.step() {
            let state = (self.store.borrow().position(), self.shop.borrow().orders.len());
            if state != checked {
                (checked, changed_at) = (state, self.now());
                self.check_ledger();
                self.check_orders();
            }
            if self.now() > LONGEST {
                self.fail(Promise::NeverStrand, "the ledger never comes to rest".into());
            }
        }
        if self.broken.borrow().is_none() {
            self.check_end();
        }
    }

    fn invite_shoppers(self: &Rc<Self>) {
        for index in 0..self.scenario.shoppers {
            let member = (!self.chance(self.scenario.guests)).then(|| format_compact!("m{index}"));
            let (email, address) = (format_compact!("~e{index}"), [10, 0, 0, self.pick(4) as u8].into());
            self.shop.borrow_mut().shoppers.push(Shopper { member, session: None, email, address, cart: [0; ITEMS] });
        }
        // They come in bursts, so that their requests race.
        let mut at = OPENS;
        for _ in 0..self.scenario.visits {
            at = if self.chance(50) { at + self.between(0, 500) } else { self.between(OPENS, CALM - 60_000) };
            let world = self.clone();
            self.scheduler.spawn(None, async move {
                world.scheduler.sleep(at).await;
                world.visit().await;
            });
        }
    }

    async fn visit(self: &Rc<Self>) {
        let shopper = self.pick(self.scenario.shoppers);
        let units = [[1, 0], [1, 0], [1, 0], [2, 0], [0, 1], [1, 1]][self.pick(6)];
        if self.chance(self.scenario.side_door) {
            let member = self.party(shopper).buyer;
            self.write_order(
                &Request { id: 0, shopper, member, action: Action::Buy, units, takes_over_failure: false },
                true,
            );
        } else if !self.chance(self.scenario.carts) {
            self.at_any_gate(|gate| gate.buy(shopper, units));
        } else {
            if self.shop.borrow().shoppers[shopper].cart == [0; ITEMS] || self.chance(20) {
                self.at_any_gate(|gate| gate.add_to_cart(shopper, units));
            }
            for _ in 0..self.pick(3) {
                self.pause(500, 20_000).await;
                match self.pick(10) {
                    0 => self.at_any_gate(|gate| gate.empty_cart(shopper)),
                    1 => self.at_any_gate(|gate| gate.log_in(shopper)),
                    _ => self.at_any_gate(|gate| gate.check_out(shopper)),
                }
            }
        }
    }

    fn at_any_gate<F: Future<Output = ()> + 'static>(self: &Rc<Self>, request: impl FnOnce(Rc<Gate>) -> F) {
        let index = self.pick(self.scenario.gates);
        let Some(gate) = self.machines[index].running.borrow().clone() else { return };
        gate.spawn(request(gate.clone()));
        // A crash at a random time would seldom meet a request.
        if self.now() < CALM && self.chance(self.scenario.crashes / 4) {
            let world = self.clone();
            self.scheduler.spawn(None, async move {
                world.pause(0, 1_500).await;
                world.crash(index);
            });
        }
    }

    pub fn apply(&self, from: &str, transition: &Transition) -> Outcome {
        let outcome = self.store.borrow_mut().apply(transition);
        for write in &transition.writes {
            self.trace(|| format!("{from}: {outcome:?} {}", describe(write)));
        }
        outcome
    }

    pub fn fail(&self, promise: Promise, detail: String) {
        self.broken.borrow_mut().get_or_insert(Broken { promise, detail: format!("{detail}, at {} ms", self.now()) });
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:>7} {}", self.now(), line());
        }
    }

    pub fn has(&self, planted: Planted) -> bool {
        self.planted == Some(planted)
    }

    pub fn now(&self) -> Millis {
        self.scheduler.now()
    }

    pub fn serial(&self) -> u32 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.rng.borrow_mut().u32(..100) < percent
    }

    pub fn pick(&self, count: usize) -> usize {
        self.rng.borrow_mut().usize(..count)
    }

    pub fn between(&self, least: i64, most: i64) -> i64 {
        self.rng.borrow_mut().i64(least..=most)
    }

    pub async fn pause(&self, least: Millis, most: Millis) {
        self.scheduler.sleep(self.between(least, most)).await;
    }
}

fn describe(write: &Write) -> String {
    match write.entry.as_deref().map(|entry| (entry.version, &entry.record)) {
        Some((version, Record::Reservation(held))) => {
            let (id, stage, order) = (&write.id[write.id.len() - 4..], held.stage(), &held.order);
            format!("{id} v{version} {}x {} {} {:?} {stage:?} {order:?}", held.units, held.item, held.buyer, held.state)
        }
        record => format!("{} {record:?}", write.id),
    }
}
