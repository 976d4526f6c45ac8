//! The limits that Agner Fog measured.

use porbeagle_isa::x86::{Bits, Instruction};

use super::{Predictor, Verdict};
use crate::Machine;
use crate::machine::core::Core;
use crate::timing::Located;
use crate::timing::cache_only::Predictor as _;

const JNE: &[u8] = &[0x75, 0x10];
const JMP: &[u8] = &[0xeb, 0x10];
const JMP_EAX: &[u8] = &[0xff, 0xe0];
const CALL: &[u8] = &[0xe8, 0x10, 0, 0, 0];
const CALL_NEXT: &[u8] = &[0xe8, 0, 0, 0, 0];
const RET: &[u8] = &[0xc3];

/// A branch, its address, and where it led if it was taken.
type Step = (&'static [u8], u64, Option<u64>);

/// How many of `steps` get `verdict` in their last of twenty rounds.
fn count(verdict: Verdict, steps: impl IntoIterator<Item = Step>) -> usize {
    let Core::Core2(spec) = Machine::built_in("core2").unwrap().core else { unreachable!() };
    let (mut predictor, steps) = (Predictor::new(&spec), Vec::from_iter(steps));
    let mut predict = |&(bytes, address, next): &Step| {
        let instruction = Instruction::decode(Bits::B32, address, bytes);
        let flow = instruction.unwrap().flow();
        let located = Located { instruction, address, length: 0, site: Default::default(), flow };
        let branch = Predictor::describe(&located).unwrap();
        predictor.predict(&branch, next.is_some(), next.unwrap_or(0))
    };
    let rounds =
        (0..20).map(|_| steps.iter().map(&mut predict).filter(|it| *it == verdict).count());
    Vec::from_iter(rounds)[19]
}

fn conditional(taken: bool) -> Step {
    (JNE, 0x1000, taken.then_some(0x1012))
}

#[test]
fn a_loop_is_predicted_exactly_up_to_64_passes() {
    for (passes, wrong) in [(2, 0), (9, 0), (30, 0), (64, 0), (65, 1), (300, 1)] {
        for usual in [true, false] {
            let steps = (1..=passes).map(|pass| conditional((pass < passes) == usual));
            assert_eq!(count(Verdict::Wrong, steps), wrong, "{passes} passes");
        }
    }
}

#[test]
fn a_branch_can_follow_one_that_is_up_to_eight_branches_earlier() {
    // The first branch is what the pattern is, and no loop. The last does the same.
    let wrong = |between: usize| {
        let steps = [true, true, false, false].into_iter().flat_map(|taken| {
            let others = std::iter::repeat_n((JNE, 0x2000, None), between);
            [conditional(taken)].into_iter().chain(others).chain([(
                JNE,
                0x3000,
                taken.then_some(0x3012),
            )])
        });
        count(Verdict::Wrong, steps)
    };
    assert_eq!(wrong(1), 0);
    assert!(wrong(8) >= wrong(7) + 2);
}

#[test]
fn returns_are_predicted_16_deep_and_a_call_of_the_next_instruction_takes_no_place() {
    for (depth, wrong) in [(16, 0), (20, 4)] {
        let calls = (0..depth).map(|n| (CALL, n * 0x100, Some(n * 0x100 + 0x15)));
        let returns = (0..depth).rev().map(|n| (RET, 0x8000, Some(n * 0x100 + 5)));
        let steps = calls.chain([(CALL_NEXT, 0x7000, Some(0x7005))]).chain(returns);
        assert_eq!(count(Verdict::Wrong, steps), wrong);
    }
}

#[test]
fn the_target_buffer_holds_four_jumps_in_each_of_512_sets() {
    for (jumps, spacing, late) in [(2048, 16, 0), (2560, 16, 2560), (4, 8192, 0), (5, 8192, 5)] {
        let steps = (0..jumps).map(|n| (JMP, n * spacing, Some(n * spacing + 0x12)));
        assert_eq!(count(Verdict::Decoded, steps), late);
    }
}

#[test]
fn an_indirect_jump_has_a_target_for_each_history() {
    let steps = [0x100, 0x200, 0x300].map(|target| (JMP_EAX, 0x1000, Some(target)));
    assert_eq!(count(Verdict::Wrong, steps), 0);
}
