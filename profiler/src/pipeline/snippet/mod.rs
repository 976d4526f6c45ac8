//! Runs PowerPC source that is not a whole program. A copy of its code goes into a harness, which
//! gives it registers and buffers, and runs it until the caches and predictors are warm.

mod registers;

use std::fmt::Write;
use std::ops::{ControlFlow, Range};

use porbeagle_isa::flow::{Branch, BranchKind, Flow};
use porbeagle_isa::ppc::{self, Class, Instruction};
use porbeagle_sim::{Ending, Lines, Machine, Options, Program};

use super::{LONGEST_TIMELINE, Relocation, Run, take_timeline};
use crate::profile::Profile;
use crate::record::Record;
use crate::symbols::SourceLine;
use crate::wording::exact;
use registers::Setup;

const USUAL_ITERATIONS: usize = 100;

/// The copies of a body are kept to half of the L1 cache, if at least four fit.
const USUAL_WORDS: usize = 4096;

/// Longer code is run as a program.
const MOST_WORDS: usize = 16_384;

/// A loop that ends itself early is left alone if it goes round so often.
const ENOUGH_TURNS: usize = 8;

const WARM_PASSES: u64 = 2;

/// The most instructions that a snippet may take in all its passes.
const PATIENCE: u64 = 5_000_000;

/// From one register's buffer to the next. It spreads them over the sets of each cache.
const BUFFER_PITCH: i64 = (1 << 20) + 4096 + 1024 + 128;

/// Memory before and after the buffers, for pointers with long strides. It costs nothing until used.
const MARGIN: i64 = 64 << 20;

const NOP: u32 = 0x6000_0000;
const BLR: u32 = 0x4e80_0020;
const BDNZ: u32 = 0x4200_0000;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// No branch leaves it or goes back.
    Body,
    /// One loop with nothing before it. Its branch is the word with this index.
    BareLoop(usize),
    /// Anything else.
    Routine,
}

pub struct Snippet<'a> {
    program: &'a Program,
    source: String,
    /// The code that is copied.
    start: u64,
    words: Vec<u32>,
    /// The words that are looked at, from the first that runs.
    own: Range<usize>,
    shape: Shape,
    pub supervisor: bool,
}

