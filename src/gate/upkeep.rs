//! What the gate does by itself, between requests.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::clock;

const TICK: Duration = Duration::from_millis(250);

impl Gate {
    pub async fn keep_up(self: Arc<Self>) {
        tokio::join!(
            self.follow_ledger(),
            self.tidy(),
            self.release_waves(),
            self.sample(),
            self.follow_records(),
            self.keep_warm()
        );
    }

    async fn follow_ledger(&self) {
        loop {
            tokio::select! {
                () = self.ledger.items_changed() => self.rebuild(None),
                () = self.ledger.steering_changed() => self.refresh_controls(),
            }
        }
    }

    async fn tidy(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            self.repeats.sweep(clock::uptime());
            self.keep_up_bans().await;
        }
    }

    /// Wakes at each wave's time, and often enough to notice a reload that adds one.
    async fn release_waves(&self) {
        let mut released = None;
        loop {
            let (config, now) = (self.rules().config.clone(), clock::now());
            let next = config.sales.iter().filter_map(|sale| sale.next_wave(now)).min();
            let is_done = released.as_ref().is_some_and(|(done, until)| Arc::ptr_eq(done, &config) && *until == next);
            if !is_done && self.ledger.is_selling() && self.ledger.release_waves(&config).await.is_ok() {
                released = Some((config, next));
            }
            let wait = next.map(|next| Duration::from_millis((next - clock::now()).max(0).unsigned_abs()));
            tokio::time::sleep(wait.map_or(TICK, |wait| wait.min(TICK))).await;
        }
    }

    async fn sample(&self) {
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            seconds.tick().await;
            let rules = self.rules.load_full();
            let sum = |of: fn(&crate::upstream::Slots) -> usize| rules.backends().map(|server| of(&server.slots)).sum();
            let (slots, in_use, waiting) = (sum(|s| s.total()), sum(|s| s.in_use()), sum(|s| s.waiting()));
            self.telemetry.sample(clock::now(), slots, in_use, waiting);
        }
    }
}
