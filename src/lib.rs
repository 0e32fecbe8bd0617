//! A flash-sale admission proxy for unmodified PHP shops. `docs/architecture.md` is the map.

pub mod admin;
pub mod buyer;
pub mod cli;
pub mod clock;
pub mod config;
pub mod filter;
pub mod fingerprint;
pub mod gate;
pub mod hints;
pub mod lane;
pub mod limit;
pub mod lobby;
pub mod php;
pub mod reconcile;
pub mod sale;
pub mod server;
pub mod store;
pub mod telemetry;
pub mod upstream;
