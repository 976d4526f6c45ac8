//! A Linux program that runs one instruction at a time on a state that it is sent, and sends back
//! the state that results.

use std::fs::File;
use std::process::Command;

use porbeagle_isa::ppc::{Model, spr};

use crate::support::{MEMORY, MEMORY_BYTES, Machine, encode};

/// Registers travel in cells of 16 bytes, right-aligned. These are the cells' numbers.
pub mod cell {
    pub const GPR: usize = 0;
    pub const FPR: usize = 32;
    pub const VR: usize = 64;
    pub const CR: usize = 96;
    pub const XER: usize = 97;
    pub const LR: usize = 98;
    pub const CTR: usize = 99;
    pub const VRSAVE: usize = 100;
    pub const FPSCR: usize = 101;
    pub const VSCR: usize = 102;
    /// Where execution went on, or the number of the signal that stopped it.
    pub const PC: usize = 103;
    /// The first of those that hold memory.
    pub const MEMORY: usize = 104;
    pub const COUNT: usize = MEMORY + super::MEMORY_BYTES / 16;

    pub fn name(cell: usize) -> String {
        match cell {
            ..CR => format!("{}{}", ["r", "f", "v"][cell / 32], cell % 32),
            CR..MEMORY => {
                ["cr", "xer", "lr", "ctr", "vrsave", "fpscr", "vscr", "pc"][cell - CR].into()
            }
            _ => format!("memory+{}", 16 * (cell - MEMORY)),
        }
    }
}

pub type State = [u128; cell::COUNT];

pub fn state(machine: &Machine) -> State {
    let cpu = &machine.cpu;
    std::array::from_fn(|index| match index {
        cell::GPR..cell::FPR => cpu.in_mode(cpu.gpr[index]).into(),
        cell::FPR..cell::VR => cpu.fpr[index - cell::FPR].into(),
        cell::VR..cell::CR => cpu.vr[index - cell::VR],
        cell::CR => cpu.condition().into(),
        cell::XER => cpu.xer().into(),
        cell::LR => cpu.in_mode(cpu.lr).into(),
        cell::CTR => cpu.in_mode(cpu.ctr).into(),
        cell::VRSAVE => cpu.vrsave.into(),
        cell::FPSCR => cpu.fpscr.into(),
        cell::VSCR => cpu.vscr.into(),
        cell::PC => cpu.pc.into(),
        _ => from_cell(&machine.bus.memory[16 * (index - cell::MEMORY)..][..16]),
    })
}

fn from_cell(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(bytes.try_into().unwrap())
}

pub const SIGILL: u8 = 4;
pub const SIGTRAP: u8 = 5;
const SIGNALS: [u8; 5] = [SIGILL, SIGTRAP, 7, 8, 11];

// The program lies below 32 KiB, where it can reach all of itself with no base register. What
// changes has pages of its own, so that QEMU keeps its translation of the rest.
const START: i64 = 0x1000;
const SAVE: i64 = 0x2000;
const HANDLER: i64 = 0x2800;
const REPORT: i64 = 0x2900;
const NEXT_CASE: i64 = 0x3000;
const CELLS: i64 = 0x4000;
const ACTION: i64 = 0x4800;
const SIGNAL_STACK: i64 = 0x4900;
/// The two words of a case, amid places to land that each record their own address.
pub const SLOT: i64 = 0x5400;
const END: i64 = 0x6000;

/// The addresses that a case may branch to. The one after the slot is among them.
pub fn landings() -> Vec<i64> {
    (-16..16).map(|index| SLOT + 8 + 32 * index).collect()
}

/// The guest's memory from `START` to `END`, and a place to write in it.
struct Program {
    bytes: Vec<u8>,
    address: i64,
    /// Bytes in a general-purpose register.
    width: usize,
}

