//! The Core 2's pipeline against Agner Fog's measurements, rule by rule.

use porbeagle_sim::{Cause, Event, Fidelity};

use crate::harness::{changed, options, run_program};
use crate::x86::*;

const NOP: &str = "90";
/// `mov (%esi),%eax`, `mov %eax,(%esi)` and `mov %ebx,0x80(%esi)`.
const LOAD: &str = "8b06";
const STORE: &str = "8906";
const OTHER_STORE: &str = "899e80000000";
/// `xor %edx,%edx; mov $-1,%eax; div %ebx`, whose quotient has 32 bits.
const DIVIDE: &str = "31d2 b8ffffffff f7f3";

#[track_caller]
fn check(place: &Loop, rows: &[(&str, &str, f64)]) {
    let wrong = rows.iter().map(|&(name, code, cycles)| (name, place.each(code), cycles));
    assert_eq!(Vec::from_iter(wrong.filter(|(_, found, wanted)| found != wanted)), []);
}

#[test]
fn a_chain_runs_at_its_latency() {
    check(
        &i386().after("8936 89f7 d9e8 d9e8"),
        &[
            ("add", "01d8", 1.0),
            ("adc", "11d8", 2.0),
            ("cmov", "0f44c3", 2.0),
            ("imul", "0fafc0", 3.0),
            ("mul", "f7e3", 5.0),
            ("bswap", "0fc8", 4.0),
            ("load", "8b3f", 3.0),
            ("add to memory", "015e04", 6.0),
            ("fadd", "d8c1", 3.0),
            ("fmul", "d8c9", 5.0),
            ("fdiv", "d8f1", 38.0),
            ("addps", "0f58c0", 3.0),
            ("mulps", "0f59c0", 4.0),
            ("mulpd", "660f59c0", 5.0),
            ("divss", "f30f5ec0", 18.0),
            ("divsd", "f20f5ec0", 32.0),
            ("pshufb", "660f3800c0", 3.0),
            ("pmullw", "660fd5c0", 3.0),
        ],
    );
    check(&x86_64(), &[("imul", "480fafc0", 5.0), ("mul", "48f7e3", 7.0)]);
}

#[test]
fn independent_work_runs_at_the_rate_of_its_ports_and_units() {
    check(
        &i386(),
        &[
            ("three moves", "89d8 89d9 89da", 1.0),
            ("lea", "8d4301", 1.0),
            ("four shifts", "d1e0 d1e1 d1e2 d1e7", 2.0),
            ("two rotates", "d1c0 d1c1", 2.0),
            ("imul", "6bc303", 1.0),
            ("load", LOAD, 1.0),
            ("store", STORE, 1.0),
            ("rcpps", "0f53c1", 2.0),
            ("unaligned load", "0f1006", 2.0),
            ("unaligned store", "0f1106", 4.0),
            ("rdtsc", "0f31", 64.0),
        ],
    );
    check(&x86_64(), &[("imul", "486bc303", 2.0), ("mul", "89d8 48f7e3", 4.0)]);
}

#[test]
fn a_port_delivers_one_result_in_a_cycle() {
    // `imul` and `cvtsi2ss` both use port 1, and take three and four cycles.
    let place = i386();
    let program = place.program("0fa2 f30f2ac0 6bc303", 3);
    let mut options = options(Fidelity::Cycle);
    options.timeline = 1000;
    let timeline = run_program(&place.machine, &options, &program, "").timeline;
    let pass = timeline.iter().rposition(|stages| stages.address % 64 == 2).unwrap();
    let [convert, multiply] = [timeline[pass], timeline[pass + 1]];
    assert_eq!([multiply.started - convert.started, multiply.finished - convert.finished], [2, 1]);
    assert!(timeline.iter().all(|stages| {
        let (dispatched, issued) = (stages.dispatched.unwrap(), stages.issued.unwrap());
        [
            stages.fetched,
            dispatched,
            issued,
            stages.started,
            stages.finished,
            stages.completed.unwrap(),
        ]
        .is_sorted()
    }));
}

#[test]
fn the_predecoder_takes_sixteen_bytes_in_a_cycle() {
    let long_nop = "0f1f840000000000";
    assert_eq!(i386().each(&times(2, long_nop)), 1.0);
    assert_eq!(i386().cause(long_nop), Cause::Fetch);
}

#[test]
fn a_block_of_seven_instructions_takes_two_cycles() {
    // Seven end in one block and one in the next: eight, which the decoders could take in two.
    let seven = format!("{LOAD} 89d9 {NOP} 89da {NOP} 895e40 0f1f440000");
    let one = "666666666666660f1f840000000000";
    assert_eq!(length(&seven) + length(one), 31);
    assert_eq!(i386().each(&format!("{seven} {NOP} {one}")), 3.0);
}

