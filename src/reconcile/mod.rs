//! The shop's own records.

mod database;

pub use database::{Database, Table};
