//! The commonest instructions, reduced to six formulas whose constants are worked out once.
//!
//! This is for the host's speed alone. One formula serves many instructions with no branch inside
//! it, so choosing one takes few branches, and the host can predict them. The handlers are the
//! definition, and a test holds every recipe to its handler.

use super::Instruction;
use crate::bus::Bus;
use crate::ppc::{Cpu, Word};

// Each kind has a bit of its own. The compiler would turn tests of one number into an indirect jump.
/// `t = (a rotated left by shift & mask) + constant`.
const FIELD: u8 = 1;
/// `t = (a ^ b & mask) + (a & b) × shift - constant`, where `constant` first inverts `a` or is 0.
const COMBINE: u8 = 2;
/// Field `t` compares `a` with `b + constant`, both shifted left by `shift` and inverted by `mask`.
const COMPARE: u8 = 4;
/// Adds `constant` to the address of the next instruction, if field `a` has `t` in the bits `b`.
const BRANCH: u8 = 8;
/// These move `size` bytes at `a + b + constant`. A load keeps `mask` of the sign-extended value.
const LOAD: u8 = 16;
const STORE: u8 = 32;

/// The default is for an instruction that has none.
#[derive(Clone, Copy, Default)]
pub struct Recipe {
    mask: u64,
    constant: i32,
    kind: u8,
    t: u8,
    a: u8,
    b: u8,
    /// All ones if a comparison or an access uses `b`.
    uses_b: i8,
    shift: u8,
    size: u8,
    updates: bool,
}

impl Recipe {
    pub fn of(instruction: Instruction) -> Self {
        let (i, mnemonic) = (instruction.word(), instruction.row().mnemonic);
        let recipe = compute(mnemonic, i).or_else(|| access(mnemonic, i));
        recipe.or_else(|| branch(mnemonic, i)).unwrap_or_default()
    }

    /// Runs it if it can neither trap nor store, and returns whether it did.
    #[inline(always)]
    pub fn compute(&self, cpu: &mut Cpu) -> bool {
        let (t, constant) = (usize::from(self.t), i64::from(self.constant) as u64);
        if self.kind & FIELD != 0 {
            let field = gpr(cpu, self.a).rotate_left(self.shift.into()) & self.mask;
            cpu.gpr[t % 32] = field.wrapping_add(constant);
        } else if self.kind & (BRANCH | COMPARE | COMBINE) == 0 {
            return false;
        } else if self.kind & BRANCH != 0 {
            if cpu.cr[usize::from(self.a) % 8] & self.b == self.t {
                cpu.pc = cpu.in_mode(cpu.pc.wrapping_add(constant));
            }
        } else if self.kind & COMPARE != 0 {
            let key = |value: u64| value.wrapping_shl(self.shift.into()) ^ self.mask;
            cpu.set_comparison(t % 8, key(gpr(cpu, self.a)).cmp(&key(self.offset(cpu))));
        } else {
            let (a, b) = (gpr(cpu, self.a) ^ constant, gpr(cpu, self.b));
            let both = (a & b).wrapping_mul(self.shift.into());
            cpu.gpr[t % 32] = ((a ^ b) & self.mask).wrapping_add(both).wrapping_sub(constant);
        }
        true
    }

    /// Runs it if it is an aligned load or store that the bus can serve at once, and returns whether
    /// it did.
    #[inline(always)]
    pub fn access(&self, cpu: &mut Cpu, bus: &mut impl Bus) -> bool {
        if self.kind & (LOAD | STORE) == 0 {
            return false;
        }
        let address = cpu.in_mode(gpr(cpu, self.a).wrapping_add(self.offset(cpu)));
        // The bits of the doubleword before the value, and all those that are not the value.
        let (before, others) = (address as u32 % 8 * 8, u32::from(self.shift));
        if address as u8 & self.size.wrapping_sub(1) != 0 {
            return false;
        } else if self.kind & LOAD != 0 {
            let Some(bytes) = bus.read_aligned(address, self.size) else { return false };
            let value = (i64::from_be_bytes(bytes) << before).wrapping_shr(others);
            cpu.gpr[usize::from(self.t) % 32] = value as u64 & self.mask;
        } else {
            let Some(bytes) = bus.write_aligned(address, self.size) else { return false };
            let value = gpr(cpu, self.t).wrapping_shl(others) >> before;
            *bytes = (u64::from_be_bytes(*bytes) & !(self.mask >> before) | value).to_be_bytes();
        }
        if self.updates {
            cpu.gpr[usize::from(self.a) % 32] = address;
        }
        true
    }

    #[inline(always)]
    fn offset(&self, cpu: &Cpu) -> u64 {
        (gpr(cpu, self.b) & i64::from(self.uses_b) as u64).wrapping_add_signed(self.constant.into())
    }
}

#[inline(always)]
fn gpr(cpu: &Cpu, register: u8) -> u64 {
    cpu.gpr[usize::from(register) % 32]
}

/// With the registers of an arithmetic instruction.
fn blank(kind: u8, i: Word) -> Recipe {
    Recipe { kind, t: i.rt() as u8, a: i.ra() as u8, b: i.rb() as u8, ..Recipe::default() }
}

