//! Black-box tests of the built binary, between a real Nginx and real PHP-FPM shops.
//!
//! The shops never check stock, so their order counts show what the gate let through.

mod harness;

mod bad_input;
mod capacity;
mod check;
mod crashes;
mod crowds;
mod dashboard;
mod doubts;
mod expressions;
mod filters;
mod init;
mod lifecycle;
mod line;
mod matchers;
mod operating;
mod ordinary_traffic;
mod overrides;
mod purchases;
mod rate_limits;
mod redis;
mod refusals;
mod repeats;
mod routes;
mod schedule;
mod scripts;
mod spellings;
mod status;
mod upstreams;
