//! The lessons of `docs/course`, and their demos.

use std::path::Path;

use crate::manual;
use crate::support::{Guest, assert_says, demo};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/course");

/// Gives each page a test of its own, so that they run in parallel.
macro_rules! pages {
    ($($test:ident: $file:literal,)*) => {
        const PAGES: &[&str] = &[$($file),*];
        $(#[test]
        fn $test() {
            let page = std::fs::read_to_string(Path::new(FOLDER).join($file)).unwrap();
            let mistakes = manual::mistakes(&page);
            assert!(mistakes.is_empty(), "{}, {}", $file, mistakes.join("\n\n"));
        })*
    };
}

pages! {
    the_lesson_on_pipelines_is_true: "1-pipeline.md",
    the_lesson_on_alignment_is_true: "2-alignment.md",
    the_lesson_on_caches_is_true: "3-caches.md",
    the_lesson_on_prefetching_is_true: "4-prefetching.md",
    the_lesson_on_the_g4_and_g5_is_true: "5-g4-g5.md",
    the_lesson_on_marking_is_true: "6-marking.md",
    the_index_is_true: "README.md",
}

#[test]
fn every_page_is_tested() {
    let files = std::fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().file_name());
    let mut pages = Vec::from_iter(files.filter(|it| it.to_string_lossy().ends_with(".md")));
    pages.sort();
    assert_eq!(pages, PAGES);
}

#[test]
fn each_demo_is_listed_runs_as_its_source_does_and_refuses_an_x86() {
    let folder = Guest::new("");
    let list = String::from_utf8(folder.porbeagle("demo --list").stdout).unwrap();
    let names = ["dot-product", "straddle", "strides", "prefetch", "g4-g5", "send-queue"];
    for (name, lesson) in names.into_iter().zip(1..) {
        assert_says(&list, &format!("{name} Lesson {lesson}:"));

        let source = folder.porbeagle(&format!("demo {name} --source")).stdout;
        std::fs::write(folder.path(&format!("{name}.s")), source).unwrap();
        let saved = folder.command(&format!("run --supervisor --json out.json {name}.s"));
        let (saved, built_in) = (folder.report(saved), demo(name));
        assert_eq!((built_in.status, built_in.text), (0, saved.text));

        let refused = folder.porbeagle(&format!("demo {name} --cpu core2"));
        assert_eq!(refused.status, 2);
        assert_says(&refused.stderr, &format!("{name} is PowerPC assembly"));
    }
}

#[test]
fn a_demo_saves_its_own_source_and_not_an_edited_copy() {
    let folder = Guest::new("");
    std::fs::write(folder.path("straddle.s"), "nop # edited\n".repeat(50)).unwrap();
    folder.porbeagle("demo straddle -q -o run.profile");
    let listing = folder.porbeagle("annotate run.profile sum_b --show both").stdout;
    assert_says(&String::from_utf8(listing).unwrap(), "29 2: add r4,r4,r3 # this is 24");
}

#[test]
fn the_dot_product_notices_a_wrong_sum() {
    let folder = Guest::new("");
    let source = String::from_utf8(folder.porbeagle("demo dot-product --source").stdout).unwrap();
    std::fs::write(folder.path("wrong.s"), source.replace("fmadd", "fmsub")).unwrap();
    assert_eq!(folder.porbeagle("run -q wrong.s").status, 1);
}
