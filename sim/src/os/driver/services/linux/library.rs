//! The kernel's `lib`: bits, checksums, division, numbers in text, and copies to and from a user.

use std::ops::Range;

use super::{EINVAL, Table, answer, cheap, int, supplied};
use crate::memory::Access;
use crate::os::convention::Kind;
use crate::os::driver::flow::{Outcome, Reply, Stop};
use crate::os::driver::kernel::Kernel;
use crate::os::driver::services::shared::arithmetic::{self, divisor, of_wide, of_word, operands};
use crate::os::driver::services::shared::{run_routine, strings};
use crate::os::numerals::parse_integer;

const ERANGE: i32 = 34;

/// An estimate for a table-driven CRC, which takes eight bytes in a pass.
const CRC_CYCLES_PER_BYTE: u64 = 2;

/// That of Ethernet, with its bits reversed.
const CRC_POLYNOMIAL: u32 = 0xedb8_8320;

pub const FUNCTIONS: Table = &[
    ("_copy_to_user", |kernel| copy_user(kernel, Access::Write)),
    ("copy_to_user", |kernel| copy_user(kernel, Access::Write)),
    ("_copy_from_user", |kernel| copy_user(kernel, Access::Read)),
    ("copy_from_user", |kernel| copy_user(kernel, Access::Read)),
    ("__copy_tofrom_user", |kernel| {
        let [to, _, size] = kernel.arguments();
        let can_write = kernel.memory().check(to, size as usize, Access::Write).is_ok();
        copy_user(kernel, if can_write { Access::Read } else { Access::Write })
    }),
    ("__sw_hweight8", |kernel| of_word(kernel, |bits| (bits as u8).count_ones())),
    ("__sw_hweight16", |kernel| of_word(kernel, |bits| (bits as u16).count_ones())),
    ("__sw_hweight32", |kernel| of_word(kernel, |bits| (bits as u32).count_ones())),
    ("__sw_hweight64", |kernel| of_wide(kernel, u64::count_ones)),
    ("__arch_hweight32", |kernel| of_word(kernel, |bits| (bits as u32).count_ones())),
    ("__arch_hweight64", |kernel| of_wide(kernel, u64::count_ones)),
    ("_find_first_bit", |kernel| find_bit(kernel, true, false)),
    ("_find_first_zero_bit", |kernel| find_bit(kernel, false, false)),
    ("_find_next_bit", |kernel| find_bit(kernel, true, true)),
    ("_find_next_zero_bit", |kernel| find_bit(kernel, false, true)),
    ("__bitmap_set", |kernel| fill_bits(kernel, true)),
    ("__bitmap_clear", |kernel| fill_bits(kernel, false)),
    ("crc32_le", |kernel| {
        let [crc, start, size] = kernel.arguments();
        let shift = |crc: u32, _| crc >> 1 ^ ((crc & 1) * CRC_POLYNOMIAL);
        let add = |crc, byte: u8| (0..8).fold(crc ^ u32::from(byte), shift);
        let crc = kernel.read(start, size)?.into_iter().fold(crc as u32, add);
        kernel.charge(CRC_CYCLES_PER_BYTE * size);
        Ok(u64::from(crc).into())
    }),
    ("__div64_32", |kernel| {
        let [place, bottom] = kernel.arguments();
        let (top, bottom) = (kernel.integer(place, 8)?, divisor(kernel, int(bottom))?);
        kernel.set_integer(place, 8, top / bottom).map(|()| (top % bottom).into())
    }),
    ("div64_u64", |kernel| arithmetic::divide(kernel, |top, bottom| top / bottom)),
    ("div64_s64", |kernel| arithmetic::divide(kernel, arithmetic::signed_quotient)),
    ("div64_u64_rem", |kernel| {
        arithmetic::divide_both(kernel, |top, bottom| [top / bottom, top % bottom])
    }),
    ("div_s64_rem", |kernel| {
        let [top, bottom, place] = operands(kernel, [Kind::Wide, Kind::Word, Kind::Word]);
        let bottom = divisor(kernel, bottom as i32 as u64)?;
        kernel.set_integer(place, 4, arithmetic::signed_remainder(top, bottom))?;
        Ok(Reply::wide(arithmetic::signed_quotient(top, bottom)))
    }),
    ("simple_strtol", |kernel| strings::convert(kernel, true, kernel.word_size())),
    ("simple_strtoul", |kernel| strings::convert(kernel, false, kernel.word_size())),
    ("simple_strtoull", |kernel| strings::convert(kernel, false, 8)),
    ("kstrtoint", |kernel| parse(kernel, true, 4)),
    ("kstrtouint", |kernel| parse(kernel, false, 4)),
    ("kstrtoll", |kernel| parse(kernel, true, 8)),
    ("kstrtoull", |kernel| parse(kernel, false, 8)),
    ("get_random_bytes", |kernel| {
        let [start, size] = kernel.arguments();
        let bytes = Vec::from_iter(kernel.read(start, size)?.iter().map(|_| random(kernel) as u8));
        kernel.write(start, &bytes).and_then(|()| cheap(kernel))
    }),
    ("get_random_u32", |kernel| {
        let number = random(kernel);
        answer(kernel, number)
    }),
];

