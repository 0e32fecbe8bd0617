//! The shop's own records.

mod database;
pub mod orders;

pub use database::{Database, Table};
