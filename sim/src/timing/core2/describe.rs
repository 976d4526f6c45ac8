//! Turns an instruction into micro-ops: its loads, then its work, then its store.

use iced_x86::{CodeSize, ConditionCode, Mnemonic, OpKind};
use porbeagle_isa::x86::Instruction;

use super::costs::{self, Cost};
use super::operands::{Address, Operands};
use super::spec::Timings;
use super::uop::{
    Description, LOAD, LengthStall, P015, STORE_ADDRESS, STORE_DATA, Special, Stack, Tracked, Uop,
    Work,
};

/// Describes an instruction. One that is absent is illegal, and traps.
pub fn describe(instruction: Option<&Instruction>, timing: &Timings) -> Description {
    let known = instruction.and_then(|instruction| {
        let nop = &Instruction::decode(porbeagle_isa::x86::Bits::B32, 0, &[0x90])?;
        let decoded = *if instruction.is_nop() { nop } else { instruction }.decoded();
        Some((decoded, costs::of(&decoded, timing)?))
    });
    let (decoded, cost) = known.unwrap_or_else(|| (Default::default(), costs::trap()));
    let mut operands = Operands::of(&decoded, cost.float);
    let stack = turn_stack(&decoded, &mut operands);
    let uops = uops(&decoded, &cost, &operands, timing);
    Description {
        slots: uops.iter().filter(|uop| !uop.fused).count() as u8,
        uops: uops.into(),
        needs: operands.needs,
        joins: operands.joins,
        loosens: operands.loosens,
        special: cost.special.or(stack.map(Special::Stack)),
        length_stall: instruction.map_or(LengthStall::Never, length_stall),
        is_estimate: cost.is_estimate,
    }
}

/// A push writes the register that is about to become the top.
fn turn_stack(decoded: &iced_x86::Instruction, operands: &mut Operands) -> Option<Stack> {
    let pops = decoded.fpu_stack_increment_info().increment();
    if pops < 0 {
        operands.results.insert(0, Tracked::st(7));
    }
    (pops != 0).then_some(Stack::Turn(pops.rem_euclid(8) as u8))
}

fn has_immediate(decoded: &iced_x86::Instruction) -> bool {
    (0..decoded.op_count()).any(|operand| decoded.try_immediate(operand).is_ok())
}

fn access(work: Work, ports: u8, address: &Address) -> Uop {
    Uop { indexed: address[1] != Tracked::NO_SOURCE, ..Uop::new(work, ports, 0).reading(address) }
}

fn uops(
    decoded: &iced_x86::Instruction,
    cost: &Cost,
    operands: &Operands,
    timing: &Timings,
) -> Vec<Uop> {
    let Operands { loads, stores, sources, results, stepped, .. } = operands;
    if decoded.mnemonic() == Mnemonic::Leave {
        let pop = access(Work::Load { followers: 0 }, LOAD, &[Tracked::BP, Tracked::NO_SOURCE]);
        let restore = Uop::update(Tracked::SP).reading(&[Tracked::BP]);
        return vec![restore, pop.writing(&[Tracked::BP])];
    }
    let can_fuse = !(decoded.is_ip_rel_memory_operand() && has_immediate(decoded));
    let only_moves =
        cost.only_moves && (!stores.is_empty() || !loads.is_empty() && sources.is_empty());
    let inputs = [&Tracked::LOADED[..loads.len()], sources].concat();

    let mut uops = Vec::new();
    for (number, address) in loads.iter().enumerate() {
        let followers = (loads.len() - 1 - number) as u8;
        let load = access(Work::Load { followers }, LOAD, address);
        uops.push(if only_moves && stores.is_empty() {
            load.writing(results)
        } else {
            let crosses = cost.float && decoded.op0_register().is_xmm();
            let latency = if crosses { timing.bypass } else { 0 };
            let fused = can_fuse && !only_moves && followers == 0;
            Uop { latency, fused, ..load.writing(&[Tracked::LOADED[number]]) }
        });
    }
    let is_call = decoded.mnemonic() == Mnemonic::Call;
    if !only_moves {
        let stored = (!stores.is_empty() && !is_call).then_some(Tracked::INTERIM);
        let outputs: Vec<_> = results.iter().copied().chain(stored).collect();
        compute(cost, &inputs, &outputs, &mut uops);
    }
    for address in stores {
        let data = match inputs.first() {
            _ if is_call => Tracked::NO_SOURCE,
            _ if !only_moves => Tracked::INTERIM,
            input => input.copied().unwrap_or(Tracked::NO_SOURCE),
        };
        let holds = cost.holds.filter(|_| only_moves);
        uops.push(Uop { fused: can_fuse, ..access(Work::StoreAddress, STORE_ADDRESS, address) });
        uops.push(Uop { holds, ..Uop::new(Work::StoreData, STORE_DATA, 1).reading(&[data]) });
    }
    uops.extend(stepped.iter().copied().map(Uop::update));
    uops
}

