//! An operation, by each of its ways, does just what its instruction's handler does.

mod support;

use porbeagle_isa::ppc::{Cpu, Model, Operation, Trap, msr, rows};
use support::random::Random;
use support::{Machine, TestBus};

const TRIALS: usize = 400;

#[test]
fn every_way_to_run_an_operation_agrees_with_the_handler() {
    type Way = fn(&Operation, &mut Cpu, &mut TestBus) -> Option<Result<(), Trap>>;
    let ways: [Way; 3] = [
        |it, cpu, _| it.compute(cpu).then_some(Ok(())),
        |it, cpu, bus| it.access(cpu, bus).then_some(Ok(())),
        |it, cpu, bus| Some(it.run(cpu, bus)),
    ];
    let mut rows_served = [0; 3];
    for row in rows() {
        let (mut random, mut served) = (Random::for_row(row), [false; 3]);
        for _ in 0..TRIALS {
            let (instruction, mut before) =
                (random.instruction(row), random.machine(Model::G5, row));
            before.cpu.set_msr(random.pick(&[msr::USER, msr::USER | msr::SF]));
            before.cpu.pc = random.pick(&[0, 0x1000_0040, 0xffff_fffc]);
            random.aim(instruction, &mut before);
            let mut expected = before.clone();
            let outcome = instruction.execute(&mut expected.cpu, &mut expected.bus);
            before.cpu.pc = before.cpu.in_mode(before.cpu.pc + 4);
            expected.cpu.pc = if outcome.is_ok() { expected.cpu.pc } else { before.cpu.pc };

            for (way, served) in ways.iter().zip(&mut served) {
                let Machine { mut cpu, mut bus } = before.clone();
                let result = way(&Operation::new(Some(instruction)), &mut cpu, &mut bus);
                let wanted = if result.is_some() { &expected } else { &before };
                assert!(Machine { cpu, bus } == *wanted, "{:#x}", instruction.word().0);
                assert!(result.is_none_or(|it| it == outcome), "{:#x}", instruction.word().0);
                *served |= result.is_some();
            }
        }
        rows_served = std::array::from_fn(|way| rows_served[way] + usize::from(served[way]));
    }
    // Ten kinds of access have four forms each, but there is no `lwau`.
    assert_eq!(rows_served[1..], [39, rows().count()]);
    assert_eq!(rows_served[0], 18);
}

#[test]
fn a_word_that_is_no_instruction_traps() {
    let Machine { mut cpu, mut bus } = Machine::new(Model::G4);
    assert_eq!(Operation::new(None).run(&mut cpu, &mut bus), Err(Trap::Illegal));
}
