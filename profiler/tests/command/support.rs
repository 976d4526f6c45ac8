//! Runs the command on guests in a scratch folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const CRASH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/crash.elf");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Macros that every guest may use. They fill one line, so a guest's own lines start at 2.
const PRELUDE: &str = "\
    .macro function name; .p2align 5; .type \\name,@function; \\name: ; .endm; \
    .macro set reg, value; lis \\reg,(\\value)@h; ori \\reg,\\reg,(\\value)@l; .endm; \
    .macro times count; set r0,\\count; mtctr r0; .endm; \
    .macro mark; mfmsr r0; ori r0,r0,4; mtmsr r0; .endm; \
    .macro unmark; mfmsr r0; rlwinm r0,r0,0,30,28; mtmsr r0; .endm; \
    .macro system call; li r0,\\call; sc; .endm; \
    .macro exit status=0; li r3,\\status; system 1; .endm; \
    .text; .globl _start; function _start\n";

/// A scratch folder that holds `guest.s`.
pub struct Guest(TempDir);

impl Guest {
    /// `source` carries on from the label `_start`.
    pub fn new(source: &str) -> Self {
        let guest = Self(TempDir::new().unwrap());
        std::fs::write(guest.path("guest.s"), format!("{PRELUDE}{source}\n")).unwrap();
        guest
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command, with these words as its arguments and an empty environment.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(assert_cmd::cargo::cargo_bin!("porbeagle"));
        command.current_dir(&self.0).env_clear().args(words.split_whitespace());
        command
    }

    pub fn porbeagle(&self, words: &str) -> Outcome {
        self.command(words).output().unwrap().into()
    }

    /// Presses Ctrl-C once the guest has printed a byte.
    #[cfg(unix)]
    pub fn interrupted(&self, words: &str) -> Outcome {
        use std::io::Read;
        use std::process::Stdio;

        let mut command = self.command(words);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Runs the guest with these options.
    pub fn run(&self, options: &str) -> Report {
        self.report(self.command(&format!("run --json out.json {options} guest.s")))
    }

    /// Runs a command that writes `out.json`.
    pub fn report(&self, mut command: Command) -> Report {
        let Outcome { status, stdout, stderr } = command.output().unwrap().into();
        assert!(self.path("out.json").exists(), "no report: {stderr}");
        let json = serde_json::from_str(&self.read("out.json")).unwrap();
        std::fs::remove_file(self.path("out.json")).unwrap();
        Report { status, stdout, text: stderr, json }
    }
}

pub fn demo(words: &str) -> Report {
    let folder = Guest::new("");
    folder.report(folder.command(&format!("demo --json out.json {words}")))
}

pub struct Outcome {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self { status: status.code().unwrap(), stdout, stderr: String::from_utf8(stderr).unwrap() }
    }
}

pub struct Report {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub text: String,
    pub json: Value,
}

impl Report {
    pub fn total(&self, count: &str) -> u64 {
        number(&self.json["totals"][count])
    }

    pub fn functions(&self) -> &[Value] {
        self.json["functions"].as_array().unwrap()
    }

    pub fn function(&self, name: &str) -> &Value {
        let found = self.functions().iter().find(|function| function["name"] == name);
        found.unwrap_or_else(|| panic!("no function {name} in {}", self.text))
    }

    pub fn advisories(&self, rule: &str) -> Vec<&Value> {
        let all = self.json["advisories"].as_array().unwrap();
        all.iter().filter(|advisory| advisory["rule"] == rule).collect()
    }

    /// The one advisory of this rule.
    #[track_caller]
    pub fn advisory(&self, rule: &str) -> &Value {
        let found = self.advisories(rule);
        assert_eq!(found.len(), 1, "{}", self.text);
        found[0]
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

/// Asserts that `text` has `phrase`, wherever its lines break.
#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(words.contains(phrase), "{phrase:?} is not in:\n{text}");
}

/// Makes a driver import `new` in place of `old`, which is no shorter.
pub fn replace_import(driver: &mut [u8], old: &str, new: &str) {
    let (old, new) = (format!("{old}\0"), format!("{new}\0"));
    for at in 0..driver.len() {
        if driver[at..].starts_with(old.as_bytes()) && new.len() <= old.len() {
            driver[at..][..new.len()].copy_from_slice(new.as_bytes());
        }
    }
}
