//! What the instruction tests share: a bus that remembers, and ways to build and run one word.

// Each test binary uses its own part of this module.
#![allow(dead_code)]

pub mod random;
pub mod x86;

use porbeagle_isa::bus::{Bus, Denied, Hint, Maintenance, Operands};
use porbeagle_isa::ppc::{Cpu, Instruction, Model, Part, Row, Trap, Word, msr, rows};

/// The address of the test bus's memory.
pub const MEMORY: u64 = 0x1000_0000;
/// Its size. Every access outside it is refused.
pub const MEMORY_BYTES: usize = 512;

/// One call that the bus accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Read { address: u64, size: usize },
    Write { address: u64, size: usize },
    ZeroLine { address: u64, size: u16 },
    Maintain(u64, Maintenance),
    Hint(u64, Hint),
    Transient,
    Operands(Operands),
}

/// A little memory, and a record of all that was asked of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestBus {
    pub memory: [u8; MEMORY_BYTES],
    pub events: Vec<Event>,
}

impl Default for TestBus {
    fn default() -> Self {
        Self { memory: [0; MEMORY_BYTES], events: Vec::new() }
    }
}

impl TestBus {
    fn access(&mut self, address: u64, size: usize, event: Event) -> Result<&mut [u8], Denied> {
        let offset = usize::try_from(address.wrapping_sub(MEMORY)).map_err(|_| Denied)?;
        let rest = self.memory.get_mut(offset..).ok_or(Denied)?;
        let bytes = rest.get_mut(..size).ok_or(Denied)?;
        self.events.push(event);
        Ok(bytes)
    }
}

impl Bus for TestBus {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        let size = bytes.len();
        bytes.copy_from_slice(self.access(address, size, Event::Read { address, size })?);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied> {
        let size = bytes.len();
        self.access(address, size, Event::Write { address, size })?.copy_from_slice(bytes);
        Ok(())
    }

    fn read_aligned(&mut self, address: u64, size: u8) -> Option<[u8; 8]> {
        let event = Event::Read { address, size: size.into() };
        self.access(address & !7, 8, event).ok()?.first_chunk().copied()
    }

    fn write_aligned(&mut self, address: u64, size: u8) -> Option<&mut [u8; 8]> {
        let event = Event::Write { address, size: size.into() };
        self.access(address & !7, 8, event).ok()?.first_chunk_mut()
    }

    fn zero_line(&mut self, address: u64, size: u16) -> Result<(), Denied> {
        self.access(address, size.into(), Event::ZeroLine { address, size })?.fill(0);
        Ok(())
    }

    fn maintain(&mut self, address: u64, operation: Maintenance) -> Result<(), Denied> {
        self.access(address, 1, Event::Maintain(address, operation)).map(drop)
    }

    fn hint(&mut self, address: u64, hint: Hint) {
        self.events.push(Event::Hint(address, hint));
    }

    fn last_access_is_transient(&mut self) {
        self.events.push(Event::Transient);
    }

    fn operands(&mut self, operands: Operands) {
        self.events.push(Event::Operands(operands));
    }
}

/// A processor and its bus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cpu: Cpu,
    pub bus: TestBus,
}

impl Machine {
    /// A machine in user state at the model's full width, with registers and memory zero.
    pub fn new(model: Model) -> Self {
        let mut cpu = Cpu::new(model);
        if model.bits64 {
            cpu.set_msr(msr::USER | msr::SF);
        }
        Self { cpu, bus: TestBus::default() }
    }

    /// Runs one word, whether or not the model has the instruction.
    pub fn execute(&mut self, word: u32) -> Result<(), Trap> {
        Instruction::decode(word).ok_or(Trap::Illegal)?.execute(&mut self.cpu, &mut self.bus)
    }

    /// Runs the instruction that [`encode`] builds.
    pub fn run(&mut self, mnemonic: &str, operands: &[i64]) -> Result<(), Trap> {
        self.execute(encode(mnemonic, operands))
    }
}

/// The row with this mnemonic.
pub fn row(mnemonic: &str) -> &'static Row {
    rows().find(|row| row.mnemonic == mnemonic).unwrap_or_else(|| panic!("no row for {mnemonic}"))
}

/// A row's word, with values for its operands and then its suffix bits, in the order of its parts.
/// Those left out are zero: `encode("add", &[3, 4, 5, 0, 1])` is `add. r3,r4,r5`.
pub fn encode(mnemonic: &str, operands: &[i64]) -> u32 {
    let row = row(mnemonic);
    let mut fields = row.parts.iter().copied().filter_map(Part::field);
    operands.iter().fold(row.pattern, |word, &value| {
        let field = fields.next().unwrap_or_else(|| panic!("too many operands for {mnemonic}"));
        let bits = field.insert(value);
        assert_eq!(field.extract(Word(bits)), value, "an operand of {mnemonic} does not fit");
        word | bits
    })
}
