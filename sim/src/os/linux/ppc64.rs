//! The Linux ABI of big-endian 64-bit PowerPC, as its differences from the 32-bit one.

use super::abi::{Abi, WIDE_STAT};
use super::ppc32;

pub const ABI: Abi = Abi {
    machine: "ppc64",
    word: 8,
    aligns_pairs: false,
    // 64 TiB, as on a kernel with 4 KiB pages.
    user_end: 1 << 46,
    call_changes: &[
        // The second forms of calls, which give a 32-bit program 64-bit offsets and times.
        (192..=197, None),
        (204..=204, None),
        (226..=226, None),
        (254..=254, None),
        (403..=423, None),
        (291..=291, Some("newfstatat")),
        (392..=392, Some("semtimedop")),
    ],
    stat: WIDE_STAT,
    stat64: WIDE_STAT,
    ..ppc32::ABI
};
