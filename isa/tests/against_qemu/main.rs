//! Random instructions of every row, run here and under QEMU, leave the same registers and memory.

mod exceptions;
mod guest;
#[path = "../support/mod.rs"]
mod support;

use guest::{SLOT, State, cell};
use porbeagle_isa::ppc::{Class, Instruction, Model, Part, Register, Role, Row, Trap, rows};
use support::random::{Random, with_operand};
use support::{Machine, encode};

const CASES_PER_ROW: usize = 150;
/// Bounds the memory that cases take.
const ROWS_PER_RUN: usize = 16;

/// An instruction, the one that runs before it, and the state before and after both.
struct Case {
    prelude: u32,
    instruction: Instruction,
    before: Machine,
    after: Machine,
    result: Result<(), Trap>,
}

impl Case {
    /// `None` if chance gave a case that cannot be compared.
    fn new(model: Model, row: &Row, random: &mut Random) -> Option<Self> {
        let mut instruction = random.instruction(row);
        let mut before = random.machine(model, row);
        before.cpu.pc = SLOT as u64;
        // QEMU completes a misaligned access, as the system does after the trap.
        before.cpu.any_alignment = true;
        if row.class == Class::Branch {
            instruction = aim_branch(instruction, &mut before, random);
        } else if has_address(row) {
            random.aim(instruction, &mut before)?;
        }
        // Single-precision arithmetic is defined only on single-precision values.
        if instruction.word().bits(0, 5) == 59 {
            before.cpu.fpr.fill_with(|| random.single());
        }
        let reserves = row.class == Class::StoreConditional && random.0.bool();
        let prelude = if reserves { reserve_for(instruction) } else { encode("ori", &[]) };

        let mut after = before.clone();
        after.execute(prelude).ok()?;
        let result = Instruction::decode_on(&model, instruction.word().0)?
            .execute(&mut after.cpu, &mut after.bus);
        Some(Self { prelude, instruction, before, after, result }).filter(exceptions::comparable)
    }

    /// What differs from QEMU's result, if anything.
    fn difference(&self, theirs: &State) -> Option<String> {
        let (before, mut ours) = (guest::state(&self.before), guest::state(&self.after));
        match self.result {
            Ok(()) => {}
            Err(Trap::Condition) => ours[cell::PC] = guest::SIGTRAP.into(),
            Err(Trap::Illegal | Trap::Privileged) => ours[cell::PC] = guest::SIGILL.into(),
            Err(trap) => return Some(format!("{:08x}: {trap:?}", self.instruction.word().0)),
        }
        let ignored = exceptions::ignored_bits(self);
        let wrong: Vec<_> = (0..cell::COUNT)
            .filter(|&n| (ours[n] ^ theirs[n]) & !ignored[n] != 0)
            .map(|n| format!("{} is {:x}, not {:x}", cell::name(n), ours[n], theirs[n]))
            .collect();
        (!wrong.is_empty()).then(|| {
            let uses = self.instruction.uses().into_iter().filter(|used| used.role.reads());
            let inputs: Vec<_> = uses
                .filter_map(|used| cell_of(used.register))
                .map(|n| format!("{}={:x}", cell::name(n), before[n]))
                .collect();
            format!(
                "{:08x} on {}: {}",
                self.instruction.word().0,
                inputs.join(" "),
                wrong.join("; ")
            )
        })
    }
}

fn has_address(row: &Row) -> bool {
    row.parts.iter().any(|part| {
        matches!(part, Part::GprOrZero(_, Role::Address) | Part::Gpr(_, Role::UpdatedBase))
    })
}

fn cell_of(register: Register) -> Option<usize> {
    Some(match register {
        Register::Gpr(n) => cell::GPR + usize::from(n),
        Register::Fpr(n) => cell::FPR + usize::from(n),
        Register::Vr(n) => cell::VR + usize::from(n),
        Register::Cr(_) => cell::CR,
        Register::Lr => cell::LR,
        Register::Ctr => cell::CTR,
        Register::Carry | Register::Overflow | Register::ByteCount => cell::XER,
        Register::Fpscr => cell::FPSCR,
        Register::Vscr => cell::VSCR,
        Register::Vrsave => cell::VRSAVE,
        Register::Msr | Register::Reservation | Register::TimeBase => return None,
    })
}

/// Makes a branch lead to one of the guest's landing places.
fn aim_branch(branch: Instruction, machine: &mut Machine, random: &mut Random) -> Instruction {
    let target = random.pick(&guest::landings());
    let with_low_bits = target as u64 | random.0.u64(..4);
    match branch.row().mnemonic {
        "bclr" => machine.cpu.lr = with_low_bits,
        "bcctr" => machine.cpu.ctr = with_low_bits,
        _ => {}
    }
    let origin = if branch.word().bit(30) { 0 } else { SLOT + 4 };
    with_operand(branch, |part| matches!(part, Part::Target(_)), target - origin)
}

/// The load that reserves the address of a conditional store.
fn reserve_for(store: Instruction) -> u32 {
    let (ra, rb) = (store.word().ra() as i64, store.word().rb() as i64);
    let spare = (0..3).find(|&n| n != ra && n != rb).unwrap();
    encode(if store.row().mnemonic == "stwcx." { "lwarx" } else { "ldarx" }, &[spare, ra, rb])
}

fn cases(model: Model, row: &Row) -> Vec<Case> {
    let mut random = Random::for_row(row);
    let attempts = (0..100 * CASES_PER_ROW).filter_map(|_| Case::new(model, row, &mut random));
    let cases: Vec<_> = attempts.take(CASES_PER_ROW).collect();
    assert_eq!(cases.len(), CASES_PER_ROW, "too few cases of {} can be compared", row.mnemonic);
    cases
}

fn compare(model: Model) {
    let tested = |row: &&Row| {
        Instruction::decode_on(&model, row.pattern).is_some() && !exceptions::left_out(model, row)
    };
    let rows: Vec<_> = rows().filter(tested).collect();
    let mut faults = Vec::new();
    for rows in rows.chunks(ROWS_PER_RUN) {
        let cases: Vec<_> = rows.iter().flat_map(|row| cases(model, row)).collect();
        let input =
            |case: &Case| ([case.prelude, case.instruction.word().0], guest::state(&case.before));
        let states = guest::run(model, cases.iter().map(input));
        assert_eq!(states.len(), cases.len());
        let by_row = cases.chunks(CASES_PER_ROW).zip(states.chunks(CASES_PER_ROW));
        for (row, (cases, states)) in rows.iter().zip(by_row) {
            let wrong: Vec<_> = cases
                .iter()
                .zip(states)
                .filter_map(|(case, state)| case.difference(state))
                .collect();
            let examples = wrong.iter().take(3);
            faults.extend(
                examples.map(|case| format!("{} ({} wrong) {case}", row.mnemonic, wrong.len())),
            );
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    println!("{} cases of {} rows agree", rows.len() * CASES_PER_ROW, rows.len());
}

#[test]
#[ignore = "needs QEMU"]
fn a_g4_agrees_with_qemu() {
    compare(Model::G4);
}

#[test]
#[ignore = "needs QEMU"]
fn a_g5_in_64_bit_mode_agrees_with_qemu() {
    compare(Model::G5);
}
