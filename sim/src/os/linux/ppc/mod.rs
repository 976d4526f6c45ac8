//! Linux on PowerPC: the first registers, the system call convention, and traps.

mod hardware;
mod traps;

use porbeagle_isa::ppc::{Cpu, Trap, msr};

use super::Kernel;
use super::abi::Abi;
use crate::engine::{Architecture, Exception, Port, Response, System};
use crate::os::Process;
use crate::{LoadError, Machine, Note, Options, Program};

/// VSCR\[NJ\]. Linux starts every thread with vector denormals flushed to zero.
const NON_JAVA: u32 = 1 << 16;

/// The summary overflow bit of cr0, which says that a system call failed.
const FAILED: usize = 3;

struct Linux {
    kernel: Kernel,
}

pub fn start(
    abi: &'static Abi,
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<Process<Cpu>, LoadError> {
    let (kernel, memory) = Kernel::exec(abi, hardware::describe(machine), program, machine, options)?;
    let mut cpu = Cpu::new(machine.ppc_model());
    // The processor ignores the low bits of an instruction's address.
    cpu.pc = program.image.entry & !3;
    cpu.gpr[1] = kernel.launch.stack_pointer;
    cpu.vscr = NON_JAVA;
    if options.supervisor {
        cpu.set_msr(cpu.msr() & !msr::PR);
    }
    Ok(Process { cpu, memory, system: Box::new(Linux { kernel }) })
}

impl Linux {
    /// The number is in r0 and the arguments in r3 to r8. The result or error comes back in r3.
    fn system_call(&mut self, cpu: &mut Cpu, port: &mut Port, cycles: u64) -> Response {
        let request = (cpu.in_mode(cpu.gpr[0]), std::array::from_fn(|index| cpu.gpr[3 + index]));
        let (result, response) = self.kernel.system_call(&mut port.memory, request, cpu.pc, cycles);
        if let Some(result) = result {
            cpu.gpr[3] = result.unwrap_or_else(|error| error.0.into());
            cpu.set_condition_bit(FAILED, result.is_err());
            cpu.pc = cpu.in_mode(cpu.pc + 4);
        }
        response
    }
}

impl System<Cpu> for Linux {
    fn handle(
        &mut self,
        exception: Exception<Trap>,
        cpu: &mut Cpu,
        port: &mut Port,
        cycles: u64,
    ) -> Response {
        // The kernel drops any reservation on its way back to a program.
        cpu.reservation = None;
        let response = match exception {
            Exception::Trap(Trap::SystemCall) => self.system_call(cpu, port, cycles),
            Exception::Trap(trap) => self.trap(trap, cpu, port),
            Exception::Fetch(refusal) => {
                self.kill(self.kernel.explain(refusal, &port.memory, cpu.stack_pointer()), cpu)
            }
        };
        if response.ending.is_some() {
            self.kernel.exit(&port.memory, cpu.pc);
        }
        response
    }

    fn idle_cycles(&self) -> u64 {
        self.kernel.clock.idle_cycles()
    }

    fn notes(&mut self, cpu: &Cpu) -> Vec<Note> {
        let mut notes = std::mem::take(&mut self.kernel.notes);
        if cpu.msr_used_in_user_state {
            let message = "Real hardware would fault on mfmsr and mtmsr in user mode. Here they \
                           ran, and only the mark bit could change; --supervisor runs the program \
                           privileged.";
            notes.push(Note { message: message.into(), address: None });
        }
        notes
    }
}
