//! The x87 instructions.
//!
//! The common ones first try [`Ordinary`](crate::float::ordinary::Ordinary) operands, inline. All
//! else is a [`Calculation`](calculation::Calculation), which knows the rules for exceptions.

mod arithmetic;
mod calculation;
mod compare;
mod control;
mod environment;
mod input;
mod load;
mod store;
mod transcendental;

use iced_x86::Mnemonic;

use self::arithmetic::Order::{Forward, Reverse};
use self::compare::Nans::{Quiet, Signal};
use self::input::Memory::{Integer, Real};
use crate::bus::Bus;
use crate::float::elementary;
use crate::x86::operands::Place;
use crate::x86::step::{Handler, Outcome, Step};

/// A handler that calls a function with its step and some constants.
macro_rules! handler {
    ($function:expr $(, $argument:expr)*) => {{
        #[inline(always)]
        fn run<B: Bus>(step: &mut Step<B>) -> Outcome {
            $function(step $(, $argument)*)
        }
        run::<B>
    }};
}

/// The same for all but the control instructions: it waits first, and is remembered afterwards.
macro_rules! numeric {
    ($function:expr $(, $argument:expr)*) => {{
        #[inline(always)]
        fn run<B: Bus>(step: &mut Step<B>) -> Outcome {
            step.cpu.x87.wait()?;
            // Two calls, so that each is compiled for one kind of operand.
            if step.place(0) == Place::Memory {
                let offset = step.operands.address.offset(step.cpu);
                $function(step $(, $argument)*)?;
                step.cpu.x87.last.operand = offset;
            } else {
                $function(step $(, $argument)*)?;
            }
            step.cpu.x87.last.instruction = step.immediate();
            Ok(())
        }
        run::<B>
    }};
}

