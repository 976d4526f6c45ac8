//! Fetching an instruction's inputs from the stack and from memory.

use crate::bus::Bus;
use crate::float::ordinary::Ordinary;
use crate::float::{Class, Extended, Format};
use crate::x86::X87;
use crate::x86::operands::Place;
use crate::x86::step::{Outcome, Step, signed};

/// What an instruction takes its memory operand to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Real,
    Integer,
}

/// An input, as it was found.
#[derive(Clone, Copy)]
pub enum Input {
    Empty,
    Extended(Extended),
    Single(u64),
    Double(u64),
}

impl Input {
    #[inline(always)]
    pub fn ordinary(self) -> Option<Ordinary> {
        match self {
            Self::Empty => None,
            Self::Extended(value) => Ordinary::new(value),
            Self::Single(bits) => Ordinary::widen(Format::SINGLE, bits),
            Self::Double(bits) => Ordinary::widen(Format::DOUBLE, bits),
        }
    }

    /// Its exact value in 80 bits, and whether it was denormal in its own format.
    #[inline]
    pub fn widened(self) -> Option<(Extended, bool)> {
        let (format, bits) = match self {
            Self::Empty => return None,
            Self::Extended(value) => return Some((value, value.class() == Class::Denormal)),
            Self::Single(bits) => (Format::SINGLE, bits),
            Self::Double(bits) => (Format::DOUBLE, bits),
        };
        let is_denormal = format.decode(bits).is_some_and(|number| format.is_tiny(number));
        Some((Extended::widen(format, bits), is_denormal))
    }
}

impl X87 {
    #[inline(always)]
    pub(super) fn input(&self, i: usize) -> Input {
        self.st(i).map_or(Input::Empty, Input::Extended)
    }
}

impl<B: Bus> Step<'_, B> {
    /// The last operand, or ST(1) if there is none.
    #[inline(always)]
    pub(super) fn x87_source(&mut self, memory: Memory) -> Outcome<Input> {
        Ok(match (self.place(0), self.size(0)) {
            (Place::Memory, size) if memory == Memory::Integer => {
                Input::Extended(Extended::from_integer(signed(self.read(0)?, size)))
            }
            (Place::Memory, 8) => Input::Double(self.load(self.address(), 8)?),
            (Place::Memory, 4) => Input::Single(self.load(self.address(), 4)?),
            (Place::Memory, _) => {
                Input::Extended(Extended::from_bytes(self.load_bytes(self.address())?))
            }
            (Place::Absent, _) => self.cpu.x87.input(1),
            _ if self.place(1) == Place::Absent => self.cpu.x87.input(self.register(0)),
            _ => self.cpu.x87.input(self.register(1)),
        })
    }
}
