//! Writes down a core's state relative to its origin, so that equal situations at different times
//! compare equal, and reads it back.

use crate::timing::Stamp;

/// Something that a core remembers between blocks.
pub trait State {
    /// Shows `visitor` every value, always in the same order.
    fn visit(&mut self, visitor: &mut impl Visitor);
}

pub trait Visitor {
    /// A time that stops mattering once it is long enough ago.
    fn stamp(&mut self, stamp: &mut Stamp);
    /// A cycle that must be kept exactly, however long ago.
    fn cycle(&mut self, cycle: &mut u64);
    /// Anything that is not a time.
    fn number(&mut self, number: &mut u64);
}

/// Implements [`State`] for a struct. Every field must be listed, those that never change after
/// `constant`, so that a new one cannot be forgotten.
macro_rules! state {
    ($type:ident { $($field:ident),* } $(constant { $($constant:ident),* })?) => {
        impl $crate::timing::pipelined::State for $type {
            fn visit(&mut self, visitor: &mut impl $crate::timing::pipelined::Visitor) {
                let Self { $($field,)* $($($constant: _,)*)? } = self;
                $($crate::timing::pipelined::State::visit($field, visitor);)*
            }
        }
    };
}
pub(in crate::timing) use state;

impl State for Stamp {
    #[inline]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.stamp(self);
    }
}

/// A count or an index. A time must be a `Stamp`.
impl State for usize {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let mut number = *self as u64;
        visitor.number(&mut number);
        *self = number as usize;
    }
}

impl State for bool {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let mut number = u64::from(*self);
        visitor.number(&mut number);
        *self = number != 0;
    }
}

impl<T: State, const N: usize> State for [T; N] {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
}

/// Most stamps are forgotten, so the encoding is a list of variable-length numbers: how many
/// forgotten stamps to skip, then one value, and so on.
struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    horizon: Horizon,
    skipped: u64,
}

/// The origin, and how far before it stamps still matter.
#[derive(Clone, Copy)]
pub struct Horizon {
    pub origin: u64,
    pub hindsight: u64,
}

impl Writer<'_> {
    fn put(&mut self, value: u64) {
        for mut number in [std::mem::take(&mut self.skipped), value] {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
    }
}

impl Visitor for Writer<'_> {
    #[inline]
    fn stamp(&mut self, stamp: &mut Stamp) {
        match (stamp.cycle() + self.horizon.hindsight).checked_sub(self.horizon.origin) {
            Some(cycle) => self.put(Stamp::new(cycle, stamp.cause()).to_bits()),
            None => self.skipped += 1,
        }
    }

    fn cycle(&mut self, cycle: &mut u64) {
        self.put(cycle.wrapping_add(self.horizon.hindsight).wrapping_sub(self.horizon.origin));
    }

    fn number(&mut self, number: &mut u64) {
        self.put(*number);
    }
}

struct Reader<'a> {
    bytes: std::slice::Iter<'a, u8>,
    horizon: Horizon,
    to_skip: u64,
}

impl Reader<'_> {
    /// Past the end, everything is skipped.
    fn take(&mut self) -> u64 {
        let mut number = 0;
        for (shift, byte) in (0..).step_by(7).zip(&mut self.bytes) {
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return number;
            }
        }
        u64::MAX
    }

    fn value(&mut self) -> u64 {
        let value = self.take();
        self.to_skip = self.take();
        value
    }
}

impl Visitor for Reader<'_> {
    #[inline]
    fn stamp(&mut self, stamp: &mut Stamp) {
        *stamp = if self.to_skip > 0 {
            self.to_skip -= 1;
            Stamp::default()
        } else {
            Stamp::from_bits(self.value()) + self.horizon.origin - self.horizon.hindsight
        };
    }

    fn cycle(&mut self, cycle: &mut u64) {
        *cycle =
            self.value().wrapping_add(self.horizon.origin).wrapping_sub(self.horizon.hindsight);
    }

    fn number(&mut self, number: &mut u64) {
        *number = self.value();
    }
}

pub fn write(state: &mut impl State, horizon: Horizon, bytes: &mut Vec<u8>) {
    bytes.clear();
    state.visit(&mut Writer { bytes, horizon, skipped: 0 });
}

pub fn read(state: &mut impl State, horizon: Horizon, bytes: &[u8]) {
    let mut reader = Reader { bytes: bytes.iter(), horizon, to_skip: 0 };
    reader.to_skip = reader.take();
    state.visit(&mut reader);
}
