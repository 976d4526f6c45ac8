//! What the SIMD families share: operands seen as rows of elements, lowest first.
//!
//! Every operand is widened with zeros to 16 bytes, so that one handler serves the MMX and XMM
//! forms. Elements are read and written in place, in loops of constant length. The compiler turns
//! those into the host's own vector instructions, which it does not do for vectors passed by value.

use crate::bus::Bus;
pub use crate::lanes::{Integer, count};
use crate::x86::Trap;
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

/// Makes the first `lanes` elements of `vector` from their numbers.
#[inline(always)]
pub fn fill<E: Lane>(vector: &mut Vector, lanes: usize, mut element: impl FnMut(usize) -> E) {
    for n in 0..lanes {
        element(n).put(vector, n);
    }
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

    /// Starts the instruction, by copying to `spare` a source that is not an XMM register. Sixteen
    /// bytes of memory must be aligned.
    #[inline(always)]
    pub(super) fn fetch(&mut self, operand: usize, spare: &mut Vector) -> Outcome {
        if self.names_mmx_register() {
            self.cpu.x87.wait()?;
        }
        match self.place(operand) {
            Place::Xmm => {}
            Place::Mmx => {
                self.cpu.x87.registers[self.register(operand) % 8].significand.put(spare, 0)
            }
            _ if self.size(operand) == 16 => self.bus.read(self.aligned_address()?, spare)?,
            _ => self.read(operand)?.put(spare, 0),
        }
        Ok(())
    }

    /// An operand that has been fetched.
    #[inline(always)]
    pub(super) fn vector<'a>(&'a self, operand: usize, spare: &'a Vector) -> &'a Vector {
        if self.place(operand) == Place::Xmm { self.xmm(operand) } else { spare }
    }

    #[inline(always)]
    pub(super) fn xmm(&self, operand: usize) -> &Vector {
        &self.cpu.xmm[self.register(operand)]
    }

    /// Completes the instruction. An XMM register takes `lanes` elements of `result` and keeps its
    /// others, and any other destination takes as much as it holds.
    #[inline(always)]
    pub(super) fn write_lanes<E: Lane>(&mut self, result: &Vector, lanes: usize) -> Outcome {
        match self.place(0) {
            Place::Xmm => fill(&mut self.cpu.xmm[self.register(0)], lanes, |n| E::of(result, n)),
            Place::Mmx => self.cpu.x87.set_mmx(self.register(0), u64::of(result, 0)),
            _ if self.size(0) == 16 => self.bus.write(self.aligned_address()?, result)?,
            _ => self.write(0, u64::of(result, 0))?,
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

/// Sets the first `lanes` elements of a register from itself, the source and the element's number.
#[inline(always)]
pub(super) fn first<E: Lane>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    element: impl Fn(&Vector, &Vector, usize) -> E,
) -> Outcome {
    let [mut destination, mut source, mut result] = [ZERO; 3];
    s.fetch(0, &mut destination)?;
    s.fetch(1, &mut source)?;
    let (a, b) = (s.vector(0, &destination), s.vector(1, &source));
    fill(
        &mut result,
        lanes,
        #[inline(always)]
        |n| element(a, b, n),
    );
    s.write_lanes::<E>(&result, lanes)
}

/// As [`first`], for all the elements. `element` is told how many there are, before its number.
#[inline(always)]
pub(super) fn across<E: Lane>(
    s: &mut Step<impl Bus>,
    element: impl Fn(&Vector, &Vector, usize, usize) -> E,
) -> Outcome {
    let (all, half) = (count::<E>(), count::<E>().div_ceil(2));
    match (s.place(0), s.size(1)) {
        (Place::Mmx, _) => first(
            s,
            half,
            #[inline(always)]
            |a, b, n| element(a, b, half, n),
        ),
        // On its own, a source of full width is loaded in one piece.
        (Place::Xmm, 16) => first(
            s,
            all,
            #[inline(always)]
            |a, b, n| element(a, b, all, n),
        ),
        (Place::Xmm, _) => first(
            s,
            all,
            #[inline(always)]
            |a, b, n| element(a, b, all, n),
        ),
        _ => Err(Trap::Illegal),
    }
}

/// As [`first`], for all the elements.
#[inline(always)]
pub(super) fn each<E: Lane>(
    s: &mut Step<impl Bus>,
    element: impl Fn(&Vector, &Vector, usize) -> E,
) -> Outcome {
    across(
        s,
        #[inline(always)]
        |a, b, _, n| element(a, b, n),
    )
}
