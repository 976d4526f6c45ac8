//! The host fast path against the integer core, through the instructions that use it.

use porbeagle_isa::float::Format;
use porbeagle_isa::ppc::{Model, Part};
use proptest::prelude::*;

use crate::awkward::{config, double};
use crate::support::{Machine, row};
use crate::vectors::{FEX, XE};

const MNEMONICS: &str = "fadd fadds fsub fsubs fmul fmuls fdiv fdivs fsqrt fsqrts fres frsqrte frsp \
    fmadd fmadds fmsub fmsubs fnmadd fnmadds fnmsub fnmsubs fctiwz fctidz";

/// Enabling the inexact exception closes the fast path, and changes nothing else but FEX.
fn check(operands: [f64; 3]) {
    for mnemonic in MNEMONICS.split_whitespace() {
        let registers = row(mnemonic).parts.iter().filter(|part| matches!(part, Part::Fpr(..)));
        let word = crate::support::encode(mnemonic, &[0, 1, 2, 3][..registers.count()]);
        let [fast, plain] = [0, XE].map(|fpscr| {
            let mut machine = Machine::new(Model::G5);
            machine.cpu.fpscr = fpscr;
            machine.cpu.fpr[1..4].copy_from_slice(&operands.map(f64::to_bits));
            machine.execute(word).unwrap();
            (machine.cpu.fpr[0], machine.cpu.fpscr & !(XE | FEX), machine.bus.events)
        });
        assert_eq!(fast, plain, "{mnemonic} {operands:?}");
    }
}

fn operands() -> impl Strategy<Value = [f64; 3]> {
    let three = |format| [(); 3].map(|()| double(format));
    prop_oneof![three(Format::SINGLE), three(Format::DOUBLE)]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn both_paths_agree([a, b, c] in operands(), cancel in prop::bool::weighted(0.25)) {
        check([a, b, if cancel { -a * b } else { c }]);
    }
}