#[derive(Default)]
struct Seed(u64);

/// The top half of Knuth's linear congruential generator, so that every run is the same.
fn random(kernel: &mut Kernel) -> u64 {
    let Seed(seed) = kernel.state();
    *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    *seed >> 32
}

/// The classes of `<linux/ctype.h>`, from its lowest bit up. Only ASCII has any here.
fn classes(byte: u8) -> u8 {
    let tests = [
        byte.is_ascii_uppercase(),
        byte.is_ascii_lowercase(),
        byte.is_ascii_digit(),
        byte.is_ascii_control(),
        byte.is_ascii_punctuation(),
        matches!(byte, b'\t'..=b'\r' | b' '),
        byte.is_ascii_hexdigit() && !byte.is_ascii_digit(),
        byte == b' ',
    ];
    tests.into_iter().rfold(0, |bits, holds| bits << 1 | u8::from(holds))
}

pub fn prepare(kernel: &mut Kernel) -> Result<(), Stop> {
    for (name, entry) in [("_ctype", classes as fn(_) -> _), ("byte_rev_table", u8::reverse_bits)] {
        if let Some(table) = supplied(kernel, name) {
            kernel.write(table, &Vec::from_iter((0..=255).map(entry)))?;
        }
    }
    Ok(())
}

/// `access` is what is done to the user's side. If that is not all memory, nothing is copied.
fn copy_user(kernel: &mut Kernel, access: Access) -> Outcome {
    let [to, from, size] = kernel.arguments();
    let user = if access == Access::Write { to } else { from };
    match kernel.memory().check(user, size as usize, access) {
        Ok(()) => run_routine(kernel, "memcpy", [to, from, size], 0),
        Err(_) => answer(kernel, size),
    }
}

/// Each word that has any of a bitmap's `bits`: its address, the number of its lowest bit, and a mask
/// of those that it has.
fn words(
    kernel: &Kernel,
    bitmap: u64,
    bits: Range<u64>,
) -> impl Iterator<Item = (u64, u64, u64)> + use<> {
    let (width, Range { start, end }) = (8 * kernel.word_size(), bits);
    let lowest =
        (start / width * width..end).step_by(width as usize).take_while(move |_| start < end);
    lowest.map(move |first| {
        let below = |bit: u64| !u64::MAX.unbounded_shl(bit.saturating_sub(first).min(width) as u32);
        (bitmap.wrapping_add(first / 8), first, below(end) & !below(start))
    })
}

/// As an estimate, each word of the search takes three cycles.
fn find_bit(kernel: &mut Kernel, is_set: bool, has_start: bool) -> Outcome {
    let [bitmap, size, start] = kernel.arguments();
    let start = if has_start { start.min(size) } else { 0 };
    let mut bit = size;
    for (address, first, mask) in words(kernel, bitmap, start..size) {
        let word = kernel.word(address)?;
        let found = mask & if is_set { word } else { !word };
        if found != 0 {
            bit = first + u64::from(found.trailing_zeros());
            break;
        }
    }
    kernel.charge(super::CHEAP_CYCLES + 3 * ((bit - start) / (8 * kernel.word_size())));
    Ok(bit.into())
}

fn fill_bits(kernel: &mut Kernel, is_set: bool) -> Outcome {
    let [bitmap, start, count] = kernel.arguments();
    for (address, _, mask) in words(kernel, bitmap, int(start)..int(start) + int(count)) {
        let word = kernel.word(address)?;
        kernel.set_word(address, if is_set { word | mask } else { word & !mask })?;
    }
    cheap(kernel)
}

/// All of the text must be the number, but for one newline.
fn parse(kernel: &mut Kernel, is_signed: bool, size: usize) -> Outcome {
    let [text, base, place] = kernel.arguments();
    let text = kernel.string(text)?;
    let text = text.strip_suffix(b"\n").unwrap_or(&text);
    let (value, used) = parse_integer(text, base as u32);
    let starts_well = text.first().is_some_and(|it| *it > b' ' && (is_signed || *it != b'-'));
    let end = 1 << (8 * size - usize::from(is_signed));
    kernel.charge(super::CHEAP_CYCLES * (1 + text.len() as u64));
    if used < text.len() || !starts_well {
        Ok((-EINVAL).into())
    } else if !(-end..end).contains(&value) {
        Ok((-ERANGE).into())
    } else {
        kernel.set_integer(place, size, value as u64).map(|()| 0.into())
    }
}
