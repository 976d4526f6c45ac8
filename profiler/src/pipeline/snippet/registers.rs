//! What a snippet's registers must hold for it to run: buffers to point at, and counts to count down.

use std::collections::{BTreeMap, BTreeSet};

use porbeagle_isa::ppc::{Class, Instruction, Register, Role};

/// The value with which a general register starts.
#[derive(Clone, Copy)]
pub struct Initial {
    /// The register into whose buffer it points.
    pub buffer: Option<u8>,
    pub offset: i64,
}

#[derive(Default)]
pub struct Setup {
    /// Each register that is read before it is written.
    pub registers: BTreeMap<u8, Initial>,
    /// Whether addresses are loaded from memory, so that the buffers must hold some.
    pub chases_pointers: bool,
}

/// The registers whose values matter at some point, by what they will be used as.
#[derive(Default)]
struct Needs {
    any: BTreeSet<u8>,
    pointers: BTreeSet<u8>,
    indices: BTreeSet<u8>,
}

fn registers(instruction: &Instruction, wanted: impl Fn(Role) -> bool) -> Vec<u8> {
    let uses = instruction.uses().into_iter().filter(|it| wanted(it.role));
    uses.filter_map(|it| if let Register::Gpr(number) = it.register { Some(number) } else { None })
        .collect()
}

fn address_of(instruction: &Instruction) -> Vec<u8> {
    registers(instruction, |role| matches!(role, Role::Address | Role::UpdatedBase))
}

/// The register that an instruction steps by a constant, and the step.
fn step(instruction: &Instruction) -> Option<(u8, i64)> {
    let word = instruction.word();
    let (base, step) = (word.ra() as u8, word.si() as i64);
    match instruction.row().mnemonic {
        "addi" | "addic" | "addic." => (word.rt() == word.ra()).then_some((base, step)),
        _ if address_of(instruction).len() != 1 => None,
        mnemonic => {
            let step = if matches!(mnemonic, "ldu" | "stdu") { step & !3 } else { step };
            (registers(instruction, |role| role == Role::UpdatedBase) == [base])
                .then_some((base, step))
        }
    }
}

impl Setup {
    /// Loops that count, or that compare a stepped register with a limit, go round `iterations` times.
    pub fn new(code: &[Instruction], iterations: i64) -> Self {
        let written = BTreeSet::from_iter(code.iter().flat_map(|it| registers(it, Role::writes)));
        let mut setup = Self::default();
        let needs = setup.trace_needs(code, &written);
        let mut travels = BTreeMap::<u8, i64>::new();
        for (register, step) in code.iter().filter_map(step) {
            *travels.entry(register).or_default() += step * iterations;
        }
        for &register in &needs.any {
            let buffer = needs.pointers.contains(&register).then_some(register);
            let offset = match travels.get(&register) {
                _ if buffer.is_some() => 0,
                Some(travel) => (-travel).max(0),
                None if needs.indices.contains(&register) => 0,
                None => iterations,
            };
            setup.registers.insert(register, Initial { buffer, offset });
        }
        let is_address = |it| needs.pointers.contains(&it) || needs.indices.contains(&it);
        for compare in code.iter().filter(|it| it.row().class == Class::Compare) {
            let operands = registers(compare, Role::reads);
            let moving = operands
                .iter()
                .find_map(|it| Some((*it, *travels.get(it)?, *setup.registers.get(it)?)));
            let Some((moving, travel, initial)) = moving else { continue };
            match operands.iter().find(|&&it| it != moving) {
                Some(&limit) if !written.contains(&limit) && !is_address(limit) => {
                    let offset = initial.offset + travel;
                    setup.registers.insert(limit, Initial { offset, ..initial });
                }
                None if initial.buffer.is_none() => {
                    let least = if is_address(moving) { 0 } else { i64::MIN };
                    let offset = (compare.word().si() as i64 - travel).max(least);
                    setup.registers.insert(moving, Initial { offset, ..initial });
                }
                _ => {}
            }
        }
        setup
    }

    /// Works back from each use. It goes through twice, for values that come round a loop.
    fn trace_needs(&mut self, code: &[Instruction], written: &BTreeSet<u8>) -> Needs {
        // Of two registers in an address, an index is the one that more accesses share.
        let mut likeness_to_index = [0_i64; 32];
        for address in code.iter().map(address_of) {
            let weight = if address.len() == 1 { -(code.len() as i64) } else { 1 };
            address.iter().for_each(|&it| likeness_to_index[usize::from(it)] += weight);
        }
        let fresh = BTreeSet::from_iter(code.iter().flat_map(|instruction| {
            let sources = registers(instruction, Role::reads);
            registers(instruction, Role::writes).into_iter().filter(move |it| !sources.contains(it))
        }));
        let mut needs = Needs::default();
        for instruction in code.iter().rev().chain(code.iter().rev()) {
            let (mut makes_pointer, mut makes_index) = (false, false);
            for result in registers(instruction, |role| role == Role::Result) {
                needs.any.remove(&result);
                makes_pointer |= needs.pointers.remove(&result);
                makes_index |= needs.indices.remove(&result);
            }
            let (sources, address) = (registers(instruction, Role::reads), address_of(instruction));
            needs.any.extend(&sources);
            let base = address.iter().min_by_key(|&&it| likeness_to_index[usize::from(it)]);
            let (parts, base) = match base {
                Some(&base) => {
                    self.chases_pointers |= makes_pointer;
                    (&address, Some(base))
                }
                None if makes_pointer => {
                    // The pointer is the one that is being stepped, or else one that never changes.
                    let results = registers(instruction, Role::writes);
                    let stepped =
                        sources.iter().find(|it| results.contains(it) && !fresh.contains(it));
                    let fixed = sources.iter().find(|it| !written.contains(it));
                    (&sources, stepped.or(fixed).or(sources.first()).copied())
                }
                None if makes_index => (&sources, None),
                None => continue,
            };
            needs.pointers.extend(base);
            needs.indices.extend(parts.iter().filter(|&&it| Some(it) != base));
        }
        needs
    }
}
