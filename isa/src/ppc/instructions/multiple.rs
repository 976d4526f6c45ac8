//! Loads and stores of a run of registers: the multiple-word and string instructions.

use super::address::{Form, require_word_alignment};
use crate::bus::Bus;
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Part, Register, Role, Trap, Word};

const NB: Part = Part::Immediate(B);
const COUNT: Part = Part::Implicit(Register::ByteCount, Role::Address);
/// With a count of zero, `lswx` leaves even its first register alone.
const RT_IF_ANY: Part = Part::Gpr(T, Role::Merged);

table! { |cpu, bus, i|
    "lmw"   op(46),     [RT, D, BASE, Part::GprRun(to_r31, Role::Result)]                       LoadMultiple  => lmw(cpu, bus, i);
    "lswi"  x(31, 597), [RT, BASE, NB, Part::GprRun(string_words, Role::Result)]                LoadMultiple  => load(cpu, bus, i, base(cpu, i), i.nb());
    "lswx"  x(31, 533), [RT_IF_ANY, BASE, INDEX, COUNT, Part::GprRun(|_| 32, Role::Merged)]     LoadMultiple  => load(cpu, bus, i, Form::Indexed.address(cpu, i), cpu.byte_count.into());
    "stmw"  op(47),     [STORED, D, BASE, Part::GprRun(to_r31, Role::StoreData)]                StoreMultiple => stmw(cpu, bus, i);
    "stswi" x(31, 725), [STORED, BASE, NB, Part::GprRun(string_words, Role::StoreData)]         StoreMultiple => store(cpu, bus, i, base(cpu, i), i.nb());
    "stswx" x(31, 661), [STORED, BASE, INDEX, COUNT, Part::GprRun(|_| 32, Role::StoreData)]     StoreMultiple => store(cpu, bus, i, Form::Indexed.address(cpu, i), cpu.byte_count.into());
}

fn to_r31(i: Word) -> usize {
    32 - i.rt()
}

fn string_words(i: Word) -> usize {
    i.nb().div_ceil(4)
}

fn base(cpu: &Cpu, i: Word) -> u64 {
    cpu.in_mode(cpu.gpr_or_zero(i.ra()))
}

fn lmw(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) -> Result<(), Trap> {
    let address = Form::Offset.address(cpu, i);
    require_word_alignment(cpu, address)?;
    load(cpu, bus, i, address, 4 * to_r31(i))
}

fn stmw(cpu: &Cpu, bus: &mut impl Bus, i: Word) -> Result<(), Trap> {
    let address = Form::Offset.address(cpu, i);
    require_word_alignment(cpu, address)?;
    store(cpu, bus, i, address, 4 * to_r31(i))
}

/// Bytes fill each register from the left, and zeros pad the last.
fn load(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, from: u64, size: usize) -> Result<(), Trap> {
    let mut words = [[0; 4]; 32];
    if size > 0 {
        bus.read(from, &mut words.as_flattened_mut()[..size])?;
    }
    for (index, word) in words[..size.div_ceil(4)].iter().enumerate() {
        cpu.gpr[(i.rt() + index) % 32] = u32::from_be_bytes(*word).into();
    }
    Ok(())
}

fn store(cpu: &Cpu, bus: &mut impl Bus, i: Word, to: u64, size: usize) -> Result<(), Trap> {
    let words: [_; 32] =
        std::array::from_fn(|index| (cpu.gpr[(i.rs() + index) % 32] as u32).to_be_bytes());
    if size > 0 {
        bus.write(to, &words.as_flattened()[..size])?;
    }
    Ok(())
}
