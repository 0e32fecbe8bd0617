//! Several gates with one ledger, on real Redis servers.

mod access;
mod cluster;
mod contract;
mod crowds;
mod fleet;
mod forgetting;
mod moving;
mod outages;
mod replicas;
mod stores;
mod twins;
