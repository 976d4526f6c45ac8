//! The rules that MXCSR sets for floating point, and the exceptions that it gathers (Intel's
//! Software Developer's Manual, volume 1, 10.2.3 and 11.5).

use super::lanes::*;
use super::real::Real;
use crate::bus::{Bus, Operands};
use crate::float::{Number, Rounding, Target, Tininess};
use crate::x86::Trap;

pub const INVALID: u32 = 1;
const DENORMAL: u32 = 1 << 1;
pub const DIVIDE_BY_ZERO: u32 = 1 << 2;
const OVERFLOW: u32 = 1 << 3;
const UNDERFLOW: u32 = 1 << 4;
pub const INEXACT: u32 = 1 << 5;
const DENORMALS_ARE_ZEROS: u32 = 1 << 6;
/// How far above its flag each exception's mask is.
const MASKS: u32 = 7;
const ROUNDING: u32 = 3 << 13;
const FLUSH_TO_ZERO: u32 = 1 << 15;
pub const RESERVED: u32 = !0xffff;

/// Whether rounding is the host's and leaves no trace, because inexact is masked and already
/// flagged. Nearly every program soon comes to this state and stays in it.
#[inline(always)]
pub fn rounds_silently(mxcsr: u32) -> bool {
    const FLAGGED_AND_MASKED: u32 = INEXACT | INEXACT << MASKS;
    mxcsr & (ROUNDING | FLAGGED_AND_MASKED) == FLAGGED_AND_MASKED
}

/// The controls that one instruction runs under, and what its elements have met so far.
pub struct Environment {
    mxcsr: u32,
    raised: u32,
    /// A bit for each operand that had a denormal.
    denormal_operands: u8,
    denormal_result: bool,
}

impl Environment {
    /// Does an instruction's work, and then flags its exceptions and takes any that is unmasked.
    #[cold]
    #[inline(never)]
    pub(super) fn run<T>(
        mxcsr: &mut u32,
        bus: &mut impl Bus,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Outcome<T> {
        let mut environment =
            Self { mxcsr: *mxcsr, raised: 0, denormal_operands: 0, denormal_result: false };
        let result = work(&mut environment);
        // An unmasked exception in any element's operands stops all of them before they compute.
        let early = environment.raised & (INVALID | DENORMAL | DIVIDE_BY_ZERO);
        *mxcsr |= if environment.traps(early) { early } else { environment.raised };
        if environment.traps(environment.raised) {
            return Err(Trap::SimdFloatingPoint);
        }
        let inputs = environment.denormal_operands.count_ones() as u8;
        if inputs > 0 || environment.denormal_result {
            bus.operands(Operands::Denormal { inputs, result: environment.denormal_result });
        }
        Ok(result)
    }

    #[inline]
    fn traps(&self, exceptions: u32) -> bool {
        exceptions & !(self.mxcsr >> MASKS) != 0
    }

    #[inline]
    pub fn raise_if(&mut self, condition: bool, exceptions: u32) {
        self.raised |= if condition { exceptions } else { 0 };
    }

    #[inline]
    pub fn rounding(&self) -> Rounding {
        use Rounding::*;
        [Nearest, Down, Up, TowardZero][((self.mxcsr & ROUNDING) >> 13) as usize]
    }

    /// An operand as the instruction sees it.
    #[inline]
    pub fn input<F: Real>(&self, value: F) -> F {
        let is_zero = self.mxcsr & DENORMALS_ARE_ZEROS != 0 && value.is_denormal();
        if is_zero { value.flushed() } else { value }
    }

    /// Raises the denormal exception, which a NaN, an invalid operation and a division by zero in
    /// the same element all outrank.
    #[inline]
    pub fn check_denormals<F: Real, const N: usize>(&mut self, inputs: [F; N]) {
        for (position, input) in inputs.into_iter().enumerate() {
            self.raise_if(input.is_denormal(), DENORMAL);
            self.denormal_operands |= u8::from(input.is_denormal()) << position;
        }
    }

    /// Rounds a result. Flushing to zero applies only while underflow is masked.
    pub fn round<F: Real>(&mut self, exact: Number) -> F {
        let flushes = self.mxcsr & FLUSH_TO_ZERO != 0 && !self.traps(UNDERFLOW);
        let target = Target {
            tininess: Tininess::AfterRounding,
            wrap_overflow: self.traps(OVERFLOW),
            wrap_underflow: self.traps(UNDERFLOW) || flushes,
            ..Target::new(F::FORMAT, self.rounding())
        };
        let rounded = target.round(exact);
        self.raise_if(rounded.overflow, OVERFLOW);
        self.raise_if(rounded.underflow, UNDERFLOW);
        self.raise_if(rounded.inexact || rounded.underflow && flushes, INEXACT);
        // A wrapped result is never delivered: it is flushed, or else the instruction traps.
        if rounded.underflow && target.wrap_underflow || rounded.overflow && target.wrap_overflow {
            return F::with_bits(if exact.is_negative() { F::SIGN } else { 0 });
        }
        self.denormal_result |= rounded.underflow || F::FORMAT.is_tiny(rounded.value);
        F::with_bits(F::FORMAT.encode(rounded.value))
    }
}

/// What becomes of an XMM destination beyond the results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Kept,
    Cleared,
}

/// Runs a floating-point instruction that makes `lanes` elements. Each is made from the `inputs`
/// that it takes, by its number, from the destination (if that is an XMM register) and the source.
///
/// `quick` gives an element by the host's arithmetic, and says whether that is right and leaves
/// MXCSR as it is. Unless that holds for all of them, `exact` gives them instead.
#[inline(always)]
pub(super) fn compute<Inputs, E: Lane>(
    s: &mut Step<impl Bus>,
    (lanes, rest): (usize, Rest),
    inputs: impl Fn(&Vector, &Vector, usize) -> Inputs,
    quick: impl Fn(Inputs) -> (E, bool),
    exact: impl Fn(&mut Environment, Inputs) -> E,
) -> Outcome {
    let [mut source, mut result] = [ZERO; 2];
    s.fetch(1, &mut source)?;
    let (a, b, mut all_stand) = (s.xmm(0), s.vector(1, &source), true);
    for n in 0..lanes {
        let (element, stands) = quick(inputs(a, b, n));
        element.put(&mut result, n);
        all_stand &= stands;
    }
    let written = if rest == Rest::Kept { lanes } else { count::<E>() };
    if all_stand {
        return s.write_lanes::<E>(&result, written);
    }

    let (a, b, mut result) = (*a, *b, ZERO);
    // The change to MMX state comes before any floating-point exception.
    s.enter_mmx_if_named();
    let exact_result = &mut result;
    Environment::run(&mut s.cpu.mxcsr, s.bus, move |environment| {
        fill(exact_result, lanes, |n| exact(environment, inputs(&a, &b, n)));
    })?;
    s.write_lanes::<E>(&result, written)
}
