//! Integer and system instructions on cases that other emulators have got wrong.

mod support;

use porbeagle_isa::ppc::{Model, Trap, msr};
use support::{MEMORY, Machine};

const DCBZ_R4: u32 = 0x7c00_27ec;
const DCBZL_R4: u32 = 0x7c20_27ec;

/// The bytes that `word` clears when it is aimed 40 bytes into a buffer.
fn cleared(model: Model, word: u32) -> Vec<usize> {
    let mut machine = Machine::new(model);
    machine.bus.memory.fill(0xff);
    machine.cpu.gpr[4] = MEMORY + 40;
    machine.execute(word).unwrap();
    (0..256).filter(|&offset| machine.bus.memory[offset] == 0).collect()
}

#[test]
fn the_size_of_dcbz_belongs_to_the_model() {
    let compatible_g5 = Model { dcbz_bytes: 32, ..Model::G5 };
    for (model, word, bytes) in [
        (Model::G4, DCBZ_R4, 32..64),
        (Model::G4, DCBZL_R4, 32..64),
        (compatible_g5, DCBZ_R4, 32..64),
        (compatible_g5, DCBZL_R4, 0..128),
        (Model::G5, DCBZ_R4, 0..128),
        (Model::G5, DCBZL_R4, 0..128),
    ] {
        assert_eq!(cleared(model, word), Vec::from_iter(bytes), "{word:08x} on {model:?}");
    }
}

#[test]
fn algebraic_shifts_extend_the_sign_and_carry_lost_ones() {
    let shift = |model, mnemonic, value, count: i64| {
        let mut machine = Machine::new(model);
        machine.cpu.gpr[4] = value;
        machine.cpu.gpr[5] = count as u64;
        machine.run(mnemonic, &[3, 4, if mnemonic == "srawi" { count } else { 5 }]).unwrap();
        (machine.cpu.in_mode(machine.cpu.gpr[3]), machine.cpu.carry)
    };
    assert_eq!(shift(Model::G4, "srawi", 0x8000_000f, 3), (0xf000_0001, true));
    assert_eq!(shift(Model::G4, "sraw", 0x8000_0000, 31), (0xffff_ffff, false));
    assert_eq!(shift(Model::G4, "sraw", 0x8000_0000, 32), (0xffff_ffff, true));
    assert_eq!(shift(Model::G5, "srawi", 0x8000_000f, 3), (0xffff_ffff_f000_0001, true));
}

#[test]
fn a_rotate_mask_wraps_round() {
    let mut machine = Machine::new(Model::G4);
    machine.cpu.gpr[4] = 0xffff_ffff;
    machine.run("rlwinm", &[3, 4, 0, 28, 3]).unwrap();
    assert_eq!(machine.cpu.gpr[3] as u32, 0xf000_000f);
}

/// What `mfmsr` reads after a driver has flipped `bits` with `mtmsr`.
fn flip_in_msr(machine: &mut Machine, bits: u64) -> Result<u64, Trap> {
    machine.run("mfmsr", &[3])?;
    machine.run("xori", &[3, 3, bits as i64])?;
    machine.run("mtmsr", &[3])?;
    machine.run("mfmsr", &[4])?;
    Ok(machine.cpu.gpr[4])
}

#[test]
fn a_supervisor_reads_back_the_msr_that_it_wrote() {
    let supervisor = msr::USER & !msr::PR;
    let mut machine = Machine::new(Model::G4);
    machine.cpu.set_msr(supervisor);
    assert_eq!(flip_in_msr(&mut machine, 0x4), Ok(supervisor | 0x4));
    assert_eq!(flip_in_msr(&mut machine, 0x4 | msr::EE), Ok(supervisor & !msr::EE));
    assert!(!machine.cpu.msr_used_in_user_state);
}

#[test]
fn user_code_changes_only_the_mark() {
    let mut machine = Machine::new(Model::G4);
    assert_eq!(flip_in_msr(&mut machine, 0xffff), Ok(msr::USER | 0x4));
    assert_eq!(flip_in_msr(&mut machine, 0xffff), Ok(msr::USER));
    assert!(machine.cpu.msr_used_in_user_state);
}
