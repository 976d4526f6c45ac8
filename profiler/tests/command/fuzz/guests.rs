//! Linux programs of random instructions or random system calls.
//!
//! A program is a row of slots. A dispatcher enters each in turn, and is also the handler of every
//! signal, so a slot that faults or blocks does not end the run.

use porbeagle::Arch;
use porbeagle_isa::{ppc, x86};

use super::Random;

/// The file is one segment that can be written and executed, with these parts.
const BASE: u64 = 0x1000_0000;
const START: u64 = BASE + 0x100;
const DISPATCHER: u64 = BASE + 0x800;
const SLOTS: u64 = BASE + 0x1000;
const COUNTER: u64 = SLOTS + SLOT_SIZE * SLOT_COUNT;
const STRUCTURES: u64 = COUNTER + 0x100;
const STRINGS: u64 = COUNTER + 0x400;
const DATA: u64 = COUNTER + 0x1000;
const DATA_SIZE: u64 = 0x2000;
const SIGNAL_STACK: u64 = BASE + 0x2_0000;
const END: u64 = BASE + 0x4_0000;

const SLOT_SIZE: u64 = 128;
const SLOT_COUNT: u64 = 128;

/// Each is in the sandbox, or is virtual.
const PATHS: [&str; 14] = [
    "file",
    ".",
    "folder",
    "folder/file",
    "link",
    "",
    "file/",
    "folder/../link",
    "/dev/null",
    "/dev/zero",
    "/dev/urandom",
    "/proc/self/maps",
    "/proc/self/exe",
    "/proc/self/fd/3",
];

fn path(index: usize) -> u64 {
    STRINGS + 32 * index as u64
}

struct Writer {
    arch: Arch,
    file: Vec<u8>,
    at: u64,
}

impl Writer {
    fn is_powerpc(&self) -> bool {
        matches!(self.arch, Arch::Ppc | Arch::Ppc64)
    }

    fn word_size(&self) -> usize {
        if self.arch.is_64_bit() { 8 } else { 4 }
    }

