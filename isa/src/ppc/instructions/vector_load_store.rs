//! AltiVec loads and stores. They ignore the low bits of an address, so none is misaligned.

use super::address::Form::Indexed;
use super::vector_lanes::{VD, set};
use crate::bus::{Bus, Denied};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Part, Role, Word};

const VS: Part = Part::Vr(T, Role::StoreData);

// An element load leaves the other elements undefined. The 970 fills them as `lvx` does (Apple
// Technical Note 2087), and so does every model here.
table! { |cpu, bus, i|
    "lvx"    x(31, 103), [VD, BASE, INDEX] LoadVector       => load(cpu, bus, i);
    "lvxl"   x(31, 359), [VD, BASE, INDEX] LoadVector       => load(cpu, bus, i).map(|()| bus.last_access_is_transient());
    "lvebx"  x(31, 7),   [VD, BASE, INDEX] LoadVector       => load(cpu, bus, i);
    "lvehx"  x(31, 39),  [VD, BASE, INDEX] LoadVector       => load(cpu, bus, i);
    "lvewx"  x(31, 71),  [VD, BASE, INDEX] LoadVector       => load(cpu, bus, i);
    "lvsl"   x(31, 6),   [VD, BASE, INDEX] LoadShiftControl => count_from(cpu, i, misalignment(cpu, i));
    "lvsr"   x(31, 38),  [VD, BASE, INDEX] LoadShiftControl => count_from(cpu, i, 16 - misalignment(cpu, i));

    "stvx"   x(31, 231), [VS, BASE, INDEX] StoreVector => store::<16>(cpu, bus, i);
    "stvxl"  x(31, 487), [VS, BASE, INDEX] StoreVector => store::<16>(cpu, bus, i).map(|()| bus.last_access_is_transient());
    "stvebx" x(31, 135), [VS, BASE, INDEX] StoreVector => store::<1>(cpu, bus, i);
    "stvehx" x(31, 167), [VS, BASE, INDEX] StoreVector => store::<2>(cpu, bus, i);
    "stvewx" x(31, 199), [VS, BASE, INDEX] StoreVector => store::<4>(cpu, bus, i);
}

#[inline(always)]
fn load(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) -> Result<(), Denied> {
    let mut bytes = [0; 16];
    bus.read(Indexed.address(cpu, i) & !15, &mut bytes)?;
    cpu.vr[i.rt()] = u128::from_be_bytes(bytes);
    Ok(())
}

/// Stores the `N` bytes of vS that line up with the address.
#[inline(always)]
fn store<const N: usize>(cpu: &Cpu, bus: &mut impl Bus, i: Word) -> Result<(), Denied> {
    let address = Indexed.address(cpu, i) & !(N as u64 - 1);
    bus.write(address, &cpu.vr[i.rs()].to_be_bytes()[address as usize % 16..][..N])
}

#[inline]
fn misalignment(cpu: &Cpu, i: Word) -> u8 {
    Indexed.address(cpu, i) as u8 % 16
}

#[inline]
fn count_from(cpu: &mut Cpu, i: Word, first: u8) {
    set(cpu, i, |_, n| first + n as u8);
}
