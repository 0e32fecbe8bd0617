//! The last few minutes, a sample a second, so that a dashboard opened mid-sale has its charts at once.

use std::collections::{BTreeMap, VecDeque};

use prometheus::core::Metric;
use serde::Serialize;

use super::{BUCKETS, CLASSES, Telemetry};
use crate::sale::Millis;

const KEPT: usize = 300;
const SECONDS_TO_HALVE_ADDRESSES: i64 = 15;

#[derive(Debug, Clone, Serialize)]
pub struct Sample {
    /// In seconds since 1970.
    pub time: i64,
    requests: BTreeMap<&'static str, u64>,
    slots: usize,
    in_use: usize,
    waiting: usize,
    latency_ms: BTreeMap<&'static str, Latency>,
}

#[derive(Debug, Clone, Serialize)]
struct Latency {
    p50: f64,
    p99: f64,
}

#[derive(Default)]
pub struct History {
    samples: VecDeque<Sample>,
    /// The running totals at the last sample.
    requests: BTreeMap<&'static str, u64>,
    buckets: [Vec<u64>; 3],
}

impl Telemetry {
    pub fn sample(&self, now: Millis, slots: usize, in_use: usize, waiting: usize) {
        let history = &mut *self.history.lock();
        let gain = |(name, total)| (name, total - history.requests.insert(name, total).unwrap_or(0));
        let requests = self.requests.totals().map(gain).filter(|(_, count)| *count > 0).collect();
        let mut latency_ms = BTreeMap::new();
        for ((class, histogram), before) in CLASSES.into_iter().zip(&self.by_class).zip(&mut history.buckets) {
            let metric = histogram.metric();
            let buckets = metric.get_histogram().get_bucket().iter().map(|bucket| bucket.cumulative_count());
            let totals: Vec<u64> = buckets.chain([metric.get_histogram().get_sample_count()]).collect();
            let gained: Vec<u64> =
                totals.iter().enumerate().map(|(at, total)| total - before.get(at).unwrap_or(&0)).collect();
            *before = totals;
            if gained.last().is_some_and(|count| *count > 0) {
                latency_ms.insert(class, Latency { p50: quantile_ms(&gained, 0.5), p99: quantile_ms(&gained, 0.99) });
            }
        }
        let time = now / 1000;
        if history.samples.len() == KEPT {
            history.samples.pop_front();
        }
        history.samples.push_back(Sample { time, requests, slots, in_use, waiting, latency_ms });
        if time % SECONDS_TO_HALVE_ADDRESSES == 0 {
            self.addresses.halve();
        }
    }

    pub fn samples_after(&self, time: i64) -> Vec<Sample> {
        self.history.lock().samples.iter().filter(|sample| sample.time > time).cloned().collect()
    }
}

/// Interpolates within a bucket, as Prometheus does. `cumulative` ends with the count of all.
fn quantile_ms(cumulative: &[u64], quantile: f64) -> f64 {
    let rank = quantile * cumulative.last().copied().unwrap_or(0) as f64;
    let (mut below, mut lower) = (0.0, 0.0);
    for (&count, upper) in cumulative.iter().zip(BUCKETS) {
        if count as f64 >= rank {
            return 1000.0 * (lower + (upper - lower) * (rank - below) / (count as f64 - below));
        }
        (below, lower) = (count as f64, upper);
    }
    1000.0 * lower
}