    fn at(&mut self, address: u64) -> &mut Self {
        self.at = address;
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.file[(self.at - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.at(self.at + bytes.len() as u64)
    }

    fn numbers(&mut self, size: usize, values: &[u64]) -> &mut Self {
        for value in values {
            match self.is_powerpc() {
                true => self.bytes(&value.to_be_bytes()[8 - size..]),
                false => self.bytes(&value.to_le_bytes()[..size]),
            };
        }
        self
    }

    fn words(&mut self, values: &[u64]) -> &mut Self {
        self.numbers(self.word_size(), values)
    }

    fn assemble(&mut self, source: &str) -> &mut Self {
        self.bytes(&ppc::assemble(source, self.at).unwrap().sections[0].bytes)
    }

    fn set(&mut self, register: u8, value: u64) -> &mut Self {
        let [highest, higher, high, low] = [48, 32, 16, 0].map(|shift| value >> shift & 0xffff);
        let (to, both) = (u64::from(register) << 21, u64::from(register) * 0x21_0000);
        let [lis, ori, oris, sldi_32] =
            [15 << 26 | to, 24 << 26 | both, 25 << 26 | both, 0x7800_07c6 | both];
        match self.arch {
            Arch::Ppc64 if value >> 31 != 0 => {
                self.numbers(4, &[lis | highest, ori | higher, sldi_32, oris | high, ori | low])
            }
            Arch::Ppc | Arch::Ppc64 => self.numbers(4, &[lis | high, ori | low]),
            Arch::I386 => self.bytes(&[0xb8 + register]).words(&[value]),
            _ => self.bytes(&[0x48 + register / 8, 0xb8 + register % 8]).words(&[value]),
        }
    }

    fn jump_to_dispatcher(&mut self) {
        let distance = DISPATCHER.wrapping_sub(self.at);
        match self.is_powerpc() {
            true => self.numbers(4, &[18 << 26 | distance & 0x3ff_fffc]),
            false => self.bytes(&[0xe9]).numbers(4, &[distance.wrapping_sub(5)]),
        };
    }

    /// `numbers` are those of PowerPC, i386 and x86-64.
    fn system_call(&mut self, numbers: [u64; 3], arguments: &[u64]) {
        let (number, registers, instruction): (_, _, &[u8]) = match self.arch {
            Arch::Ppc | Arch::Ppc64 => (numbers[0], [3, 4, 5, 6, 7, 8], &[0x44, 0, 0, 2]),
            Arch::I386 => (numbers[1], [3, 1, 2, 6, 7, 5], &[0xcd, 0x80]),
            _ => (numbers[2], [7, 6, 2, 10, 8, 9], &[0x0f, 0x05]),
        };
        for (register, &argument) in registers.into_iter().zip(arguments) {
            self.set(register, argument);
        }
        self.set(0, number).bytes(instruction);
    }

    /// All but the slots. It is left at the end of the start-up code.
    fn new(random: &mut Random, arch: Arch) -> Self {
        let mut it = Self { arch, file: vec![0; (DATA + DATA_SIZE - BASE) as usize], at: BASE };
        it.headers();
        for (index, text) in PATHS.iter().enumerate() {
            it.at(path(index)).bytes(text.as_bytes());
        }
        it.at(DATA);
        while it.at < DATA + DATA_SIZE {
            it.words(&[argument(random)]);
        }
        it.dispatcher(random);
        it.catch_signals();
        it
    }

    fn headers(&mut self) {
        let (machine, abi) = match self.arch {
            Arch::Ppc => (20, 0),
            Arch::Ppc64 => (21, 2),
            Arch::I386 => (3, 0),
            _ => (62, 0),
        };
        let (is_wide, order) = (self.arch.is_64_bit(), 1 + u8::from(self.is_powerpc()));
        let (header, entry) = if is_wide { (64, 56) } else { (52, 32) };
        self.bytes(b"\x7fELF").bytes(&[1 + u8::from(is_wide), order, 1]).at(BASE + 16);
        self.numbers(2, &[2, machine]).numbers(4, &[1]).words(&[START, header, 0]);
        self.numbers(4, &[abi]).numbers(2, &[header, entry, 1, 0, 0, 0]);
        let place = [0, BASE, BASE, self.file.len() as u64, END - BASE];
        match is_wide {
            true => self.numbers(4, &[1, 7]).words(&place).words(&[0x1000]),
            false => self.words(&[1]).words(&place).words(&[7, 0x1000]),
        };
    }

    /// Each slot finds most registers pointing at data.
    fn dispatcher(&mut self, random: &mut Random) {
        let (registers, stack) = match self.arch {
            Arch::Ppc | Arch::Ppc64 => (12, 1),
            Arch::I386 => (8, 4),
            _ => (16, 4),
        };
        let mask = SLOT_SIZE * (SLOT_COUNT - 1);
        self.at(DISPATCHER);
        for register in 0..registers {
            let pointer =
                DATA + (random.below(DATA_SIZE as usize) as u64 & random.pick(&[!0, !15, !15]));
            self.set(register, if random.one_in(4) { random.below(40) as u64 } else { pointer });
        }
        self.set(stack, DATA + DATA_SIZE / 2);
        if self.is_powerpc() {
            self.set(12, COUNTER).assemble(&format!(
                "lwz r13,0(r12); addi r14,r13,{SLOT_SIZE}; stw r14,0(r12); andi. r13,r13,{mask}"
            ));
            self.set(12, SLOTS).assemble("add r12,r12,r13; mtctr r12; mtlr r12; bctr");
        } else {
            self.set(3, COUNTER).set(0, SLOT_SIZE);
            // xadd %eax,(%ebx); and $mask,%eax; add $SLOTS,%eax; jmp *%eax
            self.bytes(&[0x0f, 0xc1, 0x03, 0x25]).numbers(4, &[mask]);
            self.bytes(&[0x05]).numbers(4, &[SLOTS]).bytes(&[0xff, 0xe0]);
        }
    }

    /// A timer goes off each millisecond.
    fn catch_signals(&mut self) {
        const NODEFER_ONSTACK_RESTORER: u64 = 0x4c00_0000;
        let [action, stack, timer] = [0, 64, 128].map(|offset| STRUCTURES + offset);
        let flags = NODEFER_ONSTACK_RESTORER | if self.arch.is_64_bit() { 4 } else { 0 };
        self.at(action).words(&[DISPATCHER, flags, DISPATCHER]);
        self.at(stack).words(&[SIGNAL_STACK, 0, END - SIGNAL_STACK]);
        self.at(timer).words(&[0, 1000, 0, 1000]).at(START);
        for signal in [1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 14] {
            self.system_call([173, 174, 13], &[signal, action, 0, 8]);
        }
        self.system_call([185, 186, 131], &[stack, 0]);
        self.system_call([104, 104, 38], &[0, timer, 0]);
    }

    fn finish(mut self, mut fill_slot: impl FnMut(&mut Self)) -> Vec<u8> {
        self.jump_to_dispatcher();
        for slot in 0..SLOT_COUNT {
            fill_slot(self.at(SLOTS + slot * SLOT_SIZE));
            self.jump_to_dispatcher();
        }
        self.file
    }
}

/// A descriptor, a flag, a size, an address or a path.
fn argument(random: &mut Random) -> u64 {
    match random.below(12) {
        0 | 1 => 0,
        2..5 => random.below(9) as u64,
        5 => path(random.below(PATHS.len())),
        6 | 7 => DATA + 8 * random.below(DATA_SIZE as usize / 8) as u64,
        8 => random.pick(&[
            DATA,
            SIGNAL_STACK,
            END - 0x1000,
            END - 2,
            END,
            0x1000,
            0x22,
            0x32,
            -100_i64 as u64,
        ]),
        _ => random.awkward(),
    }
}

/// Mostly one of the table, with low registers and near targets.
fn powerpc_instruction(random: &mut Random, rows: &[&ppc::Row]) -> u32 {
    let row = random.pick(rows);
    let fields = row.parts.iter().filter_map(|part| part.field()).map(|field| {
        let (low, awkward) = (random.below(12) as i64, random.awkward() as i64);
        field.insert(random.pick(&[low, low, low, low, -low, 4 * low, awkward]))
    });
    let word = fields.fold(row.pattern, |word, bits| word | bits);
    if random.one_in(40) { random.any() as u32 } else { word }
}

/// Mostly one that a Core 2 has, with a short displacement.
fn x86_instruction(random: &mut Random, bits: x86::Bits) -> Vec<u8> {
    const PREFIXES: [u8; 12] =
        [0x66, 0x66, 0x66, 0xf2, 0xf3, 0xf3, 0x67, 0xf0, 0x2e, 0x41, 0x48, 0x48];
    const MAPS: [&[u8]; 8] =
        [&[], &[], &[], &[0x0f], &[0x0f], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
    loop {
        let mut bytes =
            Vec::from_iter((0..random.pick(&[0, 0, 1, 1, 2])).map(|_| random.pick(&PREFIXES)));
        match random.one_in(8) {
            true => bytes.push(0xd8 + random.below(8) as u8),
            false => bytes.extend(random.pick(&MAPS).iter().chain([&(random.any() as u8)])),
        }
        bytes.push(random.any() as u8 | random.pick(&[0, 0xc0]));
        bytes.extend([random.awkward(), random.any()].into_iter().flat_map(u64::to_le_bytes));
        let instruction = x86::Instruction::decode(bits, 0, &bytes).unwrap();
        let is_near = instruction.decoded().memory_displacement32().wrapping_add(0x1000) < 0x2000;
        if instruction.is_legal() && !instruction.is_far() && is_near || random.one_in(300) {
            return instruction.bytes().into();
        }
    }
}

/// Some slots are loops.
pub fn of_instructions(random: &mut Random, arch: Arch) -> Vec<u8> {
    let rows = Vec::from_iter(ppc::rows());
    let bits = if arch.is_64_bit() { x86::Bits::B64 } else { x86::Bits::B32 };
    Writer::new(random, arch).finish(|it| {
        let (end, passes) = (it.at + 32 + random.below(64) as u64, random.pick(&[1, 1, 3, 20]));
        // The counter is r31 or %ebp.
        let start = it.set(if it.is_powerpc() { 31 } else { 5 }, passes).at;
        while it.at < end {
            match it.is_powerpc() {
                true => it.bytes(&powerpc_instruction(random, &rows).to_be_bytes()),
                false => it.bytes(&x86_instruction(random, bits)),
            };
        }
        let back = start.wrapping_sub(it.at + 4);
        match it.is_powerpc() {
            // addic. r31,r31,-1; bgt start
            true => it.numbers(4, &[0x37ff_ffff, 0x4181_0000 | back & 0xfffc]),
            // dec %ebp; jg start
            false => it.bytes(&[0xff, 0xcd, 0x7f, back as u8]),
        };
    })
}

/// It begins with a file, a folder and a pipe open, as descriptors 3 to 6. Each call that it makes
/// is likely to come again with other arguments.
pub fn of_system_calls(random: &mut Random, arch: Arch) -> Vec<u8> {
    const CREATE_READ_WRITE: u64 = 0o102;
    let mut it = Writer::new(random, arch);
    it.system_call([5, 5, 2], &[path(0), CREATE_READ_WRITE, 0o600]);
    it.system_call([4, 4, 1], &[3, DATA, DATA_SIZE]);
    it.system_call([5, 5, 2], &[path(1), 0]);
    it.system_call([42, 42, 22], &[DATA]);
    let numbers = [(); 24].map(|()| {
        let limit = random.pick(&[130, 250, 340, 460]);
        random.below(limit) as u64
    });
    it.finish(|it| {
        let number =
            if random.one_in(100) { random.awkward() >> 33 } else { random.pick(&numbers) };
        let mut arguments = [(); 6].map(|()| argument(random));
        // On 64-bit PowerPC, a slot has no room for six long arguments.
        arguments[5] &= if arch == Arch::Ppc64 { 0x7fff_ffff } else { u64::MAX };
        it.system_call([number; 3], &arguments);
    })
}
