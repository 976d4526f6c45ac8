//! The names of registers and of condition bits.

use super::operand::Kind;
use crate::ppc::spr;

/// The bits of a condition register field, in order.
pub const CONDITION_BITS: [&str; 4] = ["lt", "gt", "eq", "so"];

/// Special registers that are read and written under one number.
pub const SPECIAL_REGISTERS: &[(&str, u32)] = &[
    ("xer", spr::XER),
    ("lr", spr::LR),
    ("ctr", spr::CTR),
    ("dsisr", 18),
    ("dar", 19),
    ("dec", 22),
    ("sdr1", 25),
    ("srr0", 26),
    ("srr1", 27),
    ("vrsave", spr::VRSAVE),
    ("asr", 280),
    ("ear", 282),
];

/// The kind and number of the register with this name, in either case.
pub fn register(name: &str) -> Option<(Kind, i64)> {
    let name = name.to_ascii_lowercase();
    let (prefix, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let (kind, count) = match prefix {
        "r" => (Kind::Gpr, 32),
        "f" => (Kind::Fpr, 32),
        "v" => (Kind::Vr, 32),
        "cr" => (Kind::CrField, 8),
        _ => return named_register(&name),
    };
    Some((kind, digits.parse().ok().filter(|number| *number < count)?))
}

fn named_register(name: &str) -> Option<(Kind, i64)> {
    match name {
        "sp" => Some((Kind::Gpr, 1)),
        "rtoc" => Some((Kind::Gpr, 2)),
        "un" => Some((Kind::CrBit, 3)),
        _ => {
            let bits = (0..).zip(CONDITION_BITS).map(|(bit, name)| (name, Kind::CrBit, bit));
            let special = SPECIAL_REGISTERS.iter().map(|&(name, number)| (name, Kind::Spr, number));
            let (_, kind, number) = bits.chain(special).find(|known| known.0 == name)?;
            Some((kind, number.into()))
        }
    }
}
