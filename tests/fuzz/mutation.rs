//! A blind mutator, which gives the same inputs on every run.

use std::path::Path;

use fastrand::Rng;

pub const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz/seeds");

/// A target's seeds, and then mutations of them.
pub fn inputs(target: &str, mutations: u64) -> impl Iterator<Item = Vec<u8>> {
    let (seeds, words) = (files_in(&Path::new(SEEDS).join(target)), words());
    let mutated = seeds.clone();
    seeds.into_iter().chain((0..mutations).map(move |case| mutate(&mutated, &words, &mut Rng::with_seed(case))))
}

pub fn files_in(folder: &Path) -> Vec<Vec<u8>> {
    let mut files: Vec<_> =
        folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    files.sort();
    files
}

fn mutate(seeds: &[Vec<u8>], words: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = random.choice(seeds).unwrap().clone();
    for _ in 0..random.u8(1..4) {
        let start = random.usize(..=input.len());
        let end = if random.bool() { start } else { input.len().min(start + random.usize(..8)) };
        let replacement = match random.u8(..6) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => {
                let other = random.choice(seeds).unwrap();
                other.iter().copied().skip(random.usize(..=other.len())).take(random.usize(..40)).collect()
            }
            _ => random.choice(words).unwrap().clone(),
        };
        input.splice(start..end, replacement);
    }
    input
}

/// From libFuzzer's dictionary, whose only escape here is `\xNN`.
fn words() -> Vec<Vec<u8>> {
    let quoted = include_str!("words.dict").lines().filter_map(|line| line.strip_prefix('"')?.strip_suffix('"'));
    quoted
        .map(|word| percent_encoding::percent_decode_str(&word.replace('%', "%25").replace("\\x", "%")).collect())
        .collect()
}
