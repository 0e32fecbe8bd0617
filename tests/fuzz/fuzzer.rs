//! Fuzz targets for the parsers that this project wrote. `scripts/fuzz` runs them under libFuzzer.
//!
//! As a test, each runs on the inputs in its folder under `seeds`, and on seeded mutations of them. An input that once
//! failed belongs there too. `FUZZ_CASES` sets the number of mutations.

#![cfg_attr(fuzzing, no_main)]

mod agreement;
mod model;
#[cfg(test)]
mod mutation;
mod request;
mod wire;

mod targets {
    pub mod expression;
    pub mod fastcgi_reply;
    pub mod fastcgi_request;
    pub mod form;
    pub mod multipart;
    pub mod session;
}

use std::sync::LazyLock;

type Target = fn(&[u8]);

fn target(name: &str) -> Target {
    match name {
        "expression" => targets::expression::check,
        "fastcgi_reply" => targets::fastcgi_reply::check,
        "fastcgi_request" => targets::fastcgi_request::check,
        "form" => targets::form::check,
        "multipart" => targets::multipart::check,
        "session" => targets::session::check,
        _ => panic!("no target is called {name:?}"),
    }
}

#[allow(unsafe_code)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn check_one_input(data: *const u8, length: usize) -> i32 {
    static TARGET: LazyLock<Target> = LazyLock::new(|| target(&std::env::var("FUZZ_TARGET").unwrap_or_default()));
    // SAFETY: libFuzzer lends that many bytes for the length of the call.
    TARGET(unsafe { std::slice::from_raw_parts(data, length) });
    0
}

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("This needs libFuzzer: run scripts/fuzz.");
}

#[test]
fn every_target_passes_its_seeds_and_their_mutations() {
    let cases = std::env::var("FUZZ_CASES").map_or(1000, |cases| cases.parse().unwrap());
    for folder in std::fs::read_dir(mutation::SEEDS).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        let check = target(&name);
        for input in mutation::inputs(&name, cases) {
            assert!(std::panic::catch_unwind(|| check(&input)).is_ok(), "{name}: {}", input.escape_ascii());
        }
    }
}
