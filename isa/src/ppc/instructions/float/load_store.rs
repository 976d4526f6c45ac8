//! Floating-point loads and stores. They move bits: none rounds, quietens a NaN or touches FPSCR.

use super::FRT;
use crate::bus::Bus;
use crate::ppc::instructions::address::Form::{self, *};
use crate::ppc::instructions::address::require_word_alignment;
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Part, Role, Trap, Word};

const FRS: Part = Part::Fpr(T, Role::StoreData);

table! { |cpu, bus, i|
    "lfs"    op(48),     [FRT, D, BASE]        LoadFloat => load(cpu, bus, i, Offset, widen);
    "lfsu"   op(49),     [FRT, D, UPDATED]     LoadFloat => load(cpu, bus, i, OffsetUpdate, widen);
    "lfsx"   x(31, 535), [FRT, BASE, INDEX]    LoadFloat => load(cpu, bus, i, Indexed, widen);
    "lfsux"  x(31, 567), [FRT, UPDATED, INDEX] LoadFloat => load(cpu, bus, i, IndexedUpdate, widen);
    "lfd"    op(50),     [FRT, D, BASE]        LoadFloat => load(cpu, bus, i, Offset, u64::from_be_bytes);
    "lfdu"   op(51),     [FRT, D, UPDATED]     LoadFloat => load(cpu, bus, i, OffsetUpdate, u64::from_be_bytes);
    "lfdx"   x(31, 599), [FRT, BASE, INDEX]    LoadFloat => load(cpu, bus, i, Indexed, u64::from_be_bytes);
    "lfdux"  x(31, 631), [FRT, UPDATED, INDEX] LoadFloat => load(cpu, bus, i, IndexedUpdate, u64::from_be_bytes);

    "stfs"   op(52),     [FRS, D, BASE]        StoreFloat => store(cpu, bus, i, Offset, narrow);
    "stfsu"  op(53),     [FRS, D, UPDATED]     StoreFloat => store(cpu, bus, i, OffsetUpdate, narrow);
    "stfsx"  x(31, 663), [FRS, BASE, INDEX]    StoreFloat => store(cpu, bus, i, Indexed, narrow);
    "stfsux" x(31, 695), [FRS, UPDATED, INDEX] StoreFloat => store(cpu, bus, i, IndexedUpdate, narrow);
    "stfd"   op(54),     [FRS, D, BASE]        StoreFloat => store(cpu, bus, i, Offset, u64::to_be_bytes);
    "stfdu"  op(55),     [FRS, D, UPDATED]     StoreFloat => store(cpu, bus, i, OffsetUpdate, u64::to_be_bytes);
    "stfdx"  x(31, 727), [FRS, BASE, INDEX]    StoreFloat => store(cpu, bus, i, Indexed, u64::to_be_bytes);
    "stfdux" x(31, 759), [FRS, UPDATED, INDEX] StoreFloat => store(cpu, bus, i, IndexedUpdate, u64::to_be_bytes);
    "stfiwx" x(31, 983), [FRS, BASE, INDEX]    StoreFloat => store(cpu, bus, i, Indexed, |s| (s as u32).to_be_bytes());
}

/// The books' DOUBLE function. The host's conversion is exact, but may change a NaN.
#[inline]
fn widen(bytes: [u8; 4]) -> u64 {
    let (single, bits) = (f32::from_be_bytes(bytes), u64::from(u32::from_be_bytes(bytes)));
    if single.is_nan() {
        bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29
    } else {
        f64::from(single).to_bits()
    }
}

/// The books' SINGLE function, which selects bits and so truncates. They leave the result for a
/// number below the smallest denormal single undefined; here it is zero.
#[inline]
fn narrow(double: u64) -> [u8; 4] {
    let exponent = (double >> 52) as u32 & 0x7ff;
    let single = if exponent > 896 {
        double >> 62 << 30 | double >> 29 & 0x3fff_ffff
    } else {
        let significand = 1 << 23 | double >> 29 & 0x7f_ffff;
        double >> 63 << 31 | significand >> (897 - exponent).min(24)
    };
    (single as u32).to_be_bytes()
}

#[inline(always)]
fn aligned_address(cpu: &Cpu, i: Word, form: Form) -> Result<u64, Trap> {
    let address = form.address(cpu, i);
    require_word_alignment(cpu, address).map(|()| address)
}

#[inline(always)]
fn load<const N: usize>(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    form: Form,
    convert: impl Fn([u8; N]) -> u64,
) -> Result<(), Trap> {
    let (address, mut bytes) = (aligned_address(cpu, i, form)?, [0; N]);
    bus.read(address, &mut bytes)?;
    cpu.fpr[i.rt()] = convert(bytes);
    form.update(cpu, i, address);
    Ok(())
}

#[inline(always)]
fn store<const N: usize>(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    form: Form,
    convert: impl Fn(u64) -> [u8; N],
) -> Result<(), Trap> {
    let address = aligned_address(cpu, i, form)?;
    bus.write(address, &convert(cpu.fpr[i.rs()]))?;
    form.update(cpu, i, address);
    Ok(())
}
