//! Many requests at once, over kept connections.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::{Request, Server};

pub struct Crowd {
    pub requests: usize,
    pub connections: usize,
}

/// How often each `Reply::outcome` came. A request without a whole reply counts as `no_reply`, and is not resent.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, usize>);

impl Crowd {
    pub fn send(&self, server: &impl Server, request: impl Fn(usize) -> Request + Sync) -> Tally {
        let (endpoint, next) = (server.endpoint(), AtomicUsize::new(0));
        let visitor = || {
            let mut kept = None;
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|&number| number < self.requests)
                .map(|number| endpoint.exchange(&mut kept, &request(number)))
                .map(|reply| reply.map_or_else(|_| "no_reply".into(), |reply| reply.outcome()))
                .collect::<Vec<String>>()
        };
        thread::scope(|scope| {
            let visitors: Vec<_> = (0..self.connections).map(|_| scope.spawn(visitor)).collect();
            let mut tally = Tally::default();
            for outcome in visitors.into_iter().flat_map(|visitor| visitor.join().unwrap()) {
                *tally.0.entry(outcome).or_default() += 1;
            }
            tally
        })
    }
}

impl Tally {
    pub fn count(&self, outcome: &str) -> usize {
        self.0.get(outcome).copied().unwrap_or(0)
    }

    #[track_caller]
    pub fn assert_only(&self, outcomes: &[&str]) {
        assert!(self.0.keys().all(|outcome| outcomes.contains(&outcome.as_str())), "{self:?}");
    }
}
