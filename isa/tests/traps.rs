//! Traps, reservations and precise faults.

mod support;

use porbeagle_isa::ppc::{Class, Instruction, Model, Trap, msr, rows, spr};
use support::random::Random;
use support::{MEMORY, MEMORY_BYTES, Machine, encode};

#[test]
fn each_trap_condition_has_its_own_order() {
    // Less, greater, equal, unsigned less, unsigned greater; -1 against 1.
    for (condition, traps) in [(16, true), (8, false), (4, false), (2, false), (1, true)] {
        let mut machine = Machine::new(Model::G4);
        machine.cpu.gpr[3] = 0xffff_ffff;
        let result = machine.run("twi", &[condition, 3, 1]);
        let expected = if traps { (Err(Trap::Condition), 0) } else { (Ok(()), 4) };
        assert_eq!((result, machine.cpu.pc), expected, "TO = {condition}");
    }
}

#[test]
fn supervisor_registers_and_instructions_trap_in_user_state() {
    let mut machine = Machine::new(Model::G4);
    assert_eq!(machine.run("sc", &[]), Err(Trap::SystemCall));
    assert_eq!(machine.run("rfi", &[]), Err(Trap::Privileged));
    assert_eq!(machine.run("mfspr", &[3, spr::PVR.into()]), Err(Trap::Privileged));
    machine.cpu.set_msr(msr::USER & !msr::PR);
    machine.run("mfspr", &[3, spr::PVR.into()]).unwrap();
    assert_eq!(machine.cpu.gpr[3] >> 16, 0x8003);
}

#[test]
fn a_g4_has_no_doubleword_instructions() {
    for word in [encode("ld", &[3, 0, 4]), encode("cmp", &[0, 1, 3, 4])] {
        assert!(Instruction::decode_on(&Model::G4, word).is_none());
        assert!(Instruction::decode_on(&Model::G5, word).is_some());
    }
}

/// A G4 with r3 = 7, and r4 pointing at a word that it has reserved.
fn reserving() -> Machine {
    let mut machine = Machine::new(Model::G4);
    (machine.cpu.gpr[3], machine.cpu.gpr[4]) = (7, MEMORY);
    machine.run("lwarx", &[5, 0, 4]).unwrap();
    machine
}

#[test]
fn a_reservation_allows_one_store() {
    let mut machine = reserving();
    machine.run("stwcx.", &[3, 0, 4]).unwrap();
    assert_eq!((machine.cpu.cr[0], machine.bus.memory[3]), (0b0010, 7));
    machine.cpu.gpr[3] = 8;
    machine.run("stwcx.", &[3, 0, 4]).unwrap();
    assert_eq!((machine.cpu.cr[0], machine.bus.memory[3]), (0b0000, 7));
}

#[test]
fn a_later_reservation_replaces_an_earlier_one() {
    let mut machine = reserving();
    machine.cpu.gpr[6] = 128;
    machine.run("lwarx", &[5, 6, 4]).unwrap();
    machine.run("stwcx.", &[3, 0, 4]).unwrap();
    assert_eq!((machine.cpu.cr[0], machine.bus.memory[3]), (0b0000, 0));
}

#[test]
fn a_misaligned_reservation_traps() {
    for mnemonic in ["lwarx", "stwcx."] {
        let mut machine = reserving();
        machine.cpu.gpr[4] += 2;
        assert_eq!(machine.run(mnemonic, &[3, 0, 4]), Err(Trap::Alignment));
    }
}

#[test]
fn a_refused_access_changes_no_register() {
    let accesses = rows().filter(|row| {
        (Class::Load..=Class::StoreConditional).contains(&row.class)
            && row.class != Class::LoadShiftControl
    });
    for row in accesses {
        let mut before = Random::for_row(row).machine(Model::G5, row);
        // Whatever the form, the address is made of these two and is just past the end.
        let address = MEMORY + MEMORY_BYTES as u64;
        (before.cpu.gpr[4], before.cpu.gpr[0]) = (address, 0);
        (before.cpu.reservation, before.cpu.byte_count) = (Some(address), 5);
        let mut after = before.clone();
        let result = after.execute(row.pattern | 8 << 21 | 4 << 16);
        assert_eq!((result, after), (Err(Trap::Memory), before), "{}", row.mnemonic);
    }
}

#[test]
fn a_run_of_words_that_leaves_memory_moves_none_of_them() {
    for mnemonic in ["lmw", "stmw"] {
        let mut before = Machine::new(Model::G4);
        before.cpu.gpr.fill(MEMORY + MEMORY_BYTES as u64);
        let mut after = before.clone();
        assert_eq!(after.run(mnemonic, &[28, -12, 1]), Err(Trap::Memory));
        assert_eq!(after, before);
    }
}

#[test]
fn a_touch_never_faults() {
    for mnemonic in ["dcbt", "dcbtst", "dcba", "dst"] {
        assert_eq!(Machine::new(Model::G4).run(mnemonic, &[3, 4]), Ok(()));
    }
}
