//! The numbers of the special-purpose registers.

/// Fixed-point exception register.
pub const XER: u32 = 1;
/// Link register.
pub const LR: u32 = 8;
/// Count register.
pub const CTR: u32 = 9;
/// The mask of live vector registers.
pub const VRSAVE: u32 = 256;
/// Time base, low half, for reading.
pub const TBL: u32 = 268;
/// Time base, high half, for reading.
pub const TBU: u32 = 269;
/// Processor version.
pub const PVR: u32 = 287;

/// Whether only supervisor code may use this register: the architecture says so with one bit of
/// the number.
pub fn is_privileged(number: u32) -> bool {
    number & 0x10 != 0
}