/// Only the number of an instruction's micro-ops and its whole latency are published. The first is
/// taken to do the work and the last to deliver it, while any others run beside the first.
fn compute(cost: &Cost, inputs: &[Tracked], outputs: &[Tracked], uops: &mut Vec<Uop>) {
    let first = Uop::new(cost.work, cost.ports.0, cost.latency).reading(inputs);
    let first = Uop { holds: cost.holds, ..first };
    let other = Uop::new(Work::Compute, cost.ports.1, 1);
    let is_chain = cost.uops > 1 && cost.latency > 1;
    uops.push(match cost.work {
        Work::Nothing => Uop::new(Work::Nothing, 0, 1),
        _ if is_chain => Uop { latency: cost.latency - 1, ..first.writing(&[Tracked::INTERIM]) },
        _ => first.writing(outputs),
    });
    let mut more_outputs = outputs.chunks(3).skip(1);
    for _ in 1 + u8::from(is_chain)..cost.uops {
        let beside = other.reading(&inputs[..inputs.len().min(1)]);
        uops.push(beside.writing(more_outputs.next().unwrap_or_default()));
    }
    if is_chain {
        let inputs = [&[Tracked::INTERIM], inputs.get(3..).unwrap_or_default()].concat();
        uops.push(Uop { ports: other.ports & P015, ..other.reading(&inputs).writing(outputs) });
    }
}

/// The predecoder guesses lengths as though there were no prefix for operand or address size.
fn length_stall(instruction: &Instruction) -> LengthStall {
    use Mnemonic::{Div, Idiv, Imul, Mul, Neg, Not};
    let (decoded, bytes) = (instruction.decoded(), instruction.bytes());
    let is_64_bit = decoded.code_size() == CodeSize::Code64;
    let is_prefix = |byte: &&u8| {
        matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3)
            || is_64_bit && **byte & 0xf0 == 0x40
    };
    let (prefixes, rest) = bytes.split_at(bytes.iter().take_while(is_prefix).count());
    let has = |kind| decoded.op_kinds().any(|own| own == kind);
    // `ret` and `enter` have a 16-bit immediate at any operand size.
    let has_short_immediate = has(OpKind::Immediate16) && !matches!(rest, [0xc2 | 0xc8 | 0xca, ..]);
    let has_short_address = prefixes.contains(&0x67) && !is_64_bit && has(OpKind::Memory);
    if has_short_address || has_short_immediate {
        LengthStall::Always
    } else if prefixes.contains(&0x66)
        && matches!(rest, [0xf7, ..])
        && matches!(decoded.mnemonic(), Neg | Not | Mul | Imul | Div | Idiv)
    {
        LengthStall::IfBlockStartsAt(prefixes.len() as u8 + 1)
    } else {
        LengthStall::Never
    }
}