#[test]
fn a_prefix_that_changes_the_length_costs_six_cycles() {
    // Each is in a block of 16 bytes, which takes a cycle.
    let cost = |place: Loop, code: &str| {
        let padding = times(16 - 8 - length(code) as usize, "66");
        place.each(&format!("{code} {padding} 0f1f840000000000")) - 1.0
    };
    assert_eq!(cost(i386(), "66b83412"), 6.0, "mov $0x1234,%ax");
    assert_eq!(cost(i386(), "6683c012"), 0.0, "add $0x12,%ax");
    assert_eq!(cost(i386(), "678d00"), 6.0, "lea (%bx,%si),%eax");
    assert_eq!(cost(x86_64(), "678d03"), 0.0, "lea (%ebx),%eax");
    assert_eq!(cost(i386(), "66f7d8"), 0.0, "neg %ax");
    assert_eq!(cost(Loop { offset: 14, ..i386() }, "66f7d8"), 6.0, "neg %ax, cut before ModRM");
    assert_eq!(i386().cause("66b83412"), Cause::Decode);
}

#[test]
fn the_loop_buffer_replays_eighteen_instructions_from_four_blocks() {
    // With the loop's own two, 18 need six cycles of the three ports.
    let slow = |nops| i386().rate(&format!("66b83412 66b93412 {}", times(nops, NOP)));
    assert_eq!(slow(14), 6.0);
    assert!(slow(15) >= 12.0);
    // Sixty-four bytes fit only if they are aligned.
    let body = format!("66b83412 66b93412 {} 0f1f8000000000", times(5, "0f1f840000000000"));
    assert_eq!(length(&body) + 9, 64);
    assert!(i386().rate(&body) <= 4.0);
    assert!(Loop { offset: 1, ..i386() }.rate(&body) >= 12.0);
}

#[test]
fn a_trial_of_alignment_sees_the_loop_buffer() {
    let body = format!("66b83412 66b93412 {} 0f1f8000000000", times(5, "0f1f840000000000"));
    let place = Loop { offset: 1, ..i386() };
    let trial = place.run(&body, 5000).loops[0].alignment.unwrap();
    let gain = (trial.cycles - trial.aligned_cycles) as f64 / trial.repeats as f64;
    assert!((gain - (place.rate(&body) - i386().rate(&body))).abs() < 0.2, "{trial:?}");
}

#[test]
fn only_the_first_decoder_takes_several_micro_ops() {
    // Each pair is an instruction of two micro-ops, and a move.
    let (bswap, paddq) = ("0fc8 89d8", "660fd4c1 0f28c2");
    assert_eq!(i386().each(bswap), 1.0);
    assert_eq!(i386().each(paddq), 1.0);
    // Five `cmov`s need five cycles to decode, though the ports would need under four.
    let moves = "0f44c3 0f44cb 0f44d3 0f44fb 0f44f3";
    assert_eq!(i386().each(moves), 5.0);
    assert_eq!(i386().cause(moves), Cause::Decode);
}

#[test]
fn micro_fusion_passes_six_micro_ops_as_four() {
    // An add from memory, a store, and two more for the other ports.
    assert_eq!(i386().each("038600010000 898680000000 01c1 01c2"), 1.0);
    let narrow = Loop { machine: changed(core2(), &[("width.rename", "1")]), ..x86_64() };
    let far = long(0x10_0000);
    check(
        &narrow,
        &[
            ("cmp to an immediate", "833e01", 1.0),
            ("the same relative to rip", &format!("833d {far} 01"), 2.0),
            ("cmp to a register, relative to rip", &format!("391d {far}"), 1.0),
        ],
    );
}

#[test]
fn macro_fusion_needs_the_right_pair_in_the_right_place() {
    let machine = changed(core2(), &[("width.rename", "1")]);
    let narrow = Loop { machine, ..i386() };
    check(
        &narrow,
        &[
            ("test, js", "85db 7800", 1.0),
            ("cmp, jb", "39db 7200", 1.0),
            ("cmp, jl", "39db 7c00", 2.0),
            ("cmp of memory to an immediate, jb", "833e00 7200", 2.0),
            ("add, jb", "01d8 7200", 2.0),
        ],
    );
    // One branch in four then starts on a boundary.
    assert_eq!(Loop { offset: 2, ..narrow.clone() }.each(&times(4, "85db 7800")), 5.0);
    assert_eq!(Loop { bits: x86_64().bits, ..narrow }.each("85db 7800"), 2.0);
}

