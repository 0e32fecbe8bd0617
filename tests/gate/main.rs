//! Black-box tests of the built binary, between a real Nginx and real PHP-FPM shops.
//!
//! The shops never check stock, so their order counts show what the gate let through.

mod harness;

mod bad_input;
mod buyers;
mod capacity;
mod carts;
mod chaos;
mod check;
mod crashes;
mod crowds;
mod dashboard;
mod doubts;
mod edge;
mod exhaustion;
mod expressions;
mod fastcgi_door;
mod filters;
mod full_disk;
mod init;
mod lifecycle;
mod line;
mod lobby;
mod matchers;
mod operating;
mod ordinary_traffic;
mod overrides;
mod preset_overrides;
mod purchases;
mod rate_limits;
mod records;
mod redis;
mod refusals;
mod repeats;
mod route_vocabulary;
mod routes;
mod saved_files;
mod schedule;
mod scripts;
mod soak;
mod spellings;
mod status;
mod stored_data;
mod upstreams;
