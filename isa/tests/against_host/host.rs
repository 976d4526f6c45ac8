//! Runs cases on the host's processor, through the program in `host.c`.

use std::fs::File;
use std::process::Command;

use porbeagle_isa::flow::Flow;
use porbeagle_isa::x86::{Bits, Extended, Flags};
use tempfile::TempDir;

use crate::case::{Case, State};

const SIGTRAP: u8 = 5;
const INT3: u8 = 0xcc;

// Where things are in a record. It begins with the image that `fxsave` writes.
const FLOAT_REGISTERS: usize = 32;
const XMM: usize = 160;
const MEMORY: usize = 512;
const CODE: usize = 1024;
const WORDS: usize = 1040;
const RECORD: usize = WORDS + 8 * 22;

pub struct Host(TempDir);

impl Host {
    pub fn build(bits: Bits) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let status = Command::new("cc")
            .args(["-O1", "-Wall", "-Wextra", "-Werror", "-static", "-nostdlib", "-fno-pie"])
            .args(["-no-pie", "-mgeneral-regs-only", "-fno-stack-protector"])
            .arg(format!("-m{}", bits as u32))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/against_host/host.c"))
            .arg("-o")
            .arg(folder.path().join("host"))
            .status();
        assert!(status.expect("a C compiler called cc").success());
        Self(folder)
    }

    pub fn run(&self, cases: &[Case]) -> Vec<State> {
        let input = self.0.path().join("cases");
        std::fs::write(&input, cases.iter().map(record).collect::<Vec<_>>().concat()).unwrap();
        let mut command = Command::new(self.0.path().join("host"));
        let output = command.stdin(File::open(input).unwrap()).output().unwrap();
        assert_eq!(output.stdout.len(), cases.len() * RECORD, "{}", output.status);
        cases.iter().zip(output.stdout.chunks(RECORD)).map(state).collect()
    }
}

/// A branch is single-stepped. Anything else runs on into an `int3`.
fn is_branch(case: &Case) -> bool {
    matches!(case.instruction.flow(), Flow::Branch(_))
}

fn record(case: &Case) -> Vec<u8> {
    let (State { cpu, memory, .. }, mut record) = (&case.before, vec![0; RECORD]);
    let mut put = |at: usize, bytes: &[u8]| record[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, &cpu.x87.control.to_le_bytes());
    put(2, &cpu.x87.status.to_le_bytes());
    put(4, &[cpu.x87.occupied]);
    put(24, &cpu.mxcsr.to_le_bytes());
    for depth in 0..8 {
        let register = cpu.x87.registers[(usize::from(cpu.x87.status >> 11) + depth) % 8];
        put(FLOAT_REGISTERS + 16 * depth, &register.significand.to_le_bytes());
        put(FLOAT_REGISTERS + 16 * depth + 8, &register.sign_exponent.to_le_bytes());
    }
    put(XMM, cpu.xmm.as_flattened());
    put(MEMORY, memory);
    put(CODE, &[INT3; 16]);
    put(CODE, case.instruction.bytes());
    let words = cpu.gpr.into_iter().chain([cpu.flags.bits().into(), 0, 0, is_branch(case).into()]);
    put(WORDS, &words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    record
}

fn state((case, record): (&Case, &[u8])) -> State {
    let word = |at: usize| u64::from_le_bytes(*record[at..].first_chunk().unwrap());
    let mut state = case.before.clone();
    let cpu = &mut state.cpu;
    (cpu.x87.control, cpu.x87.status) = (word(0) as u16, word(2) as u16);
    (cpu.x87.occupied, cpu.mxcsr) = (record[4], word(24) as u32);
    for depth in 0..8 {
        let at = FLOAT_REGISTERS + 16 * depth;
        cpu.x87.registers[(usize::from(cpu.x87.status >> 11) + depth) % 8] =
            Extended { significand: word(at), sign_exponent: word(at + 8) as u16 };
    }
    let xmm_bytes = 16 * cpu.bits as usize / 4;
    cpu.xmm.as_flattened_mut()[..xmm_bytes].copy_from_slice(&record[XMM..][..xmm_bytes]);
    cpu.gpr = std::array::from_fn(|number| word(WORDS + 8 * number));
    let [flags, pc, signal] = [16, 17, 18].map(|number| word(WORDS + 8 * number));
    state.signal = Some(signal as u8).filter(|&signal| signal != SIGTRAP);
    cpu.flags = Flags::from_bits(flags as u32);
    cpu.pc = pc - u64::from(state.signal.is_none() && !is_branch(case));
    state.memory.copy_from_slice(&record[MEMORY..CODE]);
    state
}
