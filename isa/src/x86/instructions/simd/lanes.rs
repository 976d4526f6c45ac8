//! What the SIMD families share: operands seen as rows of elements, lowest first.
//!
//! Every operand is widened with zeros to 16 bytes and every result is cut to its destination, so
//! that one handler serves the MMX and XMM forms, with loops of constant length.

use crate::bus::Bus;
pub use crate::lanes::{Integer, count};
pub(super) use crate::x86::operands::Place;
pub(super) use crate::x86::step::{Outcome, Step};

pub type Vector = [u8; 16];

pub const ZERO: Vector = [0; 16];

/// An element of a vector.
pub trait Lane: Copy {
    /// Element `n` of `vector`.
    fn of(vector: &Vector, n: usize) -> Self;

    /// Makes this element `n` of `vector`.
    fn put(self, vector: &mut Vector, n: usize);
}

macro_rules! lanes {
    ($($type:ty)*) => {$(
        impl Lane for $type {
            #[inline(always)]
            fn of(vector: &Vector, n: usize) -> Self {
                Self::from_le_bytes(vector.as_chunks().0[n])
            }

            #[inline(always)]
            fn put(self, vector: &mut Vector, n: usize) {
                vector.as_chunks_mut().0[n] = self.to_le_bytes();
            }
        }
    )*};
}

lanes!(u8 u16 u32 u64 u128 i8 i16 i32 i64 f32 f64);

/// `rest`, with its first `lanes` elements made from their numbers.
#[inline(always)]
pub fn merged<E: Lane>(
    mut rest: Vector,
    lanes: usize,
    mut element: impl FnMut(usize) -> E,
) -> Vector {
    for n in 0..lanes {
        element(n).put(&mut rest, n);
    }
    rest
}

/// The vector whose elements are made from their numbers.
#[inline(always)]
pub fn vector<E: Lane>(element: impl FnMut(usize) -> E) -> Vector {
    merged(ZERO, count::<E>(), element)
}

/// `low`, followed by zeros.
#[inline(always)]
pub fn widened(low: u64) -> Vector {
    merged(ZERO, 1, |_| low)
}

/// Element `n` of the first `lanes` elements of `a`, followed by those of `b`.
#[inline(always)]
pub fn joined<E: Lane>(a: &Vector, b: &Vector, lanes: usize, n: usize) -> E {
    if n < lanes { E::of(a, n) } else { E::of(b, n - lanes) }
}

impl<B: Bus> Step<'_, B> {
    #[inline(always)]
    fn names_mmx_register(&self) -> bool {
        self.place(0) == Place::Mmx || self.place(1) == Place::Mmx
    }

    /// Any operand. Sixteen bytes of memory must be aligned.
    #[inline(always)]
    pub(super) fn read_vector(&mut self, operand: usize) -> Outcome<Vector> {
        if self.names_mmx_register() {
            self.cpu.x87.wait()?;
        }
        Ok(match self.place(operand) {
            Place::Xmm => self.cpu.xmm[self.register(operand)],
            Place::Mmx => widened(self.cpu.x87.registers[self.register(operand) % 8].significand),
            _ if self.size(operand) == 16 => self.load_bytes(self.aligned_address()?)?,
            _ => widened(self.read(operand)?),
        })
    }

    /// The destination, which is a register, and the source.
    #[inline(always)]
    pub(super) fn read_vectors(&mut self) -> Outcome<(Vector, Vector)> {
        let source = self.read_vector(1)?;
        Ok((self.read_vector(0)?, source))
    }

    /// Completes the instruction, by writing as much of `result` as its destination holds.
    #[inline(always)]
    pub(super) fn write_vector(&mut self, result: Vector) -> Outcome {
        match self.place(0) {
            Place::Xmm => self.cpu.xmm[self.register(0)] = result,
            Place::Mmx => self.cpu.x87.set_mmx(self.register(0), u64::of(&result, 0)),
            _ if self.size(0) == 16 => self.bus.write(self.aligned_address()?, &result)?,
            _ => self.write(0, u64::of(&result, 0))?,
        }
        self.enter_mmx_if_named();
        Ok(())
    }

    #[inline(always)]
    pub(super) fn enter_mmx_if_named(&mut self) {
        if self.names_mmx_register() {
            self.cpu.x87.enter_mmx();
        }
    }
}

/// Sets each element of the destination from both operands and its number.
#[inline(always)]
pub(super) fn each<E: Lane>(
    s: &mut Step<impl Bus>,
    element: impl Fn(&Vector, &Vector, usize) -> E,
) -> Outcome {
    let (a, b) = s.read_vectors()?;
    s.write_vector(vector(
        #[inline(always)]
        |n| element(&a, &b, n),
    ))
}

/// As [`each`], for an element that also depends on how many the destination holds.
#[inline(always)]
pub(super) fn across<E: Lane>(
    s: &mut Step<impl Bus>,
    element: impl Fn(&Vector, &Vector, usize, usize) -> E,
) -> Outcome {
    let (a, b) = s.read_vectors()?;
    let (half, all) = (count::<E>() / 2, count::<E>());
    s.write_vector(if s.place(0) == Place::Mmx {
        merged(ZERO, half, |n| element(&a, &b, half, n))
    } else {
        vector(
            #[inline(always)]
            |n| element(&a, &b, all, n),
        )
    })
}