#[test]
fn the_stack_engine_adds_a_micro_op_only_when_esp_is_named() {
    let narrow = Loop { machine: changed(core2(), &[("width.rename", "1")]), ..i386() };
    check(
        &narrow,
        &[
            ("push, pop", "53 58", 2.0),
            ("push, mov from esp twice, pop", "53 89e1 89e2 58", 5.0),
            ("push, load from the stack, pop", "53 8b0c24 58", 4.0),
        ],
    );
}

#[test]
fn a_cycle_reads_two_retired_registers_and_an_index() {
    check(
        &i386(),
        &[
            ("ebx and esi", "89d8 89f0 89d8 8b0e", 1.0),
            ("ebx, esi and edi", "89d8 89f8 89d8 8b0e", 2.0),
            ("ebx, esi and edi as an index", "89d8 89f0 89d8 8b8c3e00010000", 1.0),
        ],
    );
}

#[test]
fn reading_more_than_was_written_stalls() {
    // `mov %bl,%al` or `%ah`, and `mov %eax,%ecx`.
    let (low, high, read) = ("88d8", "88dc", "89c1");
    for part in [low, high] {
        let cycles = i386().each(&format!("{part} {read}"));
        assert!((2.0..=3.0).contains(&cycles), "{cycles}");
    }
    assert_eq!(i386().cause(&format!("{low} {read}")), Cause::PartialWrite);
    assert_eq!(i386().each(&format!("31c0 {low} {read}")), 1.0, "zeroed first");
    assert_eq!(i386().each(&format!("{low} 0fb6c8 {NOP}")), 1.0, "movzbl %al,%ecx");
}

#[test]
fn reading_flags_that_were_left_alone_stalls() {
    let (inc, jz, jc) = ("ffc3", "7400", "7200");
    assert_eq!(i386().each(&format!("{inc} {jz}")), 1.0);
    assert_eq!(i386().each(&format!("{inc} {jc}")), 1.0 + 7.0);
    assert_eq!(i386().cause(&format!("{inc} {jc}")), Cause::PartialWrite);
    let after = |shift: &str| i386().after("b101").each(&format!("{shift} {jc}"));
    assert_eq!([after("d1e0"), after("d3e1"), after("c1c002")], [1.0, 8.0, 8.0]);
}

#[test]
fn some_idioms_break_a_dependency() {
    check(
        &i386(),
        &[
            ("imul, xor", "0fafc0 31c0", 1.0),
            ("imul, sub", "0fafc0 29c0", 1.0),
            ("imul, sbb", "0fafc0 19c0", 5.0),
            ("pmullw, pcmpeqw", "660fd5c0 660f75c0", 1.0),
            ("pmullw, pandn", "660fd5c0 660fdfc0", 4.0),
            ("pmullw, movss", "660fd5c0 f30f10c1", 4.0),
        ],
    );
}

#[test]
fn crossing_between_the_integer_and_float_units_costs_a_cycle() {
    check(
        &i386(),
        &[
            ("addps, orps", "0f58c0 0f56c0", 3.0 + 1.0 + 2.0),
            ("addps, store, load", "0f58c0 0f2906 0f2806", 3.0 + 5.0 + 1.0),
        ],
    );
}

#[test]
fn a_divide_takes_longer_for_a_longer_quotient() {
    check(
        &i386(),
        &[
            ("none", "31d2 31c0 f7f3", 12.0),
            ("32 bits", DIVIDE, 36.0),
            ("none, in a chain", "f7f3", 18.0),
            ("shared with divss", &format!("{DIVIDE} 0f28c1 f30f5ec1"), 36.0 + 17.0),
        ],
    );
    assert_eq!(i386().after("b8ffffffff").each("f7f3"), 42.0);
    assert_eq!(x86_64().each("31d2 48c7c0ffffffff 48f7f3"), 37.0, "64 bits");
    assert_eq!(i386().cause(DIVIDE), Cause::SlowOperation);
}

#[test]
fn a_denormal_needs_an_assist_for_arithmetic_only() {
    let place = i386().after("660f6ec3");
    check(&place, &[("addss", "f30f58c1", 3.0 + 150.0), ("orps", "0f56c0", 1.0)]);
}

#[test]
fn locks_and_fences_run_alone() {
    let rows = [("lock add", "f0011e", 20.0), ("xchg", "8706", 20.0), ("lfence", "0faee8", 8.0)];
    check(&i386(), &rows);
    check(&i386(), &[("mfence", "0faef0", 9.0), ("sfence", "0faef8", 9.0)]);
    assert_eq!(i386().cause("f0011e"), Cause::Serialization);
}

#[test]
fn the_x87_stack_is_renamed() {
    check(
        &i386().after("d9e8 d9e8 d9e8"),
        &[
            ("two chains of fadd by fxch", "d8c2 d9c9 d8c2 d9c9", 3.0),
            ("fld, faddp", "d9c1 dec1", 3.0),
            ("fld of the sum, faddp", "d9c0 dec1", 4.0),
        ],
    );
}

