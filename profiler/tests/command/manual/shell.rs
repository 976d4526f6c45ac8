//! A reader's shell, in a scratch folder that has a stand-in for each file that the manual names.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::LazyLock;

use super::repository;
use crate::macho::{ARCHES, exiting, writer::universal};
use crate::support::{Guest, Outcome};

/// Files of the repository, and the names that they stand for.
const COPIES: &[(&str, &str)] = &[
    (PROGRAM, "bench bzip2 copy matrix parse old/parse new/parse program untrusted"),
    ("testdata/stand-in-stripped.elf", "parse-stripped"),
    ("testdata/stand-in-i386.elf", "program-x86 unpack-x86"),
    ("profiler/demos/system-trace.elf", "player server"),
    ("profiler/demos/driver/nic.o", "nic.o my.ko"),
    ("profiler/demos/driver/nic.toml", "nic.toml"),
    (
        "LICENSE-MIT",
        "big.raw big.txt input.txt tests/a.txt tests/b.txt tiger/README work/input.txt",
    ),
];

const PROGRAM: &str = "testdata/stand-in.elf";

const SOURCE: &str = "\
__attribute__((noipa)) int checksum(int count) { return count - 1; }
int main(void) { return checksum(1); }
";

const TEXTS: &[(&str, &str)] = &[
    (SOURCE, "hello.c player.c program.c old/src/bench.c new/src/bench.c"),
    ("li r3,100; mtctr r3; 1: addi r3,r3,-1; bdnz 1b\n", "loop.s"),
];

/// Stand for the tools that would build or install something, open a window or need a cluster.
const MOCKS: &str = r#"
cargo() { :; }; sudo() { :; }; kcachegrind() { test -s "$1"; }; flamegraph.pl() { cat; }
sbatch() {
    if [ "$2" = --wrap ]; then sh -ec "$3"; return; fi
    for task in $(seq $(sed -n 's/.*--array=\([0-9]*\)-\([0-9]*\).*/\1 \2/p' "$2")); do
        SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_PER_TASK=2 sh -e "$2" >&2 || return
    done
    echo 1
}"#;

static PROFILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Guest::new("");
    folder.command("run -o saved").arg(repository().join(PROGRAM)).output().unwrap();
    fs::read(folder.path("saved")).unwrap()
});

pub struct Shell(Guest);

impl Shell {
    pub fn new() -> Self {
        let shell = Self(Guest::new(""));
        for (file, names) in COPIES {
            shell.save(names, &fs::read(repository().join(file)).unwrap());
        }
        for (text, names) in TEXTS {
            shell.save(names, text.as_bytes());
        }
        // The folder is on the PATH, so these are the command and the desktop's browser.
        symlink(assert_cmd::cargo::cargo_bin!("porbeagle"), shell.0.path("porbeagle")).unwrap();
        symlink("/bin/true", shell.0.path("xdg-open")).unwrap();
        shell.save("run.profile old.profile new.profile", &PROFILE);
        let slices = ARCHES.map(|arch| exiting(arch, 0).bytes());
        shell.save("hello tool", &universal(&slices));
        if !cfg!(target_arch = "x86_64") {
            shell.save("gzip", &fs::read(repository().join(PROGRAM)).unwrap());
        }
        shell
    }

    /// Writes a file under each of these names.
    pub fn save(&self, names: &str, bytes: &[u8]) {
        names.split(' ').for_each(|name| self.0.put(name, bytes.into()));
    }

    /// Gives all that the script printed. Each of its commands must succeed.
    pub fn run(&self, script: &str) -> Result<String, String> {
        let path = format!("{}:{}", self.0.path("").display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1{MOCKS}\n{script}")]);
        bash.current_dir(self.0.path("")).env_clear().env("PATH", path);
        bash.env("GITHUB_STEP_SUMMARY", self.0.path("summary"));
        bash.envs(["HOME", "TMPDIR"].map(|name| (name, self.0.path(""))));
        let outcome = Outcome::from(bash.output().unwrap());
        let printed = String::from_utf8_lossy(&outcome.stdout).into_owned();
        if outcome.status == 0 {
            return Ok(printed);
        }
        let lines = Vec::from_iter(printed.lines());
        let last = lines[lines.len().saturating_sub(12)..].join("\n");
        Err(format!("this exited with {}:\n{script}\n{last}", outcome.status))
    }
}
