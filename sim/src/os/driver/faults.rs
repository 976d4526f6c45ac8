//! Explains why a driver cannot go on.

use porbeagle_isa::ppc::{self, Word};
use porbeagle_isa::x86::{self, PORT_SPACE, Syntax};

use super::flow::Stop;
use super::kernel::Kernel;
use super::layout::{BUFFERS, DEVICES, MISSING, MISSING_SIZE, STACK};
use super::script::Buffer;
use super::symbols::readable;
use crate::Ending;
use crate::engine::Processor;
use crate::memory::{Access, PAGE_SIZE, Reason, Refusal};

/// Why an instruction did not complete, whatever its instruction set.
pub enum Fault {
    Memory,
    /// `trap`, `ud2` or `int3`, which kernels use for `BUG` and `WARN`.
    Check(String),
    Other(Stop),
}

/// The ending that a user program would have, with Linux's number for the signal.
fn killed(signal: u8, name: &str, reason: String) -> Stop {
    Stop::End(Ending::Killed { signal, name: name.into(), reason })
}

fn not_simulated(text: &str) -> Fault {
    Fault::Other(Stop::unsupported(format!(
        "{text} acts on a part of the machine that is not simulated"
    )))
}

/// Absent if the kernel has completed the instruction, as it does with a misaligned access.
pub fn of_ppc(trap: ppc::Trap, processor: &mut dyn Processor<ppc::Cpu>) -> Option<Fault> {
    let (cpu, port) = processor.parts();
    let mut bytes = [0; 4];
    port.memory.peek(cpu.pc, &mut bytes);
    let word = Word(u32::from_be_bytes(bytes));
    let text = format!("`{}`", ppc::disassemble(word.0, cpu.pc));
    Some(match trap {
        ppc::Trap::Memory => Fault::Memory,
        ppc::Trap::Condition => Fault::Check(text),
        ppc::Trap::Alignment => {
            cpu.any_alignment = true;
            let outcome = ppc::Instruction::decode(word.0).map(|it| it.execute(cpu, port));
            cpu.any_alignment = false;
            match outcome {
                Some(Ok(())) => return None,
                Some(Err(ppc::Trap::Memory)) => Fault::Memory,
                _ => Fault::Other(killed(7, "SIGBUS", format!("{text} has a misaligned address"))),
            }
        }
        ppc::Trap::Illegal => {
            let fix = if cpu.model.bits64 { "" } else { ": if it is a 64-bit one, use --cpu g5" };
            Fault::Other(killed(4, "SIGILL", format!("{text} is illegal on this processor{fix}")))
        }
        ppc::Trap::FloatingPoint => {
            Fault::Other(killed(8, "SIGFPE", format!("{text} raised a floating-point exception")))
        }
        _ => not_simulated(&text),
    })
}

pub fn of_x86(trap: x86::Trap, processor: &mut dyn Processor<x86::Cpu>) -> Option<Fault> {
    let (cpu, port) = processor.parts();
    let mut bytes = [0; x86::Instruction::LONGEST];
    port.memory.peek(cpu.pc, &mut bytes);
    let instruction = x86::Instruction::decode(cpu.bits, cpu.pc, &bytes);
    let text = format!("`{}`", instruction.map(|it| it.text(Syntax::Att)).unwrap_or_default());
    let fatal =
        |signal, name, problem| Fault::Other(killed(signal, name, format!("{text} {problem}")));
    Some(match trap {
        x86::Trap::Memory => Fault::Memory,
        x86::Trap::Illegal if bytes.starts_with(&[0x0f, 0x0b]) => Fault::Check(text),
        x86::Trap::Interrupt(3) => Fault::Check(text),
        x86::Trap::Illegal => fatal(4, "SIGILL", "is illegal on a Core 2: build with -march=core2"),
        x86::Trap::Misaligned(_) => fatal(11, "SIGSEGV", "needs an address on a 16-byte boundary"),
        x86::Trap::Divide => fatal(8, "SIGFPE", "divided by zero, or its quotient did not fit"),
        x86::Trap::X87FloatingPoint | x86::Trap::SimdFloatingPoint => {
            fatal(8, "SIGFPE", "raised a floating-point exception")
        }
        _ => not_simulated(&text),
    })
}

/// Ends a run that has called an import that nothing supplies.
pub fn missing_function(symbol: &str) -> Stop {
    let (name, quoted) = (readable(symbol), toml::Value::from(readable(symbol)));
    Stop::unsupported(format!(
        "the driver calls `{name}`, which nothing supplies. To give it a result and a cost, add to \
         the script:\n\n[[stub]]\nname = {quoted}\nresult = 0\ncycles = 100"
    ))
}

