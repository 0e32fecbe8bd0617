//! What a gate holds as time passes, and whether that grows.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::harness::*;

/// The run is cut into this many parts. Medians of parts are compared, since any one sample may catch a burst.
const PARTS: usize = 10;
/// The parts before this one are the warm-up.
const FIRST_WARM: usize = 3;
/// The dashboard's history grows for five minutes, and that must fall within the warm-up.
const SHORTEST_FOR_MEMORY: Duration = Duration::from_secs(17 * 60);

struct Measure {
    name: &'static str,
    read: fn(&Process) -> usize,
    /// How much it may rise, with the chance overlap of requests and what the allocator keeps for a new thread.
    slack: usize,
    shortest_run: Duration,
}

const MEASURES: [Measure; 3] = [
    Measure {
        name: "memory (KiB)",
        read: |gate| gate.anonymous_bytes() / 1024,
        slack: 1024,
        shortest_run: SHORTEST_FOR_MEMORY,
    },
    Measure { name: "descriptors", read: |gate| gate.count("fd"), slack: 5, shortest_run: Duration::from_secs(60) },
    Measure { name: "threads", read: |gate| gate.count("task"), slack: 3, shortest_run: Duration::from_secs(60) },
];

#[derive(Default)]
pub struct Usage([Vec<usize>; MEASURES.len()]);

impl Usage {
    pub fn sample(&mut self, gate: &Process) {
        self.0.iter_mut().zip(MEASURES).for_each(|(samples, measure)| samples.push((measure.read)(gate)));
    }

    /// Compares the first two warm parts with the last two.
    pub fn assert_flat(&self, gate: &str, length: Duration) {
        for (samples, Measure { name, slack, shortest_run, .. }) in self.0.iter().zip(MEASURES) {
            let (early, late) = (median(samples, FIRST_WARM, 2), median(samples, PARTS - 2, 2));
            if length < shortest_run {
                println!("The {gate} gate's {name}: not judged in a run shorter than {shortest_run:?}");
                continue;
            }
            println!("The {gate} gate's {name}: {early} after the warm-up, {late} at the end");
            assert!(late <= early + slack, "the {gate} gate's {name} rose from {early} to {late}");
        }
    }
}

impl Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "Medians of each tenth of the run:")?;
        self.0.iter().zip(MEASURES).try_for_each(|(samples, measure)| {
            let medians: String = (0..PARTS).map(|part| format!("{:>7}", median(samples, part, 1))).collect();
            writeln!(formatter, "{:<13}{medians}", measure.name)
        })
    }
}

fn median(samples: &[usize], first_part: usize, parts: usize) -> usize {
    let mut window = samples[samples.len() * first_part / PARTS..samples.len() * (first_part + parts) / PARTS].to_vec();
    window.sort_unstable();
    window[window.len() / 2]
}
