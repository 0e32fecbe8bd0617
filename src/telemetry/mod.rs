//! Counts, timings and logs.

mod addresses;
mod history;
mod log;
mod requests;
mod stderr;

use std::time::Duration;

use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, HistogramVec};

pub use log::{Sampler, start_logging};
pub use requests::{RequestCounts, RequestOutcome};

use self::addresses::HeavyAddresses;
use self::history::History;

/// In the order of `upstream::Class`.
const CLASSES: [&str; 3] = ["callback", "winner", "browse"];
const BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

pub struct Telemetry {
    pub requests: RequestCounts,
    /// The refusals that shadow mode did not make.
    pub would_refuse: RequestCounts,
    pub addresses: HeavyAddresses,
    pub shop_seconds: HistogramVec,
    by_class: [Histogram; 3],
    history: Mutex<History>,
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Self> {
        let options = HistogramOpts::new("stockgate_shop_duration_seconds", "How long the shop took to answer.");
        let shop_seconds = HistogramVec::new(options.buckets(BUCKETS.into()), &["class"])?;
        let by_class = CLASSES.map(|class| shop_seconds.with_label_values(&[class]));
        let (requests, would_refuse, addresses, history) = Default::default();
        Ok(Self { requests, would_refuse, addresses, shop_seconds, by_class, history })
    }

    pub fn time_shop(&self, class: usize, took: Duration) {
        if let Some(histogram) = self.by_class.get(class) {
            histogram.observe(took.as_secs_f64());
        }
    }
}