impl<'a> Snippet<'a> {
    /// Absent if `program` starts or ends itself, and so must be run as it is.
    pub fn new(program: &'a Program, source: &str, function: Option<Range<u64>>) -> Option<Self> {
        let Lines::Assembly(lines) = program.lines() else { return None };
        let [(start, bytes)] = Vec::from_iter(program.code())[..] else { return None };
        let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u32::from_be_bytes(*it)));
        let calls_system = |&(address, _): &(u64, u32)| {
            let word = words.get(address.wrapping_sub(start) as usize / 4);
            word.and_then(|&it| Instruction::decode(it))
                .is_none_or(|it| it.row().class == Class::System)
        };
        if program.symbols().iter().any(|it| matches!(&*it.name, "_start" | "main"))
            || words.len() > MOST_WORDS
            || lines.iter().any(calls_system)
        {
            return None;
        }
        let extent = function.or(Some(lines.first()?.0..lines.last()?.0 + 4))?;
        let own = (extent.start - start) as usize / 4..(extent.end - start) as usize / 4;
        let code = words.get(own.clone()).filter(|it| !it.is_empty())?;
        let body = code.strip_suffix(&[BLR]).filter(|it| !it.is_empty()).unwrap_or(code);
        let shape = shape(body);
        // The harness must come before any `.end`.
        let statements = source.split_inclusive(['\n', '\r']);
        let source = statements.take_while(|it| !it.trim().eq_ignore_ascii_case(".end")).collect();
        Some(match shape {
            Shape::Routine => Self { program, source, start, words, own, shape, supervisor: false },
            _ => {
                let (start, words, own) = (extent.start, body.to_vec(), 0..body.len());
                Self { program, source, start, words, own, shape, supervisor: false }
            }
        })
    }

    /// How often it is to go round. The error says why it cannot do so as often as is `wanted`.
    pub fn iterations(&self, wanted: Option<usize>) -> Result<usize, String> {
        let most = LONGEST_TIMELINE / 2 / self.own.len();
        match wanted {
            Some(many) if many > most => Err(format!(
                "--iterations can be at most {} for code of this length",
                exact(most as u64)
            )),
            Some(iterations) => Ok(iterations),
            None => Ok((USUAL_WORDS / self.own.len()).clamp(4, USUAL_ITERATIONS)),
        }
    }

    /// The error says why it could not run.
    pub fn run(mut self, machine: &Machine, iterations: usize) -> Result<Run, String> {
        let mut trace = self.attempt(machine, iterations, WARM_PASSES)?;
        if let Shape::BareLoop(branch) = self.shape {
            let at = trace.relocation.as_ref().map(|it| it.copy.start + 4 * branch as u64);
            let turns = trace.timeline.iter().filter(|it| Some(it.address) == at).count();
            if turns < iterations.min(ENOUGH_TURNS)
                || !matches!(trace.profile.ending, Ending::Exited(_))
            {
                let (word, address) = (self.words[branch], self.start + 4 * branch as u64);
                self.words[branch] = BDNZ | word & 0xfffc;
                trace = self.attempt(machine, iterations, WARM_PASSES)?;
                trace.notes.push(format!(
                    "`{}` did not go round {iterations} times on such data, so `bdnz` stands in for \
                     it. To time the real branch, write the loop's set-up too.",
                    ppc::disassemble(word, address)
                ));
            }
        }
        if trace.timeline.is_empty() && trace.profile.ending == Ending::InstructionLimit {
            trace = self.attempt(machine, iterations, 0)?;
            trace
                .notes
                .push("It runs for too long to be repeated, so the caches began cold.".into());
        }
        let reason = match &trace.profile.ending {
            Ending::Killed { reason, .. } | Ending::Unsupported { reason } => reason,
            _ if trace.timeline.is_empty() => "it left its own code and did not come back",
            _ => return Ok(trace),
        };
        let address = trace.profile.stack.frames.first().map(|frame| frame.address);
        let line = address
            .zip(trace.relocation.as_ref())
            .and_then(|(address, relocation)| relocation.lines.get(&relocation.origin_of(address)));
        let place = line.map_or(self.program.name().into(), ToString::to_string);
        let fix = match &trace.profile.ending {
            Ending::Killed { name, .. } if name == "SIGILL" => "",
            _ => ". If its registers need other values, set them in the snippet",
        };
        Err(format!("{place}: the snippet cannot run: {reason}{fix}"))
    }

    fn attempt(&self, machine: &Machine, iterations: usize, passes: u64) -> Result<Run, String> {
        let code = self.words[self.own.clone()].iter().filter_map(|&it| Instruction::decode(it));
        let setup = Setup::new(&Vec::from_iter(code), iterations as i64);
        let copies = if self.shape == Shape::Body { iterations } else { 1 };
        let source = self.harness(&setup, iterations, copies, passes).into_bytes();
        let program =
            Program::from_bytes(self.program.name(), source).map_err(|it| it.to_string())?;
        let address_of = |name: &str| {
            let symbol = program.symbols().iter().find(|it| it.name == name);
            symbol.map(|it| it.address).ok_or("the source stops before its end: remove its `.end`")
        };
        let (copy, bytes) = (address_of("porbeagle_copy")?, 4 * self.words.len() as u64);
        let copy = copy..copy + bytes * copies as u64;

        let mut options = Options::default();
        options.supervisor = self.supervisor;
        options.start_at = vec![address_of("porbeagle_measure")?];
        (options.timeline, options.warm_up) = (LONGEST_TIMELINE, 1_000_000);
        options.max_instructions =
            Some(if passes > 0 { PATIENCE } else { LONGEST_TIMELINE as u64 });
        let recording =
            porbeagle_sim::run(&program, machine, &options, |_| ControlFlow::Continue(()));
        let mut recording = recording.map_err(|it| it.to_string())?;
        let (mut timeline, is_full) = take_timeline(&mut recording);
        timeline.retain(|it| copy.contains(&it.address));

        let Lines::Assembly(lines) = self.program.lines() else { return Err("no source".into()) };
        let line =
            |&(address, line)| (address, SourceLine { file: self.program.name().into(), line });
        let relocation = Relocation {
            original: self.start..self.start + bytes,
            copy,
            is_repeated: self.shape == Shape::Body,
            lines: lines.iter().map(line).collect(),
        };
        let profile = Profile::new(Record::new(recording, &program, machine), Default::default());
        Ok(Run {
            profile,
            timeline,
            is_full,
            relocation: Some(relocation),
            notes: Vec::from_iter(remark(&setup)),
        })
    }

    /// The user's source, so that its data stays where it was, and then the harness. The copy keeps
    /// the original's place within a page, and each pass starts with an empty pipeline.
    fn harness(&self, setup: &Setup, iterations: usize, copies: usize, passes: u64) -> String {
        let set = |register: u8, value: &str| {
            format!("lis {register},({value})@h; ori {register},{register},({value})@l\n")
        };
        let buffer = |register: u8| {
            format!("porbeagle_data+{}", MARGIN + i64::from(register) * BUFFER_PITCH)
        };
        let mut text = format!(
            "{}\n.bss\n.section .porbeagle.data,\"aw\",@nobits\nporbeagle_data: .space {}\n\
             .section .porbeagle.text,\"ax\"\n.org {}\n.globl porbeagle_copy\nporbeagle_copy:\n",
            self.source,
            2 * MARGIN + 32 * BUFFER_PITCH,
            self.start % 4096
        );
        let words = self.words.iter().cycle().take(self.words.len() * copies);
        words.for_each(|word| _ = writeln!(text, ".long {word:#x}"));
        text += "b _start\n.p2align 7\n_start:\n";
        text += &set(3, "porbeagle_data");
        text += &format!(
            "lwz 4,0(3); addi 0,4,1; stw 0,0(3); cmpwi 4,{passes}; blt 1f; beq porbeagle_measure\n\
             li 3,0; li 0,1; sc\n.globl porbeagle_measure\nporbeagle_measure: b 1f\n1:\n"
        );
        for owner in owners(setup).filter(|_| setup.chases_pointers) {
            text += &set(3, &buffer(owner));
            text += "addi 4,3,-516; li 0,256; mtctr 0\n2: stwu 3,4(4); bdnz 2b\n";
        }
        text += &(set(0, "_start") + "mtlr 0\n" + &set(0, &iterations.to_string()) + "mtctr 0\n");
        for (&register, initial) in &setup.registers {
            let base = initial.buffer.map_or("0".into(), buffer);
            text += &set(register, &format!("{base}+({})", initial.offset as i32));
        }
        text + &format!("sync; isync; b porbeagle_copy+{}\n", 4 * self.own.start)
    }
}

