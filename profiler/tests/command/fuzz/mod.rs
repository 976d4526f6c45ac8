//! Damaged files and random guests. `docs/fuzzing.md` says how to run more cases.

mod assembler;
mod damage;
mod engine;
mod guests;
mod loaders;
mod machines;
mod profiles;
mod random;
mod routines;
mod running;
mod scripts;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::support::{Guest, repository};
use random::Random;

/// In a long run, a case that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(20);

fn sample(path: &str) -> Vec<u8> {
    std::fs::read(repository().join(path)).expect(path)
}

fn sample_text(path: &str) -> String {
    String::from_utf8(sample(path)).unwrap()
}

/// Tries `count` cases, or those that `FUZZ_CASES` names. Each has an empty folder, and random numbers
/// that depend only on its own number. It gives `None` if its input was refused.
fn fuzz(count: u64, case: impl Fn(&mut Random, &Guest) -> Option<()>) {
    if let Ok(chosen) = std::env::var("FUZZ_CASES") {
        let (first, end) = chosen.split_once("..").expect("FUZZ_CASES is a range, as in 0..5000");
        return fuzz_at_length(first.parse().unwrap()..end.parse().unwrap(), case);
    }
    let accepted = (0..count).filter_map(|number| {
        println!("case {number}");
        case(&mut Random::new(number), &Guest::new(""))
    });
    assert!(accepted.count() > 0, "every case was refused, so little was tested");
}

/// Goes on after a failure, and keeps the folder of each.
fn fuzz_at_length(numbers: Range<u64>, case: impl Fn(&mut Random, &Guest) -> Option<()>) {
    let (progress, watched) = mpsc::channel();
    std::thread::spawn(move || {
        let end = std::iter::repeat_with(|| watched.recv_timeout(PATIENCE)).find_map(Result::err);
        if end == Some(RecvTimeoutError::Timeout) {
            eprintln!("hangs");
            std::process::exit(1);
        }
    });
    let mut failures = Vec::new();
    for number in numbers {
        let folder = Guest::new("");
        eprintln!("case {number} in {}", folder.path("").display());
        progress.send(()).unwrap();
        match catch_unwind(AssertUnwindSafe(|| case(&mut Random::new(number), &folder))) {
            Ok(Some(())) => eprintln!("accepted"),
            Ok(None) => eprintln!("refused"),
            Err(_) => {
                failures.push(number);
                std::mem::forget(folder);
            }
        }
    }
    assert!(failures.is_empty(), "these cases failed: {failures:?}");
}
