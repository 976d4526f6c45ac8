//! The example programs in `demos`. `testdata/build.sh` builds those in C. Those of `docs/course`
//! are assembly source, so that a student can change them without a compiler.

/// A program that is part of the command.
pub struct Guest {
    pub name: &'static str,
    pub about: &'static str,
    /// The name and text of its source file, and then of the headers that it may include.
    pub files: &'static [(&'static str, &'static str)],
    /// The name under which it is loaded. That of assembly source ends in `.s`.
    pub program: &'static str,
    pub powerpc: &'static [u8],
    pub i386: Option<&'static [u8]>,
    /// The function that sets the mark on a PowerPC, and is given to `--mark` on x86.
    pub marked: Option<&'static str>,
}

pub const CHUD_HEADER: &str = include_str!("../include/CHUD/CHUD.h");

/// The demo that has a mode of its own, and the names of its sign posts.
pub const TRACED: (&str, &[(u16, &str)]) =
    ("system-trace", &[(1, "Frame"), (2, "Decode"), (3, "Play")]);

macro_rules! guest {
    ($name:literal, $marked:expr, $about:literal) => {
        Guest {
            name: $name,
            about: $about,
            files: &[
                (concat!($name, ".c"), include_str!(concat!("../demos/", $name, ".c"))),
                ("guest.h", include_str!("../demos/guest.h")),
                ("CHUD.h", CHUD_HEADER),
            ],
            program: $name,
            powerpc: include_bytes!(concat!("../demos/", $name, ".elf")),
            i386: Some(include_bytes!(concat!("../demos/", $name, "-i386.elf"))),
            marked: $marked,
        }
    };
}

macro_rules! assembly {
    ($name:literal, $about:literal) => {{
        const FILE: &str = concat!($name, ".s");
        const SOURCE: &str = include_str!(concat!("../demos/", $name, ".s"));
        Guest {
            name: $name,
            about: $about,
            files: &[(FILE, SOURCE)],
            program: FILE,
            powerpc: SOURCE.as_bytes(),
            i386: None,
            marked: None,
        }
    }};
}

/// The first is the default.
pub const DEMOS: &[Guest] = &[
    guest!(
        "packets",
        Some("nic_transmit"),
        "A network driver with marked cycles, L2 misses and a misaligned loop"
    ),
    guest!("marked", Some("uart_write"), "A serial driver that marks its share of a busy program"),
    guest!("l2-miss", None, "An array and a linked list that are too big for the L2 cache"),
    guest!("loop-alignment", None, "A short loop that straddles two blocks of fetch"),
    guest!("system-trace", None, "Two threads that waste their time in the system"),
    assembly!("dot-product", "Lesson 1: a dot product, to read in the pipeline"),
    assembly!("straddle", "Lesson 2: the same loop at two addresses"),
    assembly!("strides", "Lesson 3: a matrix by rows and by columns"),
    assembly!("prefetch", "Lesson 4: reads and writes, with and without dcbt and dcbz"),
    assembly!("g4-g5", "Lesson 5: three loops that suit a G4 and a G5 differently"),
    assembly!("send-queue", "Lesson 6: a small driver that marks its own cycles"),
];
