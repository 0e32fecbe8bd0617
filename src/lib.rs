//! A flash-sale admission proxy for unmodified PHP shops. `docs/architecture.md` is the map.

mod admin;
mod buyer;
pub mod cli;
mod clock;
pub mod config;
pub mod filter;
mod fingerprint;
mod gate;
mod hints;
mod lane;
mod limit;
mod lobby;
pub mod php;
mod reconcile;
pub mod sale;
pub mod server;
pub mod store;
mod telemetry;
pub mod upstream;
mod waiters;
