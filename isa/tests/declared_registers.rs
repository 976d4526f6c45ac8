//! The registers that each row declares are the ones that its handler touches. Timing models take
//! their dependencies from the declarations.

mod support;

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use porbeagle_isa::ppc::{
    Class, Cpu, Instruction, Model, Part, Register, Role, Row, Trap, Use, msr, rows,
};
use support::Machine;
use support::random::{FPSCR_ENABLES, FPSCR_FEX, Random};

const TRIALS: usize = 100;
/// A rare effect, such as saturation, may need many more to show itself.
const MOST_TRIALS: usize = 20_000;
/// The bits of MSR that declarations leave out.
const MODE_BITS: u64 = msr::SF | msr::PR | msr::FE;

fn registers() -> impl Iterator<Item = Register> {
    use Register::*;
    let files = (0..32).flat_map(|n| [Gpr(n), Fpr(n), Vr(n)]).chain((0..8).map(Cr));
    let status = [Carry, Overflow, ByteCount, Fpscr, Vscr, Msr, Reservation];
    files.chain(status).chain([Lr, Ctr, Vrsave, TimeBase])
}

/// Gives `register` the value that it has in `from`.
fn copy(register: Register, from: &Cpu, to: &mut Cpu) {
    match register {
        Register::Gpr(n) => to.gpr[n as usize] = from.gpr[n as usize],
        Register::Fpr(n) => to.fpr[n as usize] = from.fpr[n as usize],
        Register::Vr(n) => to.vr[n as usize] = from.vr[n as usize],
        Register::Cr(n) => to.cr[n as usize] = from.cr[n as usize],
        Register::Lr => to.lr = from.lr,
        Register::Ctr => to.ctr = from.ctr,
        Register::Carry => to.carry = from.carry,
        Register::Overflow => {
            (to.overflow, to.summary_overflow) = (from.overflow, from.summary_overflow);
        }
        Register::ByteCount => to.byte_count = from.byte_count,
        Register::Fpscr => to.fpscr = from.fpscr,
        Register::Vscr => to.vscr = from.vscr,
        Register::Vrsave => to.vrsave = from.vrsave,
        Register::Msr => to.set_msr(from.msr()),
        Register::Reservation => to.reservation = from.reservation,
        Register::TimeBase => to.time_base = from.time_base,
    }
}

fn differs(register: Register, first: &Cpu, second: &Cpu) -> bool {
    let mut mixed = first.clone();
    copy(register, second, &mut mixed);
    mixed != *first
}

/// An instruction, a state to run it in, and other values to try in its registers.
struct Trial {
    instruction: Instruction,
    uses: Vec<Use>,
    before: Machine,
    other: Cpu,
}

impl Trial {
    fn new(row: &Row, random: &mut Random) -> Self {
        let instruction = random.instruction(row);
        let model = random.pick(&[Model::G4, Model::G5]);
        let mode = random.0.u64(..) & MODE_BITS & if model.bits64 { u64::MAX } else { !msr::SF };
        let [before, other] = [(); 2].map(|()| {
            let mut machine = random.machine(model, row);
            let address = random.aim(instruction, &mut machine).filter(|_| random.0.bool());
            let cpu = &mut machine.cpu;
            cpu.reservation = address.map(|address| address & !u64::from(model.line_bytes - 1));
            cpu.set_msr(mode | random.0.u64(..1 << 32) & !MODE_BITS);
            cpu.fpscr |= if random.one_in(4) { random.0.u32(..) & FPSCR_ENABLES } else { 0 };
            machine
        });
        Self { instruction, uses: instruction.uses().into_vec(), before, other: other.cpu }
    }

    fn declared(&self, role: fn(Role) -> bool) -> impl Fn(&Register) -> bool {
        move |register| self.uses.iter().any(|used| used.register == *register && role(used.role))
    }

    /// Runs with other values in `changed`. Afterwards each of those that cannot have been written
    /// gets its first value back, so that only their effect on the instruction shows.
    fn outcome(&self, changed: &[Register]) -> (Result<(), Trap>, Machine) {
        let mut machine = self.before.clone();
        changed.iter().for_each(|&register| copy(register, &self.other, &mut machine.cpu));
        let result = self.instruction.execute(&mut machine.cpu, &mut machine.bus);
        let completed = matches!(result, Ok(()) | Err(Trap::FloatingPoint));
        for register in changed {
            if !(completed && self.declared(Role::writes)(register)) {
                copy(*register, &self.before.cpu, &mut machine.cpu);
            }
        }
        (result, machine)
    }