#[test]
fn a_store_forwards_only_to_some_loads() {
    let (forwarded, blocked) = (5.0, 15.0);
    check(
        &i386(),
        &[
            ("the same", "8906 8b06", forwarded),
            ("misaligned within 8 bytes", "894601 8b4601", forwarded),
            ("across 8 bytes", "894606 8b4606", blocked),
            ("its first byte", "8906 0fb606", forwarded),
            ("its second byte", "8906 0fb64601", blocked),
            ("wider", "8806 8b06", blocked),
            ("the upper half of 8 bytes", "0f7f06 0f6e4604", forwarded),
            ("a quarter of 16 bytes", "0f2906 660f6e460c", forwarded),
            ("astride two quarters", "0f2906 660f6e4602", blocked),
        ],
    );
    assert_eq!(i386().cause("8806 8b06"), Cause::LoadHitStore);
}

#[test]
fn a_load_stalls_on_a_store_a_page_away() {
    // The load, of zero, gives the next one its index.
    let chain = |distance| i386().each(&format!("891c06 8b8406 {}", long(distance)));
    assert_eq!([chain(4096 + 64), chain(4096)], [3.0, 3.0 + 5.0]);
}

#[test]
fn crossing_a_line_is_slow() {
    check(
        &i386(),
        &[
            ("load in a chain", "8b44063c", 3.0),
            ("split load in a chain", "8b44063e", 3.0 + 12.0),
            ("independent split loads", "8b463e", 12.0),
            ("split store", "89463e", 10.0),
        ],
    );
}

#[test]
fn taken_jumps_go_at_one_in_two_cycles() {
    assert_eq!(i386().each("eb0e 0000000000000000000000000000"), 2.0);
    assert_eq!(i386().rate(""), 1.0, "but at one in the loop buffer");
}

#[test]
fn a_mispredicted_branch_costs_fifteen_cycles() {
    // A return to where the call did not come from, against a jump there.
    let skip = |last: &str| format!("e801000000 90 58 83c00a 50 {last} 909090");
    let recording = i386().run(&skip("c3"), 1000);
    assert!(recording.totals[Event::BranchMispredicts] >= 1000);
    let lost = crate::harness::causes(&recording)[&Cause::Mispredict] as f64 / 1000.0;
    assert_eq!(lost.round() + 1.0, 15.0, "one cycle is the branch's own");
}

#[test]
fn each_buffer_limits_how_far_a_miss_is_overlapped() {
    // Each pass misses to memory in a new page, then does other work.
    let pass = |filler: &str, count| {
        i386().after("89f7").rate(&format!("81c740110000 8b07 {}", times(count, filler)))
    };
    for (buffer, filler, fits, overflows) in [
        ("reorder buffer", NOP, 80, 100),
        ("reservation station", "01c1", 24, 36),
        ("load buffer", "8b0e", 26, 36),
        ("store buffer", OTHER_STORE, 16, 24),
    ] {
        let (overlapped, alone) = (pass(filler, fits), pass(filler, overflows));
        assert!(overlapped < 160.0 && alone > 217.0, "{buffer}: {overlapped}, {alone}");
    }
}

#[test]
fn a_repeated_string_instruction_starts_once() {
    // Copies or fills from esi to 2 KiB later, or backwards.
    let cycles = |count, code: &str| {
        i386().after("89f2").rate(&format!("89d6 8dba00080000 b9 {} {code}", long(count)))
    };
    let slope = |code, few, many| (cycles(many, code) - cycles(few, code)) / (many - few) as f64;
    assert!((slope("f3a5", 128, 384) - 0.63).abs() < 0.06);
    assert!((slope("f3ab", 128, 384) - 0.55).abs() < 0.06);
    assert_eq!([slope("f3a5", 4, 12), slope("f3ab", 4, 12)], [3.0, 2.0]);
    assert_eq!(slope("fd f3ab fc", 20, 100), 2.0);
    assert!((7.0..10.0).contains(&cycles(0, "f3ab")));
}

#[test]
fn a_repeated_fill_does_not_read_the_lines_that_it_covers() {
    // Each of 4 iterations fills the next 1 KiB from esi, forwards or backwards.
    let lines_read = |code: &str| {
        let body = format!("81c600040000 b9 {} {code}", long(256));
        let read =
            |iterations| i386().run(&body, iterations).totals[porbeagle_sim::Event::BusReadBytes];
        (read(5) - read(1)) / 64
    };
    assert_eq!(lines_read("89f7 f3ab"), 0);
    assert!(lines_read("8dbefc030000 fd f3ab fc") >= 4 * 16);
}