fn compute(mnemonic: &str, i: Word) -> Option<Recipe> {
    // Logic and rotates take rS and write rA.
    let logic = |kind, shift: u32, mask| {
        let recipe = Recipe { t: i.ra() as u8, a: i.rs() as u8, ..blank(kind, i) };
        (!i.records()).then_some(Recipe { shift: shift as u8, mask, ..recipe })
    };
    let add = |constant| {
        let mask = if i.ra() == 0 { 0 } else { u64::MAX };
        Some(Recipe { constant, mask, ..blank(FIELD, i) })
    };
    let sum = |constant| {
        let recipe = Recipe { constant, mask: u64::MAX, shift: 2, ..blank(COMBINE, i) };
        (!i.records() && !i.oe()).then_some(recipe)
    };
    let compare = |is_signed: bool, constant: Option<u64>| {
        Some(Recipe {
            t: i.bf() as u8,
            mask: u64::from(is_signed) << 63,
            shift: if i.bit(10) { 0 } else { 32 },
            uses_b: -i8::from(constant.is_none()),
            constant: constant.unwrap_or(0) as i32,
            ..blank(COMPARE, i)
        })
    };
    let (shift, bound) =
        (i.bits(30, 30) << 5 | i.bits(16, 20), i.bits(26, 26) << 5 | i.bits(21, 25));
    match mnemonic {
        "addi" => add(i.si() as i32),
        "addis" => add((i.si() << 16) as i32),
        "add" => sum(0),
        "subf" => sum(-1),
        "or" if i.rs() == i.rb() => logic(FIELD, 0, u64::MAX),
        "ori" if i.ui() == 0 => logic(FIELD, 0, u64::MAX),
        "or" => logic(COMBINE, 1, u64::MAX),
        "and" => logic(COMBINE, 1, 0),
        "xor" => logic(COMBINE, 0, u64::MAX),
        "rldicl" => logic(FIELD, shift, u64::MAX >> bound),
        "rldicr" => logic(FIELD, shift, u64::MAX << (63 - bound)),
        "rldic" if bound + shift < 64 => logic(FIELD, shift, u64::MAX >> bound & u64::MAX << shift),
        "rlwinm" => word_field(i).and_then(|(shift, mask)| logic(FIELD, shift, mask)),
        "cmp" => compare(true, None),
        "cmpi" => compare(true, Some(i.si())),
        "cmpl" => compare(false, None),
        "cmpli" => compare(false, Some(i.ui())),
        _ => None,
    }
}

/// The rotation of the doubleword and the mask that do what `rlwinm` does. There are some unless it
/// keeps both bits that moved up and bits that wrapped round, or its mask wraps.
fn word_field(i: Word) -> Option<(u32, u64)> {
    let (shift, begin, end) = (i.bits(16, 20), i.bits(21, 25), i.bits(26, 30));
    let (mask, wrapped) = (u32::MAX >> begin & u32::MAX << (31 - end), (1 << shift) - 1);
    match () {
        _ if begin > end => None,
        _ if mask & wrapped == 0 => Some((shift, mask.into())),
        _ => (mask & !wrapped == 0).then_some((shift + 32, mask.into())),
    }
}

fn access(mnemonic: &str, i: Word) -> Option<Recipe> {
    let (stem, is_indexed) = mnemonic.strip_suffix('x').map_or((mnemonic, false), |it| (it, true));
    let (stem, updates) = stem.strip_suffix('u').map_or((stem, false), |it| (it, true));
    let (kind, size) = match stem {
        "lbz" => (LOAD, 1),
        "lhz" | "lha" => (LOAD, 2),
        "lwz" | "lwa" => (LOAD, 4),
        "ld" => (LOAD, 8),
        "stb" => (STORE, 1),
        "sth" => (STORE, 2),
        "stw" => (STORE, 4),
        "std" => (STORE, 8),
        _ => return None,
    };
    let shift = 64 - 8 * size;
    let mask = match kind {
        STORE => u64::MAX << shift,
        _ => u64::MAX >> if stem.ends_with('a') { 0 } else { shift },
    };
    let recipe = Recipe { mask, shift, size, updates, ..blank(kind, i) };
    // The low two bits of a DS form belong to its opcode.
    let displacement = i.si() as i32 & if size == 8 || stem == "lwa" { !3 } else { !0 };
    match (is_indexed, i.ra() != 0 || updates) {
        (true, true) => Some(Recipe { uses_b: -1, ..recipe }),
        (true, false) => Some(Recipe { a: recipe.b, ..recipe }),
        (false, has_base) => has_base.then_some(Recipe { constant: displacement, ..recipe }),
    }
}

fn branch(mnemonic: &str, i: Word) -> Option<Recipe> {
    let always = Recipe { kind: BRANCH, ..Recipe::default() };
    let bit = 8 >> (i.ra() % 4);
    let (recipe, offset) = match mnemonic {
        "b" => (always, (i.0 as i32) << 6 >> 6),
        "bc" if i.tests_condition() && !i.decrements_count() => {
            let wanted = if i.bit(7) { bit } else { 0 };
            (Recipe { a: i.ra() as u8 / 4, b: bit, t: wanted, ..always }, i.si() as i32)
        }
        _ => return None,
    };
    (!i.links() && !i.bit(30)).then_some(Recipe { constant: offset - 4, ..recipe })
}