    /// Whether each use is told from the others by its register, and none is missing as a zero.
    fn uses_are_distinct(&self) -> bool {
        let word = self.instruction.word();
        let mut named = HashSet::new();
        self.instruction.row().parts.iter().all(|part| match *part {
            Part::GprOrZero(field, _) if field.extract(word) == 0 => false,
            Part::Gpr(field, _) | Part::GprOrZero(field, _) => {
                named.insert(('r', field.extract(word)))
            }
            Part::Fpr(field, _) => named.insert(('f', field.extract(word))),
            Part::Vr(field, _) => named.insert(('v', field.extract(word))),
            Part::CrField(field, _) => named.insert(('c', field.extract(word))),
            Part::CrBit(field, _) => named.insert(('c', field.extract(word) / 4)),
            _ => true,
        })
    }
}

/// Runs `check` on random trials of every row, and lists the rows for which it finds a fault.
fn check_rows(check: impl Fn(&Trial) -> Option<String>) {
    let first_fault = |row: &Row| {
        let mut random = Random::for_row(row);
        (0..TRIALS).map(|_| Trial::new(row, &mut random)).find_map(|trial| {
            let word = trial.instruction.word().0;
            check(&trial).map(|fault| format!("{} ({word:08x}) {fault}", row.mnemonic))
        })
    };
    let faults: Vec<_> = rows().filter_map(first_fault).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn only_declared_results_change_and_a_trap_changes_nothing() {
    check_rows(|trial| {
        let (result, after) = trial.outcome(&[]);
        if result.is_err_and(|trap| trap != Trap::FloatingPoint) && after != trial.before {
            return Some(format!("changes state before {result:?}"));
        }
        let undeclared = registers().filter(|register| !trial.declared(Role::writes)(register));
        let mut changed = undeclared.filter(|&other| differs(other, &trial.before.cpu, &after.cpu));
        changed.next().map(|register| format!("changes {register:?}"))
    });
}

#[test]
fn only_declared_sources_affect_the_outcome() {
    check_rows(|trial| {
        let expected = trial.outcome(&[]);
        let mut unread: Vec<_> = registers().filter(|r| !trial.declared(Role::reads)(r)).collect();
        // An enabled exception can withhold a floating-point result. That is too rare to make
        // every instruction wait for the old value of its target.
        if expected.1.cpu.fpscr & FPSCR_FEX != 0 {
            unread.retain(|r| !(matches!(r, Register::Fpr(_)) && trial.declared(Role::writes)(r)));
        }
        (trial.outcome(&unread) != expected).then(|| {
            let culprit = unread.iter().find(|&&register| trial.outcome(&[register]) != expected);
            format!("depends on {culprit:?}")
        })
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Effect {
    Read,
    Written,
}

/// What is the same about a use in every word of a row: its register file, its role, and how many
/// like it come before.
type Claim = (Discriminant<Register>, Role, usize, Effect);

/// The uses that a row declares and that no trial bears out. `lswx` and `stswx` declare every
/// register, which is borne out only by the longest strings.
fn idle_uses(row: &Row) -> Vec<String> {
    let mut random = Random::for_row(row);
    let mut proved: HashSet<Claim> = HashSet::new();
    let mut open: Vec<(Claim, Register)> = Vec::new();
    for count in 0..MOST_TRIALS {
        let trial = Trial::new(row, &mut random);
        let outcome = trial.outcome(&[]);
        if outcome.0.is_ok() && trial.uses_are_distinct() {
            let kind = |used: &Use| (discriminant(&used.register), used.role);
            for (index, used @ &Use { register, role }) in trial.uses.iter().enumerate() {
                let earlier = trial.uses[..index].iter().filter(|u| kind(u) == kind(used)).count();
                let effects = [(Effect::Read, role.reads()), (Effect::Written, role.writes())];
                for (effect, _) in effects.into_iter().filter(|&(_, declared)| declared) {
                    let claim = (discriminant(&register), role, earlier, effect);
                    if proved.contains(&claim) {
                        continue;
                    }
                    open.retain(|(other, _)| *other != claim);
                    let shown = match effect {
                        Effect::Read => trial.outcome(&[register]) != outcome,
                        Effect::Written => differs(register, &trial.before.cpu, &outcome.1.cpu),
                    };
                    if shown {
                        proved.insert(claim);
                    } else {
                        open.push((claim, register));
                    }
                }
            }
        }
        if count >= TRIALS && open.is_empty() {
            let always_traps = row.class == Class::System;
            assert!(
                always_traps || !proved.is_empty() || trial.uses.is_empty(),
                "{}",
                row.mnemonic
            );
            break;
        }
    }
    let describe = |((_, role, _, effect), register): (Claim, Register)| {
        format!("{}: {register:?} as {role:?} is never {effect:?}", row.mnemonic)
    };
    open.into_iter().map(describe).collect()
}

#[test]
fn every_declared_use_matters() {
    // These processors run `mffscrn` as `mffs`: its source is there only to be disassembled.
    let idle: Vec<_> = rows().filter(|row| row.mnemonic != "mffscrn").flat_map(idle_uses).collect();
    assert!(idle.is_empty(), "{idle:#?}");
}
