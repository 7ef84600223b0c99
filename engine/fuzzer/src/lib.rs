//! Feeds a target its seeds, and changed copies of them. A target states what must hold by panicking.
//!
//! Under `cargo test` the changes are few and seeded. `engine/fuzzer/run` builds the same tests with
//! libFuzzer, which is guided by coverage and runs for as long as it is told to.

#[cfg(libfuzzer)]
mod guided;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

thread_local! {
    static OWN_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// `rounds` is the number of changed inputs without libFuzzer.
pub fn run(seeds: Vec<Vec<u8>>, rounds: u64, mut target: impl FnMut(&[u8])) {
    watch_panics();
    let mut target = |input: &[u8]| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| target(input)));
        // Readers take a library's panic for a damaged file. One of our own is a fault even so.
        let fault = OWN_PANIC.take().or(outcome.err().map(|_| "a library panicked".to_owned()));
        fault.map(|fault| format!("{fault}\non the input b\"{}\"", input.escape_ascii()))
    };
    #[cfg(libfuzzer)]
    guided::run_if_asked(&seeds, &mut target);
    let changed = (0..rounds).map(|round| mutate(&seeds, &mut StdRng::seed_from_u64(round)));
    if let Some(fault) = seeds.iter().cloned().chain(changed).find_map(|input| target(&input)) {
        panic!("{fault}");
    }
}

fn watch_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // Cargo gives the files of the workspace relative paths.
            if panic.location().is_some_and(|place| !place.file().starts_with('/')) {
                OWN_PANIC.set(Some(panic.to_string()));
            }
            if !cfg!(libfuzzer) {
                usual(panic);
            }
        }));
    });
}

fn mutate(seeds: &[Vec<u8>], random: &mut StdRng) -> Vec<u8> {
    let pick = |random: &mut StdRng| seeds.choose(random).expect("a target has seeds");
    let stretch = |length: usize, random: &mut StdRng| {
        let start = random.random_range(0..=length);
        start..length.min(start + random.random_range(0..16))
    };
    let mut input = pick(random).clone();
    for _ in 0..random.random_range(1..4) {
        let place = stretch(input.len(), random);
        match (random.random_range(0..5), input.get_mut(place.start)) {
            (0, Some(byte)) => *byte ^= 1 << random.random_range(0..8),
            (1, Some(byte)) => *byte = [0, 1, 0x7f, 0x80, 0xff, random.random()][random.random_range(0..6)],
            (2, _) => drop(input.drain(place)),
            (3, _) => drop(input.splice(place.start..place.start, input[place].repeat(3))),
            _ => {
                let other = pick(random);
                input.splice(place, other[stretch(other.len(), random)].to_vec());
            }
        }
    }
    input
}
