//! The fast lane: tasks that talk to the shop go ahead of a thread's connections, so that each step of a purchase or a
//! page does not wait behind the whole crowd.
//!
//! Tokio polls the future that it blocks on before each batch of its queue, and the lane is that future.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, LocalSet};

thread_local!(static LANE: RefCell<Option<Rc<LocalSet>>> = const { RefCell::new(None) });

/// Runs the thread's runtime with a lane.
pub fn run_until(runtime: &Runtime, end: impl Future<Output = ()>) {
    // The tasks that are left need a runtime to be dropped in.
    let _inside = runtime.enter();
    let lane = Rc::new(LocalSet::new());
    LANE.set(Some(lane.clone()));
    lane.block_on(runtime, end);
    LANE.take();
}

/// On a thread that has no lane, an ordinary task.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    match LANE.with_borrow(Clone::clone) {
        Some(lane) => lane.spawn_local(task),
        None => tokio::spawn(task),
    }
}
