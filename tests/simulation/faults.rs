//! What goes wrong, until the calm.

use std::rc::Rc;

use stockgate::sale::{Outcome, Transition};

use crate::gate::{Gate, Unavailable};
use crate::scenario::{CALM, MAX_SKEW, OPENS};
use crate::world::World;

impl World {
    pub async fn cause_faults(self: Rc<Self>) {
        self.scheduler.sleep(OPENS).await;
        let scenario = &self.scenario;
        while self.now() < CALM {
            let index = self.pick(scenario.gates);
            if self.chance(scenario.crashes) {
                self.crash(index);
            }
            if scenario.is_shared && self.chance(scenario.rollbacks) {
                let all = self.store.borrow().position().seq;
                let kept = all - self.pick(1 + if self.chance(50) { all } else { all.min(6) });
                self.trace(|| format!("the store restarts with {kept} of {all} transitions"));
                self.store.borrow_mut().roll_back(kept);
            }
            if self.chance(scenario.network_trouble) {
                self.machines[index].cut_off_until.set(self.now() + self.outage());
            }
            if self.chance(scenario.clock_jumps) {
                let skew = self.between(-MAX_SKEW, MAX_SKEW);
                self.trace(|| format!("gate{index}'s clock is off by {skew}"));
                self.machines[index].skew.set(skew);
            }
            self.pause(1, 30_000).await;
        }
    }

    pub fn crash(self: &Rc<Self>, index: usize) {
        let Some(gate) = self.machines[index].running.borrow().clone() else { return };
        gate.crash();
        let (world, outage) = (self.clone(), self.outage());
        self.scheduler.spawn(None, async move {
            world.scheduler.sleep(outage).await;
            Gate::start(&world, index);
        });
    }

    /// Some last long enough for the records to vouch for the gate.
    fn outage(&self) -> i64 {
        self.between(1, if self.chance(15) { 200_000 } else { 8_000 }).min((CALM - self.now()).max(1))
    }

    /// A call to the store, which may be lost, lose its reply, come late or come twice.
    pub fn send(self: &Rc<Self>, gate: &str, batch: Vec<Transition>) -> Result<Vec<Outcome>, Unavailable> {
        let trouble = (self.now() < CALM && self.chance(self.scenario.network_trouble)).then(|| self.pick(4));
        let (arrives, is_answered, arrives_late) = match trouble {
            None => (true, true, false),
            Some(0) => (false, false, false),
            Some(1) => (true, false, false),
            Some(2) => (false, false, true),
            Some(_) => (true, true, true),
        };
        let outcomes = batch.iter().filter(|_| arrives).map(|transition| self.apply(gate, transition)).collect();
        if arrives_late {
            let (world, epoch) = (self.clone(), self.store.borrow().position().epoch);
            self.scheduler.spawn(None, async move {
                world.pause(0, 20_000).await;
                if world.store.borrow().position().epoch == epoch {
                    for transition in &batch {
                        world.apply("a late call", transition);
                    }
                }
            });
        }
        if is_answered { Ok(outcomes) } else { Err(Unavailable) }
    }
}
