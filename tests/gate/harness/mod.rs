//! Real servers on loopback, and clients for them. Every server stops when its value is dropped.

mod browser;
mod client;
mod config;
mod crowd;
mod database;
pub mod fastcgi;
mod gate;
mod nginx;
mod port;
mod process;
mod redis;
mod relay;
mod reply;
mod request;
mod setting;
mod shop;
mod visitor;
mod wait;

pub use browser::Browser;
pub use client::{Connection, Endpoint, Server, first_reply};
pub use config::Config;
pub use crowd::Crowd;
pub use gate::{Counts, Gate};
pub use nginx::Nginx;
pub use port::Port;
pub use process::{Finished, Process, program, run};
pub use redis::Redis;
pub use relay::Relay;
pub use reply::Reply;
pub use request::{Request, address_of, buy, buy_with, get, post};
pub use setting::setting;
pub use shop::Shop;
pub use visitor::Visitor;
pub use wait::{wait_for, wait_to_pass, wait_until};
