//! Mach-O programs, which the writer here makes.

mod chud;
mod lines;
mod linking;
mod slices;
mod system;
pub mod writer;

use porbeagle::Arch;

use crate::support::{Guest, assert_says};
use writer::Image;

pub const ARCHES: [Arch; 4] = [Arch::Ppc, Arch::Ppc64, Arch::I386, Arch::X86_64];

/// A function that returns `value`.
pub fn returning(arch: Arch, name: &str, value: u8) -> String {
    match arch {
        Arch::Ppc | Arch::Ppc64 => format!("export {name}; li r3,{value}; blr\n"),
        _ => format!("export {name}; result {value}; ret\n"),
    }
}

/// A `main` that returns what `callee` does.
pub fn calling(arch: Arch, callee: &str) -> String {
    match arch {
        Arch::Ppc | Arch::Ppc64 => format!("export main; enter; bl {callee}; leave\n"),
        _ => format!("export main; call {callee}; ret\n"),
    }
}

/// A program whose `main` calls `work`, and exits with `status`.
pub fn exiting(arch: Arch, status: u8) -> Image {
    Image::program(arch, &(calling(arch, "work") + &returning(arch, "work", status)))
}

#[track_caller]
fn assert_refused(folder: &Guest, words: &str, phrases: &[&str]) {
    let outcome = folder.porbeagle(words);
    assert_eq!(outcome.status, 125, "{}", outcome.stderr);
    phrases.iter().for_each(|phrase| assert_says(&outcome.stderr, phrase));
}
