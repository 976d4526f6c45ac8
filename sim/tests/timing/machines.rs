//! Machine files and settings.

use porbeagle_sim::{Machine, Origin};

use crate::harness::*;

fn refusal(key: &str, value: &str) -> String {
    g4().with([(key, value)]).unwrap_err().to_string()
}

fn open(text: &[u8]) -> Result<Machine, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    std::fs::write(&path, text).unwrap();
    Machine::open(&path).map_err(|error| error.to_string())
}

#[test]
fn every_built_in_number_has_a_source_or_is_marked_as_an_estimate() {
    for names in Machine::built_in_names() {
        let machine = Machine::built_in(names[0]).unwrap();
        for parameter in machine.parameters() {
            assert_ne!(*parameter.origin(), Origin::Given, "{} {}", names[0], parameter.key());
        }
    }
}

#[test]
fn a_size_means_the_same_however_it_is_written() {
    for size in
        ["1048576", "0x100000", "1MiB", "1 mib", "1M", "1MB", "1024k", "1024 KB", "1_048_576"]
    {
        assert_eq!(changed(g4(), &[("l2.size", size)]).l2_bytes(), 1 << 20, "{size}");
    }
}

#[test]
fn a_bad_setting_is_refused_with_the_fix() {
    let cases = [
        ("l1d.latancy", "4", "did you mean l1d.latency?"),
        ("l1d.latency", "fast", "takes a whole number, such as 3"),
        ("l1d.latency", "0", "must be from 1 to"),
        ("l1d.latency", "10", "l2.latency includes l1d.latency"),
        ("l2.size", "768KiB", "such as 1048576"),
        ("l2.size", "1TiB", "must be from 256 to 256MiB"),
        ("l1d.ways", "3", "set l1d.replacement=lru"),
        ("l2.replacement", "mru", "expected one of `lru`"),
        ("l2.prefetch", "2", "true or false"),
    ];
    for (key, value, expected) in cases {
        assert!(refusal(key, value).contains(expected), "{}", refusal(key, value));
    }
}

#[test]
fn a_file_changes_its_base_however_it_was_saved() {
    let texts: [&[u8]; 3] = [
        b"base = \"7447a\"\n[l2]\nsize = \"1MiB\"\n",
        b"\xef\xbb\xbfbase = 'G4'\r\n\r\n# caf\xe9\r\n\tl2.size = 1048576",
        b"base = \"g4\"\nl2 = { size = { value = \"1M\", source = \"a 7448\" } }",
    ];
    for text in texts {
        let machine = open(text).unwrap();
        assert_eq!(
            (machine.name(), machine.l2_bytes(), machine.line_bytes()),
            ("mine", 1 << 20, 32)
        );
    }
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let cases: [(&[u8], _); 3] = [
        (b"l2.size = 1048576", "there is no `base`"),
        (b"base = \"g3\"", "no CPU called \"g3\""),
        (b"base = \"g4\"\n\nl2.size = 1MiB", "line 3"),
    ];
    for (text, expected) in cases {
        assert!(open(text).unwrap_err().contains(expected), "{:?}", open(text).err());
    }
}