/// Whether a comparison and the branch after it decode as one micro-op, if they are placed well.
pub fn can_macro_fuse(first: &Instruction, second: &Instruction) -> bool {
    use ConditionCode::{a, ae, b, be, e, ne};
    let (first, second) = (first.decoded(), second.decoded());
    let has_memory = first.op_kinds().any(|kind| kind == OpKind::Memory);
    let suits = match first.mnemonic() {
        Mnemonic::Test => true,
        Mnemonic::Cmp => matches!(second.condition_code(), e | ne | b | be | a | ae),
        _ => false,
    };
    suits
        && second.is_jcc_short_or_near()
        && first.code_size() != CodeSize::Code64
        && !(has_memory && has_immediate(first))
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use iced_x86::FlowControl;
    use porbeagle_isa::x86::Bits;

    use super::*;
    use crate::Machine;
    use crate::machine::core::Core;

    fn timings() -> Timings {
        match Machine::built_in("core2").unwrap().core {
            Core::Core2(spec) => spec.timing,
            _ => unreachable!(),
        }
    }

    /// A register form and a memory form of each opcode that a Core 2 has, in each mode.
    fn every_instruction() -> Vec<Instruction> {
        let prefixes: [&[u8]; 7] =
            [&[], &[0x66], &[0x67], &[0xf2], &[0xf3], &[0x48], &[0x66, 0x48]];
        let maps: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
        let mut found = BTreeMap::new();
        for start in prefixes.iter().flat_map(|prefix| maps.map(|map| [prefix, map].concat())) {
            let mut bytes = [start.clone(), vec![0; 15]].concat();
            for opcode in 0..=255 {
                for modrm in (0..64).step_by(8).chain(0xc0..=0xff) {
                    bytes[start.len()..][..2].copy_from_slice(&[opcode, modrm]);
                    for bits in [Bits::B32, Bits::B64] {
                        let one = Instruction::decode(bits, 0, &bytes).unwrap();
                        found.entry((one.decoded().code(), bits as u32, modrm < 64)).or_insert(one);
                    }
                }
            }
        }
        found.into_values().filter(Instruction::is_legal).collect()
    }

    #[test]
    fn every_instruction_that_can_complete_has_a_cost() {
        let (timing, instructions) = (timings(), every_instruction());
        assert!(instructions.len() > 3000);
        let mut without_cost = BTreeSet::new();
        for instruction in &instructions {
            let (decoded, description) =
                (instruction.decoded(), describe(Some(instruction), &timing));
            assert!(
                description.slots > 0 && !description.uops.last().unwrap().fused,
                "{decoded:?}"
            );
            let has_a_port = |uop: &Uop| uop.ports != 0 || uop.work == Work::Nothing;
            assert!(description.uops.iter().all(has_a_port), "{decoded:?}");
            let traps = decoded.is_privileged() || decoded.flow_control() == FlowControl::Interrupt;
            if !traps && !instruction.is_nop() && costs::of(decoded, &timing).is_none() {
                without_cost.insert(format!("{:?}", decoded.mnemonic()));
            }
        }
        assert_eq!(Vec::from_iter(without_cost), ["Syscall", "Sysenter"]);
    }

    #[test]
    fn the_fused_micro_ops_are_as_many_as_were_measured() {
        let timing = timings();
        let describe =
            |bytes: &[u8]| describe(Instruction::decode(Bits::B64, 0, bytes).as_ref(), &timing);
        for (bytes, slots) in [
            (&[0x03, 0x06][..], 1),    // add (%rsi),%eax
            (&[0x01, 0x06], 2),        // add %eax,(%rsi)
            (&[0xff, 0x36], 2),        // push (%rsi)
            (&[0xe8, 0, 0, 0, 0], 3),  // call
            (&[0xc3], 1),              // ret
            (&[0xe2, 0], 11),          // loop
            (&[0x48, 0xf7, 0xf3], 32), // div %rbx
            (&[0x0f, 0x10, 0x06], 4),  // movups (%rsi),%xmm0
            (&[0x0f, 0x11, 0x06], 9),  // movups %xmm0,(%rsi)
            (&[0xdb, 0x2e], 4),        // fldt (%rsi)
            (&[0xdb, 0x3e], 7),        // fstpt (%rsi)
            (&[0xdb, 0x1e], 3),        // fistpl (%rsi)
        ] {
            let description = describe(bytes);
            assert_eq!((description.slots, description.is_estimate), (slots, false), "{bytes:x?}");
        }
        assert!(describe(&[0x0f, 0xc1, 0xd8]).is_estimate, "xadd");
    }
}
