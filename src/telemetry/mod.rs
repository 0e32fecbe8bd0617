//! Counts and logs.

mod log;
mod requests;

pub use log::{Sampler, start_logging};
pub use requests::{RequestCounts, RequestOutcome};
