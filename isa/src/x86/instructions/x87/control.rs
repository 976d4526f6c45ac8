//! The control instructions that act on one word or one tag.

use super::Pops;
use crate::bus::Bus;
use crate::x86::X87;
use crate::x86::step::{Outcome, Step};
use crate::x86::x87::status::{C1, EXCEPTIONS, STACK_FAULT, SUMMARY};

impl X87 {
    /// Loads the control word, whose reserved bits are fixed.
    #[inline(always)]
    pub(super) fn set_control(&mut self, word: u16) {
        self.control = word & 0x1f3f | 0x40;
        self.summarise();
    }
}

pub fn nothing<B>(_: &mut Step<B>) -> Outcome {
    Ok(())
}

pub fn wait<B>(step: &mut Step<B>) -> Outcome {
    step.cpu.x87.wait()
}

/// The registers become empty, but keep their bits.
pub fn fninit<B>(step: &mut Step<B>) -> Outcome {
    step.cpu.x87 = X87 { registers: step.cpu.x87.registers, ..X87::default() };
    Ok(())
}

pub fn fnclex<B>(step: &mut Step<B>) -> Outcome {
    step.cpu.x87.set_status(EXCEPTIONS | STACK_FAULT | SUMMARY, 0);
    Ok(())
}

#[inline(always)]
pub fn fldcw<B: Bus>(step: &mut Step<B>) -> Outcome {
    step.cpu.x87.wait()?;
    let word = step.load(step.address(), 2)?;
    step.cpu.x87.set_control(word as u16);
    Ok(())
}

#[inline(always)]
pub fn fnstcw<B: Bus>(step: &mut Step<B>) -> Outcome {
    step.store(step.address(), 2, step.cpu.x87.control.into())
}

#[inline(always)]
pub fn fnstsw<B: Bus>(step: &mut Step<B>) -> Outcome {
    step.write(0, step.cpu.x87.status.into())
}

pub fn ffree<B: Bus>(step: &mut Step<B>, pops: Pops) -> Outcome {
    let (i, x87) = (step.register(0), &mut step.cpu.x87);
    x87.free(i);
    x87.set_status(C1, 0);
    x87.pop(pops);
    Ok(())
}

/// `fincstp` and `fdecstp`, which change no tag.
pub fn rotate<B>(step: &mut Step<B>, new_top: usize) -> Outcome {
    step.cpu.x87.rotate(new_top);
    step.cpu.x87.set_status(C1, 0);
    Ok(())
}
