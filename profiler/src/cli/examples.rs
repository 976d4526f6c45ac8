//! The examples in each command's help and man page. The tests run them, in order.

use clap::Command;

/// By the words that lead to the command.
const EXAMPLES: &[(&str, &[&str])] = &[
    (
        "porbeagle",
        &[
            "porbeagle demo",
            "porbeagle demo --open",
            "porbeagle run --cpu g4 -- ./bzip2 -c big.txt > big.bz2",
            "porbeagle help run",
        ],
    ),
    (
        "porbeagle run",
        &[
            "porbeagle run --cpu g4 -- ./bzip2 -c big.txt > big.bz2",
            "porbeagle run --what-if -o run.profile ./parse big.txt",
            "porbeagle run --mode l2-miss --set l2.size=1MiB ./matrix",
            "porbeagle run --cpu g5 --mode bandwidth ./copy",
            "porbeagle run --syntax intel --mark inflate ./unpack-x86",
            "porbeagle run --quiet --json loop.json loop.s",
        ],
    ),
    (
        "porbeagle replay",
        &[
            "porbeagle replay --init my.ko my.toml",
            "porbeagle demo driver --source nic",
            "porbeagle replay nic/nic.toml",
            "porbeagle replay --cpu g5 --mode marked --what-if nic/nic.toml",
        ],
    ),
    (
        "porbeagle demo",
        &[
            "porbeagle demo",
            "porbeagle demo --list",
            "porbeagle demo --cpu core2",
            "porbeagle demo marked --cpu g5 --mode marked",
            "porbeagle demo l2-miss --set l2.size=16MiB",
            "porbeagle demo system-trace --cpus 2",
            "porbeagle demo strides --source > strides.s",
        ],
    ),
    (
        "porbeagle demo driver",
        &[
            "porbeagle demo driver",
            "porbeagle demo driver --fixed --cpu g5",
            "porbeagle demo driver --source nic",
        ],
    ),
    (
        "porbeagle demo memcpy",
        &["porbeagle demo memcpy --cpu g5", "porbeagle demo memcpy --source > memcpy.s"],
    ),
    (
        "porbeagle report",
        &[
            "porbeagle report run.profile",
            "porbeagle report run.profile --format json -o run.json",
            "porbeagle report run.profile --open",
            "porbeagle report run.profile --view tree --focus parse_line",
            "porbeagle report run.profile --view heavy --by l2_misses --charge-library system",
            "porbeagle demo system-trace -q -o trace.profile",
            "porbeagle report trace.profile --table syscalls --thread 2",
            "porbeagle report trace.profile --of faults --weight size",
            "porbeagle report trace.profile --format perfetto -o timeline.json",
        ],
    ),
    (
        "porbeagle annotate",
        &[
            "porbeagle annotate run.profile checksum",
            "porbeagle annotate run.profile checksum --show source --mode marked",
            "porbeagle annotate run.profile 0x10000100 --format json",
        ],
    ),
    (
        "porbeagle pipeline",
        &[
            "porbeagle pipeline --cpu g5 loop.s",
            "porbeagle pipeline --function checksum -- ./parse big.txt",
            "porbeagle pipeline --function checksum --call 3 --start 0 --length 60 -- ./parse big.txt",
            "porbeagle pipeline --format konata -o loop.kanata loop.s",
        ],
    ),
    (
        "porbeagle analyze",
        &[
            "porbeagle analyze --cpu g5 ./player",
            "porbeagle analyze --function decode --json advice.json ./player",
            "porbeagle analyze loop.s",
        ],
    ),
    (
        "porbeagle diff",
        &[
            "porbeagle diff old.profile new.profile",
            "porbeagle diff old.profile new.profile --fail-above cycles=2% --fail-above inflate:l2_misses=100",
            "porbeagle diff old.profile new.profile --html diff.html",
            "porbeagle diff old.profile new.profile --format markdown >> \"$GITHUB_STEP_SUMMARY\"",
        ],
    ),
    (
        "porbeagle merge",
        &[
            "for input in *.txt; do porbeagle run -q -o \"$input.profile\" ./parse \"$input\"; done",
            "porbeagle merge -o all.profile *.txt.profile",
            "porbeagle merge --average -o typical.profile *.txt.profile",
        ],
    ),
    (
        "porbeagle sweep",
        &[
            "porbeagle sweep --vary l2.size=256KiB,512KiB,1MiB -- ./bzip2 -c big.txt > big.bz2",
            "porbeagle sweep --cpu g4,g5 --vary l1d.ways=2,4,8 --html ways.html ./matrix",
            "porbeagle sweep --vary l2.ways=2,4,8,16 --shard 1/2 --json piece-1.json ./matrix",
            "porbeagle sweep --vary l2.ways=2,4,8,16 --shard 2/2 --json piece-2.json ./matrix",
            "porbeagle sweep --join piece-*.json --json ways.json",
        ],
    ),
    ("porbeagle cpus", &["porbeagle cpus", "porbeagle cpus g4 | grep ^l2"]),
    (
        "porbeagle isa",
        &[
            "porbeagle isa lwzu",
            "porbeagle isa --cpu g5 add.",
            "porbeagle isa 'lmw r24,-32(r1)'",
            "porbeagle isa 0x80610008",
            "porbeagle isa movzbl --format json",
            "porbeagle isa --search saturating pack",
        ],
    ),
    ("porbeagle chud", &["mkdir CHUD && porbeagle chud > CHUD/CHUD.h"]),
    (
        "porbeagle completions",
        &[
            "source <(porbeagle completions bash)",
            "mkdir -p ~/.config/fish/completions",
            "porbeagle completions fish > ~/.config/fish/completions/porbeagle.fish",
        ],
    ),
    (
        "porbeagle man",
        &["porbeagle man run > porbeagle-run.1", "porbeagle man --dir ~/.cargo/share/man/man1"],
    ),
];

/// `words` are such as `porbeagle demo driver`.
pub fn of(words: &str) -> &'static [&'static str] {
    EXAMPLES.iter().find(|(command, _)| *command == words).map_or(&[], |(_, lines)| lines)
}

pub fn add_to_help(root: Command) -> Command {
    fn add(command: Command, words: &str) -> Command {
        let help = format!("Examples:\n  {}", of(words).join("\n  "));
        command.after_help(help).mut_subcommands(|child| {
            let words = format!("{words} {}", child.get_name());
            add(child, &words)
        })
    }
    add(root, "porbeagle")
}
