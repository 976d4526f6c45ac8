//! The exceptions of one instruction, and their responses (Intel's manual, volume 1, 4.9 and 8.5).

use super::input::Input;
use crate::bus::{Bus, Operands};
use crate::float::ordinary::Fitted;
use crate::float::{Class, Extended, Format, Number, Rounded, Rounding, Target, Tininess};
use crate::x86::X87;
use crate::x86::x87::status::*;

/// Fields of the control word.
const PRECISION: u16 = 3 << 8;
const ROUNDING: u16 = 3 << 10;

impl X87 {
    #[inline(always)]
    pub(super) fn rounding(&self) -> Rounding {
        use Rounding::*;
        [Nearest, Down, Up, TowardZero][usize::from(self.control >> ROUNDING.trailing_zeros() & 3)]
    }

    /// Whether results are rounded to nearest at 64 bits with inexact masked, as a process starts.
    #[inline(always)]
    pub(super) fn rounds_as_usual(&self) -> bool {
        self.control & (ROUNDING | PRECISION | INEXACT) == PRECISION | INEXACT
    }

    /// Notes how a result was rounded. If that was inexact, the exception must be masked.
    #[inline(always)]
    pub(super) fn note<T>(&mut self, Fitted { value, inexact, rounded_up }: Fitted<T>) -> T {
        self.set_status(C1, rounding_flags(inexact, rounded_up));
        value
    }
}

#[inline(always)]
fn rounding_flags(inexact: bool, rounded_up: bool) -> u16 {
    (INEXACT * u16::from(inexact)) | (C1 * u16::from(rounded_up))
}

/// What an instruction has met so far. Nothing reaches the unit until it finishes.
pub struct Calculation {
    control: u16,
    pub rounding: Rounding,
    /// Exception flags, the stack fault and C1.
    raised: u16,
    /// The exceptions that, if unmasked, leave the destination and the stack as they were.
    stoppers: u16,
    denormal_inputs: u8,
    denormal_result: bool,
}

impl Calculation {
    pub fn new(x87: &X87) -> Self {
        Self {
            control: x87.control,
            rounding: x87.rounding(),
            raised: 0,
            stoppers: INVALID | DENORMAL | ZERO_DIVIDE,
            denormal_inputs: 0,
            denormal_result: false,
        }
    }

    /// For `fld`, which loads a denormal even if that exception is unmasked.
    pub fn loading(x87: &X87) -> Self {
        Self { stoppers: INVALID, ..Self::new(x87) }
    }

    /// For a store to memory, which has no room for a wrapped result.
    pub fn storing(x87: &X87) -> Self {
        Self { stoppers: INVALID | OVERFLOW | UNDERFLOW, ..Self::new(x87) }
    }

    pub fn raise(&mut self, flags: u16) {
        self.raised |= flags;
    }

    /// Raises invalid operation, and gives its masked response.
    pub fn invalid(&mut self) -> Extended {
        self.raise(INVALID);
        Extended::INDEFINITE
    }

    pub fn stack_underflow(&mut self) -> Extended {
        self.raise(STACK_FAULT);
        self.invalid()
    }

    pub fn stack_overflow(&mut self) -> Extended {
        self.raise(STACK_FAULT | C1);
        self.invalid()
    }

    /// ST(`i`), for an instruction that only moves it.
    pub fn bits(&mut self, x87: &X87, i: usize) -> Extended {
        x87.st(i).unwrap_or_else(|| self.stack_underflow())
    }

    /// The inputs as numbers, or else the NaN that is the result.
    #[inline]
    pub fn numbers<const N: usize>(&mut self, inputs: [Input; N]) -> Result<[Number; N], Extended> {
        let (mut values, mut denormals) = ([Extended::default(); N], 0);
        for (value, input) in values.iter_mut().zip(inputs) {
            let (widened, is_denormal) = input.widened().ok_or_else(|| self.stack_underflow())?;
            (*value, denormals) = (widened, denormals + u8::from(is_denormal));
        }
        let mut numbers = [Number::from_integer(0); N];
        for (number, value) in numbers.iter_mut().zip(values) {
            *number = value.decode().ok_or_else(|| self.nan_from(&values))?;
        }
        self.denormal_inputs = denormals;
        self.raise(DENORMAL * u16::from(denormals != 0));
        Ok(numbers)
    }

    /// ST(0) as a number, for a store, which never raises the denormal exception.
    pub fn number_to_store(&mut self, x87: &X87) -> Result<Number, Extended> {
        let [number] = self.numbers([x87.input(0)])?;
        self.raised &= !DENORMAL;
        Ok(number)
    }

