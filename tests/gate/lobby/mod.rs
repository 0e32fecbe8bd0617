//! The buyers' side: cached pages, the sale's state and page, passes, and the queue.

mod browser;
mod cache;
mod captcha;
mod draw;
mod fairness;
mod pages;
mod passes;
mod queue;
mod queue_cost;
mod steps;
