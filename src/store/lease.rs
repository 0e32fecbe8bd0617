//! Leases in a shared ledger. A lone gate needs none: its own locks see every request.

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Ledger;
use crate::clock;
use crate::sale::{Lease, millis};

const POLL: Duration = Duration::from_millis(20);

/// Given back when it is dropped.
pub struct Leased {
    ledger: Arc<Ledger>,
    lease: Lease,
    parties: Vec<CompactString>,
    is_out: TaskTrackerToken,
}

impl Ledger {
    /// Waits for whoever has it. While the ledger is unavailable there is no lease, and ordinary trade goes on without.
    pub async fn lease(self: &Arc<Self>, parties: Vec<CompactString>, longest: Duration) -> Option<Leased> {
        // A `Leased` made during an outage would leave a task behind for as long as that lasts.
        if !self.is_shared() || !self.is_selling() || parties.is_empty() {
            return None;
        }
        let now = clock::now();
        let lease = Lease { token: self.new_reservation_id(now), until: now + millis(longest) };
        let leased = Leased { ledger: self.clone(), lease, parties, is_out: self.leases.token() };
        while self.is_selling() {
            match self.update(|book, now| leased.lease.take(book, &leased.parties, now)).await {
                Ok(None) => tokio::time::sleep(POLL).await,
                Ok(Some(_)) => return Some(leased),
                Err(_) => break,
            }
        }
        None
    }

    /// For a gate that is stopping. A lease that it left behind would lock its buyer out at every gate.
    pub async fn leases_returned(&self) {
        self.leases.close();
        self.leases.wait().await;
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        let (ledger, lease, parties) = (self.ledger.clone(), self.lease.clone(), std::mem::take(&mut self.parties));
        let is_out = self.is_out.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                // A take that was cut short may still be on its way.
                let _ = ledger.catch_up().await;
                ledger.insist(|book, _| lease.give_back(book, &parties)).await;
                drop(is_out);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config;

    #[tokio::test]
    async fn requests_leave_nothing_behind_while_redis_is_away() {
        let folder = tempfile::tempdir().unwrap();
        let urls = vec![format!("unix://{}/redis.sock", folder.path().display())];
        let nowhere = config::Redis { urls, ..Default::default() };
        let ledger = Ledger::open(folder.path(), Some(&nowhere)).unwrap();

        assert!(ledger.lease(vec!["ann".into()], Duration::from_secs(1)).await.is_none());

        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
        ledger.close().await.unwrap();
    }
}
