//! The example programs in `demos`, which `testdata/build.sh` builds.

/// A program that is part of the command.
pub struct Guest {
    pub name: &'static str,
    pub about: &'static str,
    pub source: &'static str,
    pub executable: &'static [u8],
}

macro_rules! guest {
    ($name:literal, $about:literal) => {
        Guest {
            name: $name,
            about: $about,
            source: include_str!(concat!("../demos/", $name, ".c")),
            executable: include_bytes!(concat!("../demos/", $name, ".elf")),
        }
    };
}

/// The first is the default.
pub const DEMOS: &[Guest] = &[
    guest!("driver", "A network driver with marked cycles, L2 misses and a misaligned loop"),
    guest!("marked", "A serial driver that marks its share of a busy program"),
    guest!("l2-miss", "An array and a linked list that are too big for the L2 cache"),
    guest!("loop-alignment", "A short loop that straddles two cache lines"),
];
