//! The architected state of one processor.

use std::cmp::Ordering;

use super::monitor::Exchange;

/// Bits of the machine state register.
pub mod msr {
    /// 64-bit mode.
    pub const SF: u64 = 1 << 63;
    /// The vector unit is available.
    pub(crate) const VEC: u64 = 0x0200_0000;
    /// External interrupts are enabled.
    pub const EE: u64 = 0x8000;
    /// User ("problem") state.
    pub const PR: u64 = 0x4000;
    /// The floating-point unit is available.
    pub(crate) const FP: u64 = 0x2000;
    /// Machine checks are enabled.
    pub const ME: u64 = 0x1000;
    /// FE0 and FE1: with either set, enabled floating-point exceptions trap.
    pub const FE: u64 = 0x0900;
    /// Instruction addresses are translated.
    pub(crate) const IR: u64 = 0x20;
    /// Data addresses are translated.
    pub(crate) const DR: u64 = 0x10;
    /// The performance monitor mark.
    pub const PMM: u64 = 0x4;
    /// Interrupts are recoverable.
    pub(crate) const RI: u64 = 0x2;
    /// What a 32-bit user program runs with.
    pub const USER: u64 = VEC | EE | PR | FP | ME | IR | DR | RI;
}

/// Bits of the vector status and control register.
pub mod vscr {
    /// Non-Java mode: denormal inputs and results are taken as zero.
    pub const NJ: u32 = 0x1_0000;
    /// A result has saturated since this bit was last cleared.
    pub const SAT: u32 = 0x1;
}

/// A part of the architecture that only some processors have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// 64-bit registers and instructions.
    Bits64,
    /// `fsqrt` and `fsqrts`.
    SquareRoot,
    /// `mcrxr` and `dcba`, which the 970 dropped.
    Classic,
}

/// The ways in which processors differ that a program can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    /// The processor version register.
    pub pvr: u32,
    /// Whether this is a 64-bit processor of the 970's generation.
    pub bits64: bool,
    /// Bytes that `dcbz` clears.
    pub dcbz_bytes: u16,
    /// Whether `lwarx` and `stwcx.` work on uncached addresses.
    pub reserves_uncached: bool,
    /// Bytes in a cache line: what `dcbzl` clears and a reservation covers.
    pub line_bytes: u16,
}

impl Model {
    /// The MPC7447A.
    pub const G4: Self = Self {
        pvr: 0x8003_0105,
        bits64: false,
        dcbz_bytes: 32,
        line_bytes: 32,
        reserves_uncached: false,
    };
    /// The 970, as Linux sets it up.
    pub const G5: Self = Self {
        pvr: 0x0039_0202,
        bits64: true,
        dcbz_bytes: 128,
        line_bytes: 128,
        reserves_uncached: false,
    };

    /// Whether the hardware implements `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        match feature {
            Feature::Bits64 | Feature::SquareRoot => self.bits64,
            Feature::Classic => !self.bits64,
        }
    }
}

/// The registers. They are 64 bits wide on every model: in 32-bit mode the low halves behave
/// exactly as a 32-bit processor's registers do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpu {
    /// General-purpose registers.
    pub gpr: [u64; 32],
    /// Floating-point registers, as the bits of doubles.
    pub fpr: [u64; 32],
    /// Vector registers. Element 0 is the most significant.
    pub vr: [u128; 32],
    /// The condition register, one four-bit field to an element.
    pub cr: [u8; 8],
    /// Link register.
    pub lr: u64,
    /// Count register.
    pub ctr: u64,
    /// XER\[CA\].
    pub carry: bool,
    /// XER\[OV\].
    pub overflow: bool,
    /// XER\[SO\].
    pub summary_overflow: bool,
    /// The string length in XER.
    pub byte_count: u8,
    /// Floating-point status and control.
    pub fpscr: u32,
    /// Vector status and control.
    pub vscr: u32,
    /// The mask of live vector registers.
    pub vrsave: u32,
    /// The address of the next instruction. It has already moved on when a handler runs.
    pub pc: u64,
    /// The line that `lwarx` reserved.
    pub reservation: Option<u64>,
    /// What `mftb` reads. Whoever keeps time sets it beforehand.
    pub time_base: u64,
    /// The way to the performance monitor's registers.
    pub monitor: Exchange,
    /// Set while the system completes an instruction that raised an alignment trap.
    pub any_alignment: bool,
    /// Whether user code has used `mfmsr` or `mtmsr`, which real hardware forbids.
    pub msr_used_in_user_state: bool,
    /// Which processor this is.
    pub model: Model,
    msr: u64,
    mode_mask: u64,
}

