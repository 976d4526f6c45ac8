//! What the instructions of a timeline are.

use std::collections::HashMap;
use std::ops::Range;

use porbeagle_sim::{Figures, Machine, Trait};

use super::Trace;
use crate::isa::{Access, Dataflow, LONGEST};
use crate::record::Target;
use crate::symbols::SourceLine;

/// Where the code of a snippet ran, and where it was written.
pub struct Relocation {
    pub original: Range<u64>,
    /// It holds the original once, or several times over if `is_repeated`.
    pub copy: Range<u64>,
    pub is_repeated: bool,
    /// By original address.
    pub lines: HashMap<u64, SourceLine>,
}

impl Relocation {
    pub fn origin_of(&self, address: u64) -> u64 {
        let Range { start, end } = self.original;
        match self.copy.contains(&address) {
            true => start + (address - self.copy.start) % (end - start),
            false => address,
        }
    }
}

pub struct Instruction {
    /// In the user's program.
    pub address: u64,
    pub text: String,
    pub source: Option<SourceLine>,
    pub figures: Figures,
    pub(super) dataflow: Dataflow,
    pub(super) loads: bool,
    /// Whether it and the branch after it are one micro-op, which the branch stands for.
    pub(super) is_absorbed: bool,
}

pub struct Code<'a> {
    trace: &'a Trace<'a>,
    machine: &'a Machine,
    instructions: Vec<Instruction>,
    by_address: HashMap<u64, usize>,
}

impl<'a> Code<'a> {
    pub fn new(trace: &'a Trace<'a>, machine: &'a Machine) -> Self {
        Self { trace, machine, instructions: Vec::new(), by_address: HashMap::new() }
    }

    /// The index of the instruction of each of these `rows` of the timeline.
    pub fn describe(&mut self, rows: Range<usize>) -> Vec<usize> {
        let (trace, mut indices) = (self.trace, Vec::<usize>::new());
        for row in rows {
            let address = trace.origin_of(trace.timeline[row].address);
            let index = *self.by_address.entry(address).or_insert(self.instructions.len());
            if index == self.instructions.len() {
                self.instructions.push(self.instruction(row, address));
            }
            if let Some(&before) = indices.last()
                && self.instructions[index].figures.traits.contains(&Trait::MacroFused)
            {
                self.instructions[before].is_absorbed = true;
            }
            indices.push(index);
        }
        indices
    }

    pub fn finish(self) -> Vec<Instruction> {
        self.instructions
    }

    fn instruction(&self, row: usize, address: u64) -> Instruction {
        let Trace { profile, timeline, relocation, .. } = self.trace;
        let ran_at = timeline[row].address;
        let mut code = profile.code_from(ran_at);
        let bytes: [u8; LONGEST] = std::array::from_fn(|_| code.next().unwrap_or(0));
        let end = profile.end_of(ran_at).unwrap_or(ran_at);
        // Whether a branch fuses depends on the instruction before it.
        let before = timeline[..row].last().map(|it| it.address);
        let start = before.filter(|&it| profile.end_of(it) == Some(ran_at)).unwrap_or(ran_at);
        let pair = Vec::from_iter(profile.code_from(start).take((end - start) as usize));
        let is_64_bit = matches!(profile.target, Target::Ppc64 | Target::X86_64);
        let source = match relocation {
            Some(relocation) => relocation.lines.get(&address),
            None => profile.sources.line(address),
        };
        Instruction {
            address,
            text: profile.isa.disassemble(address, &bytes).unwrap_or("(unknown)".into()),
            source: source.cloned(),
            figures: self.machine.figures(start, &pair, is_64_bit).pop().unwrap_or_default(),
            dataflow: profile.isa.dataflow(address, &bytes).unwrap_or_default(),
            loads: profile.access(ran_at) == Some(Access::Load),
            is_absorbed: false,
        }
    }
}

impl Trace<'_> {
    pub(super) fn origin_of(&self, address: u64) -> u64 {
        self.relocation.as_ref().map_or(address, |it| it.origin_of(address))
    }
}
