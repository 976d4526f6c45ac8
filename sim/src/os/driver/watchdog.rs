//! Ends a step that runs for ever, whatever it is waiting for.

use super::kernel::Run;
use super::script::Script;
use crate::Ending;

const INSTRUCTIONS_FOR_AN_INTERRUPT: u64 = 100;

#[derive(Default)]
pub struct Watchdog {
    /// The count of instructions when the script was first seen to be where it is now.
    since: Option<u64>,
    /// The interrupts since it got there.
    interrupts: u64,
}

impl Watchdog {
    /// The script has moved on.
    pub fn feed(&mut self) {
        *self = Self::default();
    }

    /// An interrupt may run no instruction, so their number has a limit too. The error is the problem.
    pub fn count_interrupt(&mut self, script: &Script) -> Result<(), String> {
        let limit = script.instruction_limit / INSTRUCTIONS_FOR_AN_INTERRUPT;
        self.interrupts += 1;
        if self.interrupts <= limit {
            return Ok(());
        }
        Err(format!(
            "{limit} interrupts have come, and the step has not finished. Shorten its wait, or put a \
             higher `instruction_limit` at the top of the script"
        ))
    }
}

impl Run {
    /// `instructions` is the count for the whole run.
    pub(super) fn check_watchdog(&mut self, script: &Script, instructions: u64) -> Option<Ending> {
        let polled = self.bus.borrow_mut().usage.last_read.take();
        let limit = script.instruction_limit;
        if instructions - *self.watchdog.since.get_or_insert(instructions) < limit {
            return None;
        }
        let fix = match polled {
            Some((device, offset)) => format!(
                "It keeps reading {}: give the value that it waits for in the device's `reads`",
                script.devices[device].register_name(offset)
            ),
            None => "If it waits for memory to change, let a device's `on_write` or an \
                     [[interrupt]] change that"
                .into(),
        };
        let problem = format!(
            "the driver has run {limit} instructions without finishing. {fix}. If it only needs \
             longer, put a higher `instruction_limit` at the top of the script"
        );
        Some(Ending::Failed { reason: self.progress.locate(script, problem) })
    }
}
