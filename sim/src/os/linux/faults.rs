//! Explains the faults that every processor has.

use bytesize::ByteSize;

use super::address_space::{LOWEST_MAPPING, STACK_SIZE};
use super::signals::{SIGKILL, SIGSEGV};
use super::{Kernel, Response};
use crate::memory::{Access, Memory, Reason, Refusal};

/// How far below the stack pointer code may reach as it makes a frame.
const FRAME_REACH: u64 = 1 << 20;

/// Ends the run at an instruction that the processor has, but the simulator cannot complete.
pub fn not_simulated(instruction: &str) -> Response {
    Response::NotSimulated(format!(
        "{instruction} acts on a part of the machine that is not simulated"
    ))
}

impl Kernel {
    /// The signal for `refusal`, and what went wrong.
    pub(super) fn explain(
        &self,
        refusal: Refusal,
        memory: &Memory,
        stack_pointer: u64,
    ) -> (u8, String) {
        let Refusal { address, access, reason } = refusal;
        let stack = &self.space.stack;
        let is_near_stack = stack_pointer.abs_diff(address) <= FRAME_REACH;
        let is_overflow = access != Access::Execute
            && (stack.start - 16 * STACK_SIZE..stack.start).contains(&address)
            && address.saturating_add(FRAME_REACH) >= stack_pointer.min(stack.start);
        let is_readable = memory.check(address, 1, Access::Read).is_ok();
        let why = match (reason, access) {
            (Reason::OutOfMemory, _) => return (SIGKILL, memory.exhaustion()),
            (Reason::Unmapped, _) if address == 0 => "a null pointer".into(),
            (Reason::Unmapped, _) if address < LOWEST_MAPPING => {
                "probably an offset from a null pointer".into()
            }
            (Reason::Unmapped, _) if is_overflow => format!(
                "a stack overflow: look for runaway recursion, or local arrays that fill the {} \
                 stack",
                ByteSize(STACK_SIZE)
            ),
            (Reason::Unmapped, _) if address > self.launch.abi.user_end => {
                "where nothing is mapped, beyond the end of user memory: the pointer is probably \
                 corrupt or was never set"
                    .into()
            }
            (Reason::Unmapped, _) => "where nothing is mapped".into(),
            (Reason::Uncached, _) => "which is not cached".into(),
            (Reason::Protected, _) if !is_readable && is_near_stack && self.tasks.running != 1 => {
                "a stack overflow: look for runaway recursion, or give the thread a larger stack"
                    .into()
            }
            (Reason::Protected, _) if !is_readable => "which is mapped with PROT_NONE".into(),
            (Reason::Protected, Access::Execute) => {
                "which is not executable: code needs PROT_EXEC or a code section".into()
            }
            (Reason::Protected | Reason::NotResident, _) => "which is read-only memory".into(),
        };
        let what = match access {
            Access::Read => "read from",
            Access::Write => "write to",
            Access::Execute => "jump to",
        };
        (SIGSEGV, format!("{what} {address:#x}, {why}"))
    }
}