/// How many registers an instruction pops.
type Pops = usize;

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    use Mnemonic::*;
    use arithmetic::Operation::{Add, Divide, Multiply, Subtract};
    Some(match mnemonic {
        Fld => numeric!(load::fld),
        Fild => numeric!(load::fild),
        Fbld => numeric!(load::fbld),
        Fldz => numeric!(load::integer, 0),
        Fld1 => numeric!(load::integer, 1),
        Fldpi => numeric!(load::constant, elementary::PI),
        Fldl2e => numeric!(load::constant, elementary::LOG2_E),
        Fldl2t => numeric!(load::constant, elementary::LOG2_10),
        Fldlg2 => numeric!(load::constant, elementary::LOG10_2),
        Fldln2 => numeric!(load::constant, elementary::LN_2),
        Fxch => numeric!(load::fxch),
        // The conditions have the numbers that `jcc` gives them.
        Fcmovb => numeric!(load::fcmov, 2),
        Fcmovnb => numeric!(load::fcmov, 3),
        Fcmove => numeric!(load::fcmov, 4),
        Fcmovne => numeric!(load::fcmov, 5),
        Fcmovbe => numeric!(load::fcmov, 6),
        Fcmovnbe => numeric!(load::fcmov, 7),
        Fcmovu => numeric!(load::fcmov, 10),
        Fcmovnu => numeric!(load::fcmov, 11),

        Fst => numeric!(store::fst, 0),
        Fstp => numeric!(store::fst, 1),
        Fstpnce => numeric!(store::fstp_unchecked),
        Fist => numeric!(store::fist, 0),
        Fistp => numeric!(store::fist, 1),
        Fisttp => numeric!(store::fisttp),
        Fbstp => numeric!(store::fbstp),

        Fadd => numeric!(arithmetic::basic, Add, Forward, Real, 0),
        Faddp => numeric!(arithmetic::basic, Add, Forward, Real, 1),
        Fiadd => numeric!(arithmetic::basic, Add, Forward, Integer, 0),
        Fsub => numeric!(arithmetic::basic, Subtract, Forward, Real, 0),
        Fsubp => numeric!(arithmetic::basic, Subtract, Forward, Real, 1),
        Fisub => numeric!(arithmetic::basic, Subtract, Forward, Integer, 0),
        Fsubr => numeric!(arithmetic::basic, Subtract, Reverse, Real, 0),
        Fsubrp => numeric!(arithmetic::basic, Subtract, Reverse, Real, 1),
        Fisubr => numeric!(arithmetic::basic, Subtract, Reverse, Integer, 0),
        Fmul => numeric!(arithmetic::basic, Multiply, Forward, Real, 0),
        Fmulp => numeric!(arithmetic::basic, Multiply, Forward, Real, 1),
        Fimul => numeric!(arithmetic::basic, Multiply, Forward, Integer, 0),
        Fdiv => numeric!(arithmetic::basic, Divide, Forward, Real, 0),
        Fdivp => numeric!(arithmetic::basic, Divide, Forward, Real, 1),
        Fidiv => numeric!(arithmetic::basic, Divide, Forward, Integer, 0),
        Fdivr => numeric!(arithmetic::basic, Divide, Reverse, Real, 0),
        Fdivrp => numeric!(arithmetic::basic, Divide, Reverse, Real, 1),
        Fidivr => numeric!(arithmetic::basic, Divide, Reverse, Integer, 0),
        Fabs => numeric!(arithmetic::set_sign, |_| false),
        Fchs => numeric!(arithmetic::set_sign, |negative| !negative),
        Fsqrt => numeric!(arithmetic::fsqrt),
        Frndint => numeric!(arithmetic::frndint),
        Fscale => numeric!(arithmetic::fscale),
        Fxtract => numeric!(arithmetic::fxtract),
        Fprem => numeric!(arithmetic::partial_remainder, false),
        Fprem1 => numeric!(arithmetic::partial_remainder, true),

        Fcom => numeric!(compare::fcom, Signal, Real, 0),
        Fcomp => numeric!(compare::fcom, Signal, Real, 1),
        Fcompp => numeric!(compare::fcom, Signal, Real, 2),
        Fucom => numeric!(compare::fcom, Quiet, Real, 0),
        Fucomp => numeric!(compare::fcom, Quiet, Real, 1),
        Fucompp => numeric!(compare::fcom, Quiet, Real, 2),
        Ficom => numeric!(compare::fcom, Signal, Integer, 0),
        Ficomp => numeric!(compare::fcom, Signal, Integer, 1),
        Fcomi => numeric!(compare::fcomi, Signal, 0),
        Fcomip => numeric!(compare::fcomi, Signal, 1),
        Fucomi => numeric!(compare::fcomi, Quiet, 0),
        Fucomip => numeric!(compare::fcomi, Quiet, 1),
        Ftst => numeric!(compare::ftst),
        Fxam => numeric!(compare::fxam),

        F2xm1 => numeric!(transcendental::f2xm1),
        Fyl2x => numeric!(transcendental::y_times, elementary::log2),
        Fyl2xp1 => numeric!(transcendental::y_times, elementary::log2_of_1_plus),
        Fpatan => numeric!(transcendental::fpatan),
        Fsin => numeric!(transcendental::circular, elementary::Angle::sine),
        Fcos => numeric!(transcendental::circular, elementary::Angle::cosine),
        Fsincos => numeric!(transcendental::fsincos),
        Fptan => numeric!(transcendental::fptan),

        Ffree => numeric!(control::ffree, 0),
        Ffreep => numeric!(control::ffree, 1),
        Fincstp => numeric!(control::rotate, 1),
        Fdecstp => numeric!(control::rotate, 7),
        Fnop => numeric!(control::nothing),
        // These controlled the 8087 and the 287.
        Fneni | Fndisi | Fnsetpm => handler!(control::nothing),
        Wait => handler!(control::wait),
        Fninit => handler!(control::fninit),
        Fnclex => handler!(control::fnclex),
        Fldcw => handler!(control::fldcw),
        Fnstcw => handler!(control::fnstcw),
        Fnstsw => handler!(control::fnstsw),

        Fnstenv => handler!(environment::fnstenv),
        Fnsave => handler!(environment::fnsave),
        Fldenv | Frstor => handler!(environment::restore),
        Fxsave => handler!(environment::fxsave, 4),
        Fxsave64 => handler!(environment::fxsave, 8),
        Fxrstor => handler!(environment::fxrstor, 4),
        Fxrstor64 => handler!(environment::fxrstor, 8),
        _ => return None,
    })
}