    /// Of two NaNs the one with the larger significand wins, and in a tie the positive one.
    fn nan_from(&mut self, values: &[Extended]) -> Extended {
        if values.iter().any(|value| value.class() == Class::Unsupported) {
            return self.invalid();
        }
        if values.iter().any(|value| value.is_signalling()) {
            self.raise(INVALID);
        }
        let nans = values.iter().filter(|value| value.class() == Class::Nan);
        let winner = nans.max_by_key(|nan| (nan.significand, !nan.is_negative()));
        winner.expect("one of the values is not a number").quieted()
    }

    /// Applies `function`, which gives `None` for an invalid operation, and rounds to `format`.
    #[inline]
    pub fn apply<const N: usize>(
        &mut self,
        inputs: [Input; N],
        format: Format,
        function: impl FnOnce(&mut Self, [Number; N]) -> Option<Number>,
    ) -> Extended {
        match self.numbers(inputs).map(|numbers| function(self, numbers)) {
            Ok(Some(exact)) => self.fit(exact, format),
            Ok(None) => self.invalid(),
            Err(nan) => nan,
        }
    }

    /// The format that precision control asks for. Only the four operations and `fsqrt` obey it.
    pub fn controlled_format(&self) -> Format {
        let field = self.control >> PRECISION.trailing_zeros() & 3;
        Format { precision: [24, 64, 53, 64][usize::from(field)], ..Format::EXTENDED }
    }

    /// Rounds a result for a register.
    pub fn fit(&mut self, exact: Number, format: Format) -> Extended {
        let value = self.round(exact, format);
        // Even a wrapped result of `fscale` can be out of range.
        Extended::encode(if format.is_huge(value) {
            self.raise(INEXACT | C1);
            Number::infinity(value.is_negative())
        } else if format.is_tiny(value) && self.control & UNDERFLOW == 0 {
            self.raised = self.raised & !C1 | INEXACT;
            Number::new(value.is_negative(), 0, 0)
        } else {
            value
        })
    }

    pub fn round(&mut self, exact: Number, format: Format) -> Number {
        let target = Target {
            tininess: Tininess::AfterRounding,
            wrap_overflow: self.control & OVERFLOW == 0,
            wrap_underflow: self.control & UNDERFLOW == 0,
            ..Target::new(format, self.rounding)
        };
        let rounded = target.round(exact);
        self.denormal_result |= rounded.underflow || format.is_tiny(rounded.value);
        self.accept(rounded)
    }

    /// Raises what a rounding met. C1 tells of the last one.
    pub fn accept(&mut self, rounded: Rounded) -> Number {
        self.raised = self.raised & !C1 | rounding_flags(rounded.inexact, rounded.rounded_up);
        self.raise(OVERFLOW * u16::from(rounded.overflow));
        self.raise(UNDERFLOW * u16::from(rounded.underflow));
        rounded.value
    }

    /// What is reported: an exception hides those of lower priority.
    fn reported(&self) -> u16 {
        let stopping = self.raised & self.stoppers & !self.control;
        if self.raised & (INVALID | ZERO_DIVIDE) != 0 {
            self.raised & !DENORMAL
        } else if stopping != 0 {
            stopping
        } else {
            self.raised
        }
    }

    /// Whether the result is to be written and the stack popped.
    pub fn completes(&self) -> bool {
        self.reported() & self.stoppers & !self.control == 0
    }

    /// Sets the status word, and says whether the instruction [completes](Self::completes).
    pub fn finish(self, x87: &mut X87, bus: &mut impl Bus) -> bool {
        x87.set_status(C1, self.reported());
        x87.summarise();
        let (inputs, result) = (self.denormal_inputs, self.denormal_result);
        if inputs != 0 || result {
            bus.operands(Operands::Denormal { inputs, result });
        }
        self.completes()
    }
}

/// Runs an instruction that writes ST(`destination`) and then pops.
#[inline(never)]
pub fn replace(
    x87: &mut X87,
    bus: &mut impl Bus,
    (destination, pops): (usize, super::Pops),
    compute: impl FnOnce(&mut Calculation, &X87) -> Extended,
) {
    let mut calculation = Calculation::new(x87);
    let result = compute(&mut calculation, x87);
    if calculation.finish(x87, bus) {
        x87.set_st(destination, result);
        x87.pop(pops);
    }
}

/// Runs an instruction that replaces ST(0) with one result and pushes another.
pub fn replace_and_push(
    x87: &mut X87,
    bus: &mut impl Bus,
    compute: impl FnOnce(&mut Calculation, Number) -> [Extended; 2],
) {
    let mut calculation = Calculation::new(x87);
    let [first, second] = if x87.is_full() && x87.st(0).is_some() {
        [calculation.stack_overflow(); 2]
    } else {
        let number = calculation.numbers([x87.input(0)]);
        number.map_or_else(|nan| [nan; 2], |[number]| compute(&mut calculation, number))
    };
    if calculation.finish(x87, bus) {
        x87.set_st(0, first);
        x87.push(second);
    }
}