/// The registers that have buffers of their own.
fn owners(setup: &Setup) -> impl Iterator<Item = u8> {
    setup.registers.iter().filter(|(it, initial)| initial.buffer == Some(**it)).map(|(it, _)| *it)
}

fn remark(setup: &Setup) -> Option<String> {
    let names = Vec::from_iter(owners(setup).map(|it| format!("r{it}")));
    let contents = if setup.chases_pointers { "its own address" } else { "zeros" };
    Some(match names.split_last()? {
        (only, []) => format!("{only} points into a buffer full of {contents}."),
        (last, rest) => {
            format!("{} and {last} each point into a buffer full of {contents}.", rest.join(", "))
        }
    })
}

fn shape(words: &[u32]) -> Shape {
    let mut shape = Shape::Body;
    // Far enough from zero for no branch to wrap.
    let address = |index: usize| (1 << 30) + 4 * index as u64;
    let head = address(words.iter().take_while(|&&it| it == NOP).count());
    for (index, &word) in words.iter().enumerate() {
        let Some(instruction) = Instruction::decode(word) else { return Shape::Routine };
        let Flow::Branch(branch) = instruction.flow(address(index)) else { continue };
        match branch {
            Branch { kind: BranchKind::Jump, target: Some(target), .. } => {
                if index + 1 == words.len()
                    && (address(0)..=head).contains(&target)
                    && words.len() < 8192
                {
                    shape = Shape::BareLoop(index);
                } else if !(address(index + 1)..=address(words.len())).contains(&target) {
                    return Shape::Routine;
                }
            }
            _ => return Shape::Routine,
        }
    }
    shape
}
