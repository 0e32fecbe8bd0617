//! Runs tasks one at a time in simulated time. Sleeping is the only way to wait, so a seed fixes the order.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use stockgate::sale::Millis;

struct Task {
    /// The run of a gate that it dies with.
    owner: Option<u32>,
    future: Pin<Box<dyn Future<Output = ()>>>,
}

#[derive(Default)]
pub struct Scheduler {
    now: Cell<Millis>,
    wake_at: Cell<Millis>,
    serial: Cell<u64>,
    waiting: RefCell<BTreeMap<(Millis, u64), Task>>,
}

impl Scheduler {
    /// True time, since the sale began.
    pub fn now(&self) -> Millis {
        self.now.get()
    }

    pub fn spawn(&self, owner: Option<u32>, future: impl Future<Output = ()> + 'static) {
        self.enqueue(self.now(), Task { owner, future: Box::pin(future) });
    }

    pub async fn sleep(&self, duration: Millis) {
        self.wake_at.set(self.now() + duration);
        let mut has_slept = false;
        poll_fn(|_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Runs the next task until it sleeps. False if there is none.
    pub fn step(&self) -> bool {
        let Some(((now, _), mut task)) = self.waiting.borrow_mut().pop_first() else { return false };
        self.now.set(now);
        if task.future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.enqueue(self.wake_at.get(), task);
        }
        true
    }

    pub fn kill(&self, run: u32) {
        self.waiting.borrow_mut().retain(|_, task| task.owner != Some(run));
    }

    pub fn kill_all(&self) {
        self.waiting.take();
    }

    fn enqueue(&self, at: Millis, task: Task) {
        self.waiting.borrow_mut().insert((at, self.serial.replace(self.serial.get() + 1)), task);
    }
}