impl Program {
    fn put(&mut self, bytes: &[u8]) {
        self.bytes[(self.address - START) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.address += bytes.len() as i64;
    }

    fn longs(&mut self, values: &[i64]) {
        values.iter().for_each(|value| self.put(&value.to_be_bytes()[8 - self.width..]));
    }

    fn emit(&mut self, mnemonic: &str, operands: &[i64]) {
        self.put(&encode(mnemonic, operands).to_be_bytes());
    }

    fn jump(&mut self, target: i64) {
        self.emit("b", &[target, 0, 1]);
    }

    fn constant(&mut self, register: i64, value: i64) {
        self.emit("addis", &[register, 0, value >> 16]);
        self.emit("ori", &[register, register, value & 0xffff]);
    }

    fn system_call(&mut self, number: i64, arguments: &[i64]) {
        self.constant(0, number);
        (3..).zip(arguments).for_each(|(register, &value)| self.constant(register, value));
        self.emit("sc", &[]);
    }

    /// Moves a register to or from its cell.
    fn transfer(&mut self, mnemonic: &str, register: usize, cell: usize) {
        let (register, address) = (register as i64, CELLS + 16 * cell as i64);
        match (mnemonic, self.width) {
            ("lvx" | "stvx", _) => {
                self.constant(3, address);
                self.emit(mnemonic, &[register, 0, 3]);
            }
            ("ld", 4) => self.emit("lwz", &[register, address + 12, 0]),
            ("std", 4) => self.emit("stw", &[register, address + 12, 0]),
            _ => self.emit(mnemonic, &[register, address + 8, 0]),
        }
    }

    fn transfer_file(&mut self, mnemonic: &str, first_cell: usize, first_register: usize) {
        (first_register..32).for_each(|n| self.transfer(mnemonic, n, first_cell + n));
    }

    /// Reads or writes the cells and the memory.
    fn exchange(&mut self, call: i64, descriptor: i64) {
        self.system_call(call, &[descriptor, CELLS, 16 * cell::MEMORY as i64]);
        self.system_call(call, &[descriptor, MEMORY as i64, MEMORY_BYTES as i64]);
    }
}

const SPECIAL: [(u32, usize); 4] = [
    (spr::XER, cell::XER),
    (spr::LR, cell::LR),
    (spr::CTR, cell::CTR),
    (spr::VRSAVE, cell::VRSAVE),
];

fn program(width: usize) -> Vec<u8> {
    const EXIT: i64 = 1;
    const READ: i64 = 3;
    const WRITE: i64 = 4;
    const RT_SIGACTION: i64 = 173;
    const SIGALTSTACK: i64 = 185;
    /// SA_SIGINFO, SA_ONSTACK and SA_NODEFER: r1 is random, and the handler never returns.
    const ACTION_FLAGS: i64 = 0x4800_0004;

    let mut p = Program { bytes: vec![0; (END - START) as usize], address: START, width };
    p.system_call(SIGALTSTACK, &[SIGNAL_STACK, 0]);
    for signal in SIGNALS {
        p.system_call(RT_SIGACTION, &[signal.into(), ACTION, 0, 8]);
    }
    p.jump(NEXT_CASE);
    p.address = ACTION;
    p.longs(&[HANDLER, ACTION_FLAGS]);
    p.address = SIGNAL_STACK;
    p.longs(&[END, 0, STACK_BYTES]);

    p.address = NEXT_CASE;
    p.system_call(READ, &[0, SLOT, 8]);
    p.emit("cmpi", &[0, 0, 3, 8]);
    p.emit("bc", &[12, 2, 24]);
    p.system_call(EXIT, &[0]);
    p.exchange(READ, 0);
    p.transfer("lvx", 0, cell::VSCR);
    p.emit("mtvscr", &[0]);
    p.transfer_file("lvx", cell::VR, 0);
    p.transfer("lfd", 0, cell::FPSCR);
    p.emit("mtfsf", &[0xff, 0]);
    p.transfer_file("lfd", cell::FPR, 0);
    for (number, cell) in SPECIAL {
        p.transfer("ld", 0, cell);
        p.emit("mtspr", &[number.into(), 0]);
    }
    p.transfer("ld", 0, cell::CR);
    p.emit("mtcrf", &[0xff, 0]);
    p.transfer_file("ld", cell::GPR, 0);
    p.jump(SLOT);

    for landing in landings() {
        p.address = landing;
        p.transfer("std", 0, cell::GPR);
        p.constant(0, landing);
        p.jump(SAVE);
    }

    p.address = SAVE;
    p.transfer("std", 0, cell::PC);
    p.transfer_file("std", cell::GPR, 1);
    p.emit("mfcr", &[0]);
    p.transfer("std", 0, cell::CR);
    for (number, cell) in SPECIAL {
        p.emit("mfspr", &[0, number.into()]);
        p.transfer("std", 0, cell);
    }
    p.transfer_file("stfd", cell::FPR, 0);
    p.emit("mffs", &[0]);
    p.transfer("stfd", 0, cell::FPSCR);
    p.transfer_file("stvx", cell::VR, 0);
    p.emit("mfvscr", &[0]);
    p.transfer("stvx", 0, cell::VSCR);
    p.jump(REPORT);

    p.address = HANDLER;
    p.transfer("std", 3, cell::PC);
    p.jump(REPORT);

    p.address = REPORT;
    p.exchange(WRITE, 1);
    p.jump(NEXT_CASE);
    p.bytes
}

const STACK_BYTES: i64 = 0x1_0000;

/// The program as an ELF executable, with one segment for itself and one for the cases' memory.
fn executable(width: usize) -> Vec<u8> {
    let bits64 = width == 8;
    let (class, machine, header_bytes, segment_bytes) =
        if bits64 { (2, 21, 64, 56) } else { (1, 20, 52, 32) };
    // Version 2 of the 64-bit ABI has plain entry points, like the 32-bit one.
    let flags = if bits64 { 2 } else { 0 };
    let mut file = vec![0x7f, b'E', b'L', b'F', class, 2, 1];
    file.resize(16, 0);
    let mut put = |size: usize, values: &[i64]| {
        file.extend(values.iter().flat_map(|value| value.to_be_bytes().into_iter().skip(8 - size)));
    };
    put(2, &[2, machine]);
    put(4, &[1]);
    put(width, &[START, header_bytes, 0]);
    put(4, &[flags]);
    put(2, &[header_bytes, segment_bytes, 2, 0, 0, 0]);
    let (loadable, any_access) = (1, 7);
    for (address, stored, zeroed) in [(START, END - START, STACK_BYTES), (MEMORY as i64, 0, 0x1000)]
    {
        put(4, &[loadable, any_access][..width / 4]);
        put(width, &[START, address, address, stored, stored + zeroed]);
        put(4, &[any_access][..2 - width / 4]);
        put(width, &[0x1000]);
    }
    file.resize(START as usize, 0);
    file.extend(program(width));
    file
}

/// Runs each pair of words on its state under QEMU.
pub fn run(model: Model, cases: impl Iterator<Item = ([u32; 2], State)>) -> Vec<State> {
    // QEMU's 970 has a `dcbz` of 32 bytes. Its POWER7 has the 128 of a G5 under Linux.
    let (qemu, cpu, width) =
        if model.bits64 { ("qemu-ppc64", "power7", 8) } else { ("qemu-ppc", "7447a", 4) };
    let mut input = Vec::new();
    for (words, state) in cases {
        input.extend(words.map(u32::to_be_bytes).as_flattened());
        input.extend(state.map(u128::to_be_bytes).as_flattened());
    }
    let folder = tempfile::tempdir().unwrap();
    let [guest, cases] = ["guest", "cases"].map(|name| folder.path().join(name));
    std::fs::write(&guest, executable(width)).unwrap();
    #[cfg(unix)]
    std::fs::set_permissions(&guest, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    std::fs::write(&cases, input).unwrap();
    let output = Command::new(qemu)
        .args(["-cpu", cpu])
        .arg(guest)
        .current_dir(&folder)
        .stdin(File::open(cases).unwrap())
        .output()
        .unwrap_or_else(|error| panic!("cannot start {qemu}: {error}; install qemu-user"));
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    let cells: Vec<_> = output.stdout.chunks(16).map(from_cell).collect();
    cells.chunks(cell::COUNT).map(|state| state.try_into().unwrap()).collect()
}