impl Cpu {
    /// A processor in 32-bit user state with every register zero.
    pub fn new(model: Model) -> Self {
        Self {
            gpr: [0; 32],
            fpr: [0; 32],
            vr: [0; 32],
            cr: [0; 8],
            lr: 0,
            ctr: 0,
            carry: false,
            overflow: false,
            summary_overflow: false,
            byte_count: 0,
            fpscr: 0,
            vscr: 0,
            vrsave: 0,
            pc: 0,
            reservation: None,
            time_base: 0,
            monitor: Exchange::new(model.bits64),
            any_alignment: false,
            msr_used_in_user_state: false,
            model,
            msr: msr::USER,
            mode_mask: u32::MAX.into(),
        }
    }

    /// The machine state register.
    #[inline]
    pub fn msr(&self) -> u64 {
        self.msr
    }

    /// Sets the machine state register, and with it the mode.
    pub fn set_msr(&mut self, value: u64) {
        self.msr = value;
        self.mode_mask = if value & msr::SF == 0 { u32::MAX.into() } else { u64::MAX };
    }

    /// The part of `value` that the current mode uses for addresses, carries and CTR tests.
    #[inline]
    pub fn in_mode(&self, value: u64) -> u64 {
        value & self.mode_mask
    }

    /// Whether `value` is negative at the current mode's width.
    #[inline]
    pub(super) fn is_negative(&self, value: u64) -> bool {
        self.in_mode(value) > self.mode_mask >> 1
    }

    /// The manuals' (rA|0).
    #[inline]
    pub(super) fn gpr_or_zero(&self, register: usize) -> u64 {
        if register == 0 { 0 } else { self.gpr[register] }
    }

    /// The whole condition register.
    pub fn condition(&self) -> u32 {
        self.cr.iter().fold(0, |all, &field| all << 4 | u32::from(field))
    }

    /// Sets the whole condition register.
    pub fn set_condition(&mut self, value: u32) {
        self.cr = std::array::from_fn(|field| (value >> (28 - 4 * field)) as u8 & 0xf);
    }

    /// One bit of the condition register; bit 0 is cr0's "less than".
    #[inline]
    pub(crate) fn condition_bit(&self, bit: usize) -> bool {
        self.cr[bit / 4] & (8 >> (bit % 4)) != 0
    }

    /// Sets one bit of the condition register.
    #[inline]
    pub fn set_condition_bit(&mut self, bit: usize, value: bool) {
        let shift = 3 - bit % 4;
        self.cr[bit / 4] = self.cr[bit / 4] & !(1 << shift) | u8::from(value) << shift;
    }

    /// Sets a condition register field from a comparison, with a copy of XER\[SO\].
    #[inline]
    pub(super) fn set_comparison(&mut self, field: usize, order: Ordering) {
        // 8 for less, 4 for greater and 2 for equal.
        let bit = 2 + 6 * u8::from(order.is_lt()) + 2 * u8::from(order.is_gt());
        self.cr[field] = bit | u8::from(self.summary_overflow);
    }

    /// Sets cr0 as a record form does.
    #[inline]
    pub(super) fn record(&mut self, result: u64) {
        let signed = if self.msr & msr::SF == 0 { i64::from(result as i32) } else { result as i64 };
        self.set_comparison(0, signed.cmp(&0));
    }

    /// The whole fixed-point exception register.
    pub fn xer(&self) -> u32 {
        u32::from(self.summary_overflow) << 31
            | u32::from(self.overflow) << 30
            | u32::from(self.carry) << 29
            | u32::from(self.byte_count)
    }

    /// Sets the whole fixed-point exception register.
    pub fn set_xer(&mut self, value: u32) {
        self.summary_overflow = value & 1 << 31 != 0;
        self.overflow = value & 1 << 30 != 0;
        self.carry = value & 1 << 29 != 0;
        self.byte_count = value as u8 & 0x7f;
    }
}