impl Kernel<'_> {
    pub(super) fn fault(&mut self, fault: Fault) -> Result<(), Stop> {
        match fault {
            Fault::Memory => {
                let complaint = self.run.bus.borrow_mut().complaint.take();
                Err(match (complaint, self.platform().port().refusal()) {
                    (Some(complaint), _) => self.failure(complaint),
                    (_, Some(refusal)) => refusal.into(),
                    _ => Stop::unsupported("an access was refused"),
                })
            }
            Fault::Check(text) => {
                for set in self.image.sets {
                    if (set.trap)(self)? {
                        return Ok(());
                    }
                }
                let source = "`BUG`, `assert` and `__builtin_trap` compile to this";
                Err(killed(5, "SIGTRAP", self.in_step(format!("{text} trapped: {source}"))))
            }
            Fault::Other(stop) => Err(stop),
        }
    }

    pub(super) fn ending(&mut self, stop: Stop) -> Ending {
        match stop {
            Stop::End(ending) => ending,
            Stop::Refused(refusal) => {
                let stop = self.explain(refusal);
                self.ending(stop)
            }
        }
    }

    /// An overrun passes through every buffer that has no guard.
    fn beyond(&self, reached: &Buffer) -> String {
        let before =
            self.script.buffers.iter().rfind(|it| it.addresses.end <= reached.addresses.start);
        let name = &reached.name;
        if before.is_none_or(|it| it.guard.is_some()) {
            format!("beyond the buffer `{name}`: raise its `size`")
        } else {
            format!(
                "beyond the buffer `{name}`, so that or one before it is too small: to learn \
                 which, give each guard = true"
            )
        }
    }

    fn explain(&mut self, Refusal { address, access, reason }: Refusal) -> Stop {
        let slot = address.wrapping_sub(MISSING.start) / MISSING_SIZE;
        if let Some(symbol) = self.image.missing.get(slot as usize) {
            if access == Access::Execute {
                return missing_function(symbol);
            }
            let (name, quoted) = (readable(symbol), toml::Value::from(symbol.as_str()));
            return Stop::unsupported(format!(
                "the driver uses `{name}`, which nothing supplies. If it is a function, give it a \
                 [[stub]]. If it is a variable, add to the script:\n\n[[buffer]]\nname = {quoted}\n\
                 size = 256"
            ));
        }
        if reason == Reason::OutOfMemory {
            return killed(9, "SIGKILL", self.memory().exhaustion());
        }
        let past = |end: u64| address.wrapping_sub(end) < 16 * PAGE_SIZE;
        let device = self.script.devices.iter().rfind(|it| past(it.addresses.end));
        let buffer = self.script.buffers.iter().rfind(|it| it.addresses.start <= address);
        let buffer = buffer.filter(|it| past(it.addresses.end) && BUFFERS.contains(&address));
        let why = match (reason, device, buffer) {
            (Reason::Uncached, ..) => {
                "a device, with an instruction that needs cached memory".into()
            }
            (Reason::Protected, ..) if access == Access::Execute => "which is not code".into(),
            (Reason::Protected | Reason::NotResident, ..) => "which is read-only".into(),
            (_, Some(device), _) => {
                format!("beyond the device `{}`: raise its `size`", device.name)
            }
            _ if address >= PORT_SPACE && address - PORT_SPACE < 0x1_0000 => {
                let port = address - PORT_SPACE;
                return self
                    .failure(format!("no device has the I/O port {port:#x}: give one a `port`"));
            }
            _ if address < 16 * PAGE_SIZE => {
                "a null pointer or an offset from one: check `args`, and the pointers in buffers"
                    .into()
            }
            (_, _, Some(buffer)) => self.beyond(buffer),
            _ if past(STACK.start - 16 * PAGE_SIZE) => {
                "beneath the stack of 1 MiB: an overflow".into()
            }
            _ if DEVICES.contains(&address) && access != Access::Execute => {
                "where nothing is mapped: a device can be given an `address`".into()
            }
            _ => "where nothing is mapped".into(),
        };
        let what = match access {
            Access::Read => "read from",
            Access::Write => "write to",
            Access::Execute => "jump to",
        };
        killed(11, "SIGSEGV", self.in_step(format!("{what} {}, {why}", self.describe(address))))
    }
}
