//! What the AltiVec families share: operand notation, and registers seen as rows of elements.
//!
//! Elements are read and written in place, in loops of constant length. The compiler turns those
//! into the host's own vector instructions, which it does not do with shifts of a `u128`.

use bytemuck::Pod;

pub use crate::lanes::{Integer, average, count};
use crate::ppc::table::notation::*;
use crate::ppc::{Cpu, Part, Register, Role, Suffix, Word, vscr};

/// An instruction whose extended opcode ends at bit 31.
pub const fn vx(extended: u32) -> u32 {
    op(4) | extended
}

pub const VD: Part = Part::Vr(T, Role::Result);
pub const VA: Part = Part::Vr(A, Role::Source);
pub const VB: Part = Part::Vr(B, Role::Source);
pub const VC: Part = Part::Vr(C, Role::Source);
pub const UIMM: Part = Part::Immediate(A);
pub const RC6: Part = Part::Suffix(Suffix::RecordVector);
pub const SETS_SAT: Part = Part::Implicit(Register::Vscr, Role::Merged);
pub const READS_VSCR: Part = Part::Implicit(Register::Vscr, Role::Source);

/// Where the host keeps element `n` of a `u128`. The mapping is its own inverse.
#[inline(always)]
const fn slot<E>(n: usize) -> usize {
    if cfg!(target_endian = "little") { count::<E>() - 1 - n } else { n }
}

/// The source registers that a word names.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    vr: &'a [u128; 32],
    i: Word,
}

impl<'a> Sources<'a> {
    #[inline(always)]
    pub fn of(cpu: &'a Cpu, i: Word) -> Self {
        Self { vr: &cpu.vr, i }
    }

    /// Element `n` of any register, counted from the left.
    #[inline(always)]
    pub fn element<E: Pod>(self, register: usize, n: usize) -> E {
        bytemuck::must_cast_slice(std::slice::from_ref(&self.vr[register]))[slot::<E>(n)]
    }

    #[inline(always)]
    pub fn a<E: Pod>(self, n: usize) -> E {
        self.element(self.i.ra(), n)
    }

    #[inline(always)]
    pub fn b<E: Pod>(self, n: usize) -> E {
        self.element(self.i.rb(), n)
    }

    #[inline(always)]
    pub fn c<E: Pod>(self, n: usize) -> E {
        self.element(self.i.rc(), n)
    }

    /// Element `n` of vA followed by vB.
    #[inline(always)]
    pub fn joined<E: Pod>(self, n: usize) -> E {
        if n < count::<E>() { self.a(n) } else { self.b(n - count::<E>()) }
    }
}

/// Sets vD from a function of the sources and the element number. vD may be a source too.
#[inline(always)]
pub fn set<E: Pod>(cpu: &mut Cpu, i: Word, mut element: impl FnMut(Sources, usize) -> E) {
    let mut result = [E::zeroed(); 16];
    let result = &mut result[..count::<E>()];
    for (index, value) in result.iter_mut().enumerate() {
        *value = element(Sources::of(cpu, i), slot::<E>(index));
    }
    let target = bytemuck::must_cast_slice_mut(std::slice::from_mut(&mut cpu.vr[i.rt()]));
    for (target, value) in target.iter_mut().zip(result) {
        *target = *value;
    }
}

/// As [`set`], where each element also says whether it saturated.
#[inline(always)]
pub fn set_saturated<E: Pod>(
    cpu: &mut Cpu,
    i: Word,
    element: impl Fn(Sources, usize) -> (E, bool),
) {
    let mut any = false;
    set(
        cpu,
        i,
        #[inline(always)]
        |v, n| {
            let (value, saturated) = element(v, n);
            any |= saturated;
            value
        },
    );
    record_saturation(cpu, any);
}

/// VSCR\[SAT\] is sticky.
#[inline(always)]
pub fn record_saturation(cpu: &mut Cpu, saturated: bool) {
    cpu.vscr |= if saturated { vscr::SAT } else { 0 };
}

/// The record form of a comparison sets cr6 to say that vD is all ones, or all zeros.
#[inline(always)]
pub fn record_comparison(cpu: &mut Cpu, i: Word) {
    if i.bit(21) {
        let result = cpu.vr[i.rt()];
        cpu.cr[6] = u8::from(result == u128::MAX) << 3 | u8::from(result == 0) << 1;
    }
}
