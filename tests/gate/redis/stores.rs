//! Either store, opened in this process.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use stockgate::config;
use stockgate::sale::rules::{self, Claim};
use stockgate::sale::{Book, Counts, ItemKey, Millis, Outcome, Transition};
use stockgate::store::Ledger;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::harness::{Redis, wait_for, wait_until};

pub const NOW: Millis = 1_000;
pub const DEADLINE: Millis = 2_000;

pub struct Store {
    ledger: Arc<Ledger>,
    runtime: Runtime,
    settings: Option<config::Redis>,
    folder: TempDir,
}

pub fn item(id: &str) -> ItemKey {
    ItemKey { sale: "phones".into(), id: id.into() }
}

/// A forward from one fixed address, with a limit of three units for the buyer.
pub fn claim(id: &str, item_id: &str, buyer: &str, units: u32) -> Claim {
    let stored = json!({
        "item": item(item_id), "buyer": buyer, "units": units, "state": "forwarded", "address": "192.0.2.1",
        "at": NOW, "owner": "gate", "deadline": DEADLINE,
    });
    Claim {
        id: format!("r{id}").into(),
        reservation: serde_json::from_value(stored).unwrap(),
        max_per_buyer: Some(3),
        replaces: Vec::new(),
    }
}

impl Store {
    /// The embedded store, unless a Redis is given.
    pub fn open(redis: Option<&Redis>) -> Self {
        let settings = redis.map(|redis| config::Redis {
            urls: vec![redis.url()],
            sentinel: None,
            prefix: "shop".into(),
            username: None,
            password: None,
            ca: None,
            identity: None,
            timeout: Duration::from_secs(30),
        });
        Self::open_in(tempfile::tempdir().unwrap(), settings)
    }

    pub fn reopen(self) -> Self {
        self.reopen_after(|| ())
    }

    pub fn reopen_after(self, meanwhile: impl FnOnce()) -> Self {
        self.runtime.block_on(self.ledger.close()).unwrap();
        drop(self.ledger);
        meanwhile();
        Self::open_in(self.folder, self.settings)
    }

    pub fn close(self) {
        self.runtime.block_on(self.ledger.close()).unwrap();
    }

    pub fn apply(&self, transition: Transition) -> Outcome {
        self.runtime.block_on(self.ledger.apply(transition)).unwrap()
    }

    /// Sends them without waiting for each other, as concurrent purchases do.
    pub fn apply_together(&self, transitions: impl IntoIterator<Item = Transition>) -> Vec<Outcome> {
        let all = futures_util::future::join_all(transitions.into_iter().map(|each| self.ledger.apply(each)));
        self.runtime.block_on(all).into_iter().map(Result::unwrap).collect()
    }

    #[track_caller]
    pub fn follow(&self, rule: impl FnOnce(&Book) -> Option<Transition>) {
        assert_eq!(self.apply(self.read(rule).expect("something to do")), Outcome::Applied);
    }

    pub fn read<T>(&self, read: impl FnOnce(&Book) -> T) -> T {
        self.ledger.read(read)
    }

    pub fn stock(&self, item_id: &str, total: u32) {
        self.follow(|book| rules::set_total(book, &item(item_id), total, NOW));
    }

    pub fn counts(&self, item_id: &str) -> Counts {
        self.read(|book| book.counts(&item(item_id)))
    }

    fn open_in(folder: TempDir, settings: Option<config::Redis>) -> Self {
        // A ledger that was just closed lets go of its file a moment later.
        let ledger = wait_for("the ledger to open", || Ledger::open(folder.path(), settings.as_ref()).ok());
        wait_until("the ledger to be whole", || ledger.is_whole());
        Self { ledger, runtime: Builder::new_current_thread().enable_all().build().unwrap(), settings, folder }
    }
}
