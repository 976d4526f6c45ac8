//! Where the JSON report can go.

use crate::support::{Guest, assert_says};

const GREET: &str = r#"li r3,1; set r4,text; li r5,3; system 4; exit; .data; text: .ascii "hi\n""#;

#[test]
fn an_unwritable_path_is_refused_before_the_guest_runs() {
    let guest = Guest::new(GREET);
    for path in ["absent/out.json", ".", "guest.s/out.json", "folder/"] {
        let outcome = guest.porbeagle(&format!("run --json {path} guest.s"));
        assert_eq!((outcome.status, outcome.stdout.len()), (125, 0), "{path}");
        assert_says(&outcome.stderr, "cannot write");
    }
}

#[test]
fn only_the_file_that_was_asked_for_is_written() {
    let guest = Guest::new(GREET);
    let files = || std::fs::read_dir(guest.path("")).unwrap().count();
    assert_eq!(guest.porbeagle("run guest.s").stdout, b"hi\n");
    assert_eq!(files(), 1);
    assert_eq!(guest.porbeagle("run --quiet --json out.json guest.s").stderr, "");
    assert_eq!(files(), 2);
}

#[cfg(unix)]
#[test]
fn standard_output_gets_the_report_after_the_guests_own_output() {
    let guest = Guest::new(GREET);
    for path in ["-", "/dev/stdout", "/dev/fd/1"] {
        let words = format!("run --json {path} guest.s");
        assert!(guest.porbeagle(&words).stdout.starts_with(b"hi\n{"), "{path}");
        let log = std::fs::File::create(guest.path("log")).unwrap();
        guest.command(&words).stdout(log).output().unwrap();
        assert!(guest.read("log").starts_with("hi\n{"), "{path}");
    }
    assert_eq!(guest.porbeagle("run --json /dev/null guest.s").status, 0);
}

#[cfg(unix)]
#[test]
fn a_report_is_replaced_in_one_step_and_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let guest = Guest::new("exit");
    std::fs::write(guest.path("real"), "old").unwrap();
    std::fs::set_permissions(guest.path("real"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real", guest.path("link")).unwrap();
    let reader = std::fs::File::open(guest.path("real")).unwrap();
    guest.porbeagle("run --json link guest.s");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert!(guest.read("real").starts_with('{') && guest.path("link").is_symlink());
    assert_eq!(guest.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_closed_stream_is_no_failure() {
    let guest = Guest::new("exit 7");
    let closed = || std::io::pipe().unwrap().1;
    let status = guest.command("run guest.s").stderr(closed()).status().unwrap();
    assert_eq!(status.code(), Some(7));
    let output = guest.command("run -q --json - guest.s").stdout(closed()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(7), 0));
    assert!(guest.command("cpus g4").stdout(closed()).status().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure_that_says_so() {
    let guest = Guest::new("exit 0");
    for words in ["run -q -o /dev/full guest.s", "run -q --json - guest.s", "cpus", "--help"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let outcome =
            crate::support::Outcome::from(guest.command(words).stdout(full).output().unwrap());
        assert_eq!(outcome.status, 125, "{words}");
        assert_says(&outcome.stderr, "No space left on device");
    }
}
