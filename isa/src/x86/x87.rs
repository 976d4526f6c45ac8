//! The registers of the x87 unit.

use super::Trap;

/// The 80 bits of a double extended-precision number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extended {
    /// With its leading bit. It is also an MMX register.
    pub significand: u64,
    /// The sign, above 15 bits of biased exponent.
    pub sign_exponent: u16,
}

/// The x87 unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct X87 {
    /// R0 to R7, by their own numbers and not from the top of the stack.
    pub registers: [Extended; 8],
    /// A bit for each of those that is not empty.
    pub occupied: u8,
    /// The control word.
    pub control: u16,
    /// The status word, with the top of the stack.
    pub status: u16,
}

impl Default for X87 {
    fn default() -> Self {
        Self { registers: Default::default(), occupied: 0, control: 0x037f, status: 0 }
    }
}

const EXCEPTIONS: u16 = 0x3f;
const TOP: u16 = 0x3800;

impl X87 {
    /// Takes any unmasked exception, as each MMX and waiting x87 instruction does before it starts.
    #[inline]
    pub(super) fn wait(&self) -> Result<(), Trap> {
        if self.status & !self.control & EXCEPTIONS == 0 {
            Ok(())
        } else {
            Err(Trap::X87FloatingPoint)
        }
    }

    /// What an MMX instruction does to the stack as it completes.
    #[inline]
    pub(super) fn enter_mmx(&mut self) {
        (self.status, self.occupied) = (self.status & !TOP, u8::MAX);
    }

    /// Writing an MMX register sets every bit above it.
    #[inline]
    pub(super) fn set_mmx(&mut self, number: usize, significand: u64) {
        self.registers[number % 8] = Extended { significand, sign_exponent: u16::MAX };
    }
}
