//! Guests that program the performance monitor. Register and event numbers are the manuals'.

mod support;

use porbeagle_sim::{Event, Fidelity, Machine};
use support::{Run, assemble, assert_says, try_run_on};

const FC: u64 = 0x8000_0000;
const FCS: u64 = 0x4000_0000;
const FCP: u64 = 0x2000_0000;
const FCM1: u64 = 0x1000_0000;
const FCM0: u64 = 0x0800_0000;
const PMXE: u64 = 0x0400_0000;
const FCECE: u64 = 0x0200_0000;
const TBEE: u64 = 0x0040_0000;
const PMC1CE: u64 = 0x8000;
const PMCJCE: u64 = 0x4000;
const TRIGGER: u64 = 0x2000;
const PMAO: u64 = 0x80;

/// A family's supervisor SPR numbers. The user aliases are 16 lower.
struct Family {
    cpu: &'static str,
    mmcr0: u32,
    mmcr1: u32,
    siar: u32,
    pmcs: &'static [u32],
    /// How far up each counter's select is: the first two in MMCR0, the rest in MMCR1.
    shifts: &'static [u32],
    off: u64,
    cycles: u64,
    instructions: u64,
}

const G7450: Family = Family {
    cpu: "7447a",
    mmcr0: 952,
    mmcr1: 956,
    siar: 955,
    pmcs: &[953, 954, 957, 958, 945, 946],
    shifts: &[6, 0, 27, 22, 17, 11],
    off: 0,
    cycles: 1,
    instructions: 2,
};
const G7400: Family = Family { cpu: "7400", pmcs: &[953, 954, 957, 958], ..G7450 };
const G970: Family = Family {
    cpu: "970",
    mmcr0: 795,
    mmcr1: 798,
    siar: 796,
    pmcs: &[787, 788, 789, 790, 791, 792, 793, 794],
    shifts: &[8, 1, 27, 22, 17, 12, 7, 2],
    off: 8,
    cycles: 15,
    instructions: 9,
};
const FAMILIES: [Family; 3] = [G7400, G7450, G970];

const MARK: &str = "mfmsr r30; ori r29, r30, 4; mtmsr r29";
const UNMARK: &str = "mtmsr r30";

/// Loads from 300 lines and pages, stores to 300 others, and branches erratically.
const WORK: &str = "
    .lcomm buffer, 0x140000
    load r9, buffer; li r10, 300; mtctr r10; li r11, 1
1:  lwz r12, 0(r9); stw r10, 0x800(r9); addi r9, r9, 0x1080
    mulli r11, r11, 1237; addi r11, r11, 77; andi. r12, r11, 0x400; beq 2f; nop
2:  bdnz 1b";

impl Family {
    /// Code that sets the selects of the first counters, turns the others off, and sets `control`
    /// in MMCR0 and `multiplexers` in the upper half of MMCR1.
    fn program_with(&self, control: u64, multiplexers: u64, selects: &[u64]) -> String {
        let field = |n: usize| selects.get(n).unwrap_or(&self.off) << self.shifts[n];
        let (mmcr0, mmcr1) =
            (control | field(0) | field(1), (2..self.pmcs.len()).map(field).sum::<u64>());
        let upper = match multiplexers >> 32 {
            0 => String::new(),
            upper => format!("load r4, {upper}; rldimi r3, r4, 32, 0"),
        };
        format!(
            "load r3, {FC}; mtspr {0}, r3; load r3, {mmcr1}; clrlwi r3, r3, 0; {upper}
             mtspr {1}, r3; load r3, {mmcr0}; mtspr {0}, r3\n",
            self.mmcr0, self.mmcr1
        )
    }

    fn program(&self, control: u64, selects: &[u64]) -> String {
        self.program_with(control, 0, selects)
    }

    fn preset(&self, pmc: usize, value: u32) -> String {
        format!("load r3, {value}; mtspr {}, r3\n", self.pmcs[pmc - 1])
    }

    fn run_at(&self, fidelity: Fidelity, supervisor: bool, source: &str) -> Run {
        let machine = Machine::built_in(self.cpu).unwrap();
        try_run_on(&machine, &assemble(source), |options| {
            (options.fidelity, options.supervisor) = (fidelity, supervisor);
        })
        .unwrap()
    }

    fn run(&self, source: &str) -> Run {
        self.run_at(Fidelity::Cycle, true, source)
    }

    /// Runs `source`, then reads the user alias of each of `registers`.
    fn read_after(&self, source: &str, registers: &[u32]) -> (Vec<u64>, Run) {
        let numbered = || registers.iter().zip(14..);
        let reads = numbered().map(|(spr, gpr)| format!("mfspr r{gpr}, {}\n", spr - 16));
        let prints = numbered().map(|(_, gpr)| format!("mr r3, r{gpr}; result\n"));
        let run = self.run(&format!("{source}\n{}", reads.chain(prints).collect::<String>()));
        (run.words().into_iter().map(|word| u64::from(word as u32)).collect(), run)
    }

    /// Counts `body` under the mark. The `mtmsr` that clears the mark is counted too.
    fn measure(&self, multiplexers: u64, selects: &[u64], body: &str) -> (Vec<u64>, Run) {
        let setup = self.program_with(FCM0, multiplexers, selects);
        self.read_after(&format!("{setup}{MARK}\n{body}\n{UNMARK}"), &self.pmcs[..selects.len()])
    }
}

fn marked(run: &Run, event: Event) -> u64 {
    let count = run.recording.paths.iter().map(|path| path.counts[1][event]).sum();
    assert!(count > 0, "the test has no {event:?} to compare");
    count
}

#[test]
fn marked_cycles_equal_the_profiles_across_a_system_call() {
    for family in FAMILIES {
        let selects = vec![family.cycles; family.pmcs.len()];
        let (counts, run) =
            family.measure(0, &selects, &format!("{WORK}; sys 20; divw r3, r3, r3"));
        assert_eq!(counts, vec![marked(&run, Event::Cycles); selects.len()], "{}", family.cpu);
    }
}

#[test]
fn counting_does_not_change_the_timing() {
    for family in FAMILIES {
        let cycles = |select| family.measure(0, &[select], WORK).1.recording.totals;
        assert_eq!(cycles(family.cycles), cycles(family.off), "{}", family.cpu);
    }
}

#[test]
fn misses_and_mispredicts_equal_the_profiles_on_a_7450() {
    let (counts, run) = G7450.measure(0, &[21, 23, 18, 28, 19, 42], WORK);
    let expected = [
        marked(&run, Event::L1iMisses),
        marked(&run, Event::L1dMisses),
        marked(&run, Event::TlbMisses),
        marked(&run, Event::BranchMispredicts),
        marked(&run, Event::L2Misses),
        marked(&run, Event::BusReadBytes) / 8,
    ];
    assert_eq!((&counts[..], counts[1]), (&expected[..], 600));
}

#[test]
fn misses_and_mispredicts_equal_the_profiles_on_a_7400() {
    let (counts, run) = G7400.measure(0, &[32, 17, 6, 5], WORK);
    let events = [Event::L1iMisses, Event::L1dMisses, Event::TlbMisses, Event::BranchMispredicts];
    assert_eq!(counts, events.map(|event| marked(&run, event)));
}

#[test]
fn the_970s_multiplexers_bring_events_to_the_counters() {
    // LSU0 on lane 0, LSU1 on lane 1, and the ISU through TTM1 on lane 2.
    let multiplexers = 2 << 50 | 3 << 48 | 1 << 46 | 2 << 59;
    // DTLB_MISS, GRP_BR_MPRED, LD_MISS_L1, ST_MISS_L1, INST_CMPL, off, ST_REF_L1, LD_REF_L1.
    let (counts, run) = G970.measure(multiplexers, &[0x14, 0x1f, 0, 0x13, 9, 8, 0, 0], WORK);
    let [tlb, mispredicts, instructions] =
        [Event::TlbMisses, Event::BranchMispredicts, Event::Instructions].map(|e| marked(&run, e));
    assert_eq!(counts, [tlb, mispredicts, 300, 300, instructions, 0, 300, 300]);
    assert_eq!(marked(&run, Event::L1dMisses), 600);

    // With MMCR1's upper half clear, the same selects lead to the FPU.
    let body =
        "fdiv f1,f2,f3; fmadd f1,f2,f3,f4; fnmsubs f1,f2,f3,f4; fmul f1,f2,f3; fsel f1,f1,f1,f1";
    assert_eq!(G970.measure(0, &[0, 0, 8, 0], body).0, [1, 2, 0, 5]);
}

#[test]
fn a_g4_leaves_folded_branches_out_of_instructions_completed() {
    let body = "nop; b 1f; nop; 1: nop; b 2f; nop; 2: nop";
    assert_eq!(G7450.measure(0, &[2, 4, 25, 29], body).0, [4, 4, 2, 2]);
    assert_eq!(G7400.measure(0, &[2, 4, 5], body).0, [4, 4, 2]);
    assert_eq!(G970.measure(0, &[9], body).0, [6]);
}

#[test]
fn instruction_classes_are_counted() {
    let body = "
        subi r9, r1, 256; lwz r3, 0(r9); lwz r3, 6(r9); lfd f1, 0(r9); lvx v1, 0, r9; stw r3, 0(r9)
        lwarx r3, 0, r9; stwcx. r3, 0, r9; stwcx. r3, 0, r9; sync; fadd f1, f1, f1; fmr f2, f1
        vperm v1,v1,v1,v1; vsl v1,v1,v1; vaddubm v1,v1,v1; vmaxfp v1,v1,v1; mtvscr v0; mfvscr v0";
    for (family, selects, expected) in [
        (G7450, [20, 26, 14, 25], [3, 5, 2, 1]),
        (G7450, [8, 9, 15, 10], [2, 3, 2, 1]),
        (G7450, [87, 12, 0, 21], [1, 1, 0, 1]),
        (G7400, [7, 7, 12, 10], [1, 5, 2, 1]),
        (G7400, [48, 11, 11, 7], [1, 5, 2, 0]),
    ] {
        assert_eq!(family.measure(0, &selects, body).0, expected, "{} {selects:?}", family.cpu);
    }
}

#[test]
fn prefetches_and_bus_traffic_are_counted() {
    let touches =
        ".lcomm lines, 4096; load r9, lines; li r10, 128; dcbt 0,r9; dcbt 0,r9; dcbt r10,r9";
    assert_eq!(G7450.measure(0, &[54, 38], touches).0, [1, 2]);
    assert_eq!(G7400.measure(0, &[0, 0, 16, 15], touches).0, [0, 0, 1, 2]);

    // Five blocks of one line each, then time for them to be fetched, and one line written back.
    let stream = "
        .lcomm lines, 4096; load r9, lines+255; clrrwi r9, r9, 5; load r10, 0x02050040; dst r9, r10, 0
        li r3, 5000; mtctr r3; 1: bdnz 1b; stw r3, 0(r9); dcbf 0, r9; sync";
    let (counts, run) = G7450.measure(0, &[57, 46, 0, 0, 0, 44], stream);
    assert_eq!(counts, [1, 5, 0, 0, 0, marked(&run, Event::BusReadBytes) / 32]);
    for (event, expected) in [(45, 1), (43, 4)] {
        assert_eq!(G7450.measure(0, &[0, 0, 0, 0, 0, event], stream).0[5], expected);
    }
}

#[test]
fn freezing_follows_the_mark_and_the_privilege() {
    for family in FAMILIES {
        // Three instructions unmarked, three marked, two unmarked, and four in user state.
        let body = format!(
            "{MARK}; nop; nop; {UNMARK}; ori r30,r30,0x4000; mtmsr r30; .rept 4; nop; .endr"
        );
        for (control, expected) in
            [(0, 12), (FC, 0), (FCM0, 3), (FCM1, 9), (FCS, 4), (FCP, 8), (FCM1 | FCP, 5)]
        {
            let source = family.program(control, &[family.instructions]) + &body;
            let (counts, _) = family.read_after(&source, &family.pmcs[..1]);
            assert_eq!(counts, [expected], "{} {control:#x}", family.cpu);
        }
    }
}

#[test]
fn system_time_is_supervisor_time() {
    for family in FAMILIES {
        let cycles = |body: &str| {
            let setup = family.program(FCP, &[family.cycles]);
            let source = format!("{setup}mfmsr r3; ori r3, r3, 0x4000; mtmsr r3; {body}");
            family.read_after(&source, &family.pmcs[..1])
        };
        let ((without, _), (with, run)) = (cycles("nop"), cycles("sys 20"));
        assert_eq!(with[0] - without[0], run.system_cycles("syscall getpid"), "{}", family.cpu);
    }
}

#[test]
fn a_write_replaces_a_running_count_and_counters_wrap() {
    for family in FAMILIES {
        let source = family.program(0, &[family.instructions])
            + "nop; nop;"
            + &family.preset(1, 0xffff_fffe)
            + ".rept 5; nop; .endr";
        assert_eq!(family.read_after(&source, &family.pmcs[..1]).0, [3], "{}", family.cpu);
    }
}

#[test]
fn overflow_freezes_at_the_very_instruction_and_samples_it() {
    for family in FAMILIES {
        for (pmc, enable) in [(1, PMC1CE), (2, PMCJCE)] {
            let source = family.preset(pmc, 0x8000_0000 - 7)
                + &family.program(PMXE | FCECE | enable, &[family.instructions; 3])
                + ".rept 6; nop; .endr; seventh: .rept 9; nop; .endr; load r3, seventh; result";
            let registers = [family.pmcs[pmc - 1], family.pmcs[2], family.siar, family.mmcr0];
            let (values, run) = family.read_after(&source, &registers);
            let seventh = values[0];
            assert_eq!(values[1..4], [0x8000_0000, 7, seventh], "{}", family.cpu);
            let alert = if family.cpu == "970" { PMAO } else { 0 };
            let flags = FC | PMXE | FCECE | alert;
            assert_eq!(values[4] & flags, FC | FCECE | alert);
            let [note] = &run.recording.notes[..] else { panic!("{:?}", run.recording.notes) };
            assert_says(&note.message, &["performance monitor interrupt"]);
            assert_eq!(note.address, Some(seventh));
        }
    }
}

#[test]
fn the_interrupt_waits_for_external_interrupts_to_be_enabled() {
    for family in FAMILIES {
        let masked = "mfmsr r30; rlwinm r29, r30, 0, 17, 15; mtmsr r29\n".to_owned()
            + &family.preset(1, 0x7fff_ffff)
            + &family.program(PMXE | PMC1CE, &[family.instructions])
            + "first: nop; nop; load r3, first; result; load r3, enable; result\n";
        assert_eq!(family.run(&format!("{masked}enable: nop")).recording.notes, []);
        let (values, run) =
            family.read_after(&format!("{masked}enable: mtmsr r30"), &[family.siar]);
        assert_eq!((values[2], run.recording.notes[0].address), (values[0], Some(values[1])));
    }
}

#[test]
fn trigger_holds_the_other_counters_until_the_first_is_negative() {
    for family in FAMILIES {
        let source = family.preset(1, 0x8000_0000 - 4)
            + &family.program(TRIGGER, &[family.instructions; 2])
            + ".rept 10; nop; .endr";
        let (values, _) = family.read_after(&source, &[family.pmcs[1], family.mmcr0]);
        assert_eq!((values[0], values[1] & TRIGGER), (6, 0), "{}", family.cpu);
    }
}

#[test]
fn the_time_base_is_counted_and_can_freeze() {
    let spin = "load r3, 30000; mtctr r3; 1: bdnz 1b";
    let source = format!("mftb r20; {} {spin}; mftb r21; sub r3, r21, r20", G7450.program(0, &[3]));
    let (values, _) =
        G7450.read_after(&format!("{source}; mfspr r22, 937; result; mr r3, r22; result"), &[]);
    // The lowest bit rises at every other tick. Two cold fetches lie outside the count.
    assert!(values[0] > 500 && (values[0] / 2).abs_diff(values[1]) < 8, "{values:?}");

    // Bit 23 of TBL first rises at tick 256, and a tick is 40 cycles.
    let source = G7450.program(TBEE | FCECE | 1 << 23, &[1]) + spin;
    let (values, _) = G7450.read_after(&source, &[953, 952]);
    assert!((256 * 40 - 1000..=256 * 40).contains(&values[0]) && values[1] & FC != 0, "{values:?}");
}

#[test]
fn plain_registers_keep_their_values() {
    for (family, registers) in [(G7400, [944, 951, 955]), (G970, [786, 797, 796])] {
        let writes: String =
            registers.iter().map(|n| format!("li r3, {n}; mtspr {n}, r3\n")).collect();
        assert_eq!(family.read_after(&writes, &registers).0, registers.map(u64::from));
    }
}

#[test]
fn registers_are_guarded() {
    for family in FAMILIES {
        let user = |source: String| family.run_at(Fidelity::Count, false, &source);
        for source in
            [format!("mfspr r3, {}", family.pmcs[0]), format!("mtspr {}, r3", family.mmcr0)]
        {
            assert_says(&user(source).death(), &["SIGILL", "--supervisor"]);
        }
        assert_eq!(user(format!("li r3, 9; mfspr r3, {}; blr", family.pmcs[0] - 16)).status(), 0);
        let alias = format!("mtspr {}, r3", family.mmcr0 - 16);
        assert_says(&family.run(&alias).death(), &["SIGILL", "illegal"]);
    }
    for (family, absent) in [(G7400, 945), (G7450, 935), (G7450, 795), (G970, 952)] {
        assert_says(&family.run(&format!("mfspr r3, {absent}")).death(), &["SIGILL", "illegal"]);
    }
}

#[test]
fn an_event_that_is_not_counted_is_refused_by_name() {
    use Fidelity::{Cache, Count, Cycle};
    for (family, fidelity, selects, says) in [
        (G7450, Cycle, &[0, 58][..], ["PMC2", "58 (BTIC misses)", "not modelled"]),
        (G7450, Cycle, &[127], ["PMC1", "event 127,", "performance-monitor.md"]),
        (G7450, Cycle, &[0, 0, 0, 0, 20], ["PMC5", "L3 misses", "--cpu 7455"]),
        (G7450, Cache, &[2], ["PMC1", "instructions completed", "--fidelity cycle"]),
        (G7450, Count, &[21], ["PMC1", "L1I misses", "--fidelity cache"]),
        (G7400, Cycle, &[0, 22], ["PMC2", "store merges", "not modelled"]),
        (G970, Cycle, &[8, 4], ["PMC2", "PM_GRP_DISP", "or 8 to stop"]),
        (G970, Count, &[15], ["PMC1", "PM_CYC", "--fidelity cycle"]),
    ] {
        let frozen = family.program(FCM0, selects) + "nop\n";
        assert_eq!(family.run_at(fidelity, true, &frozen).status(), 0);
        let death = family.run_at(fidelity, true, &(frozen + MARK)).death();
        assert_says(&death, &["unsupported"]);
        assert_says(&death, &says);
    }
}

#[test]
fn a_970_counter_that_was_never_programmed_is_refused_only_if_read() {
    let source = "li r3, 0x0900; mtspr 795, r3; nop; nop";
    assert_eq!(G970.read_after(source, &[787]).0, [2]);
    assert_says(&G970.run(&format!("{source}; mfspr r3, 773")).death(), &["PMC3", "not modelled"]);
}

#[test]
fn mmcra_freezes_half_of_a_970s_counters() {
    for (mmcra, expected) in [(0x4000, [0, 2]), (0x2000, [2, 0])] {
        let source =
            format!("lis r3, {mmcra}; mtspr 786, r3; {} nop; nop", G970.program(0, &[9; 8]));
        let read = |pmc| G970.read_after(&source, &[pmc]).0[0];
        assert_eq!([read(790), read(791)], expected);
    }
}

#[test]
fn the_manuals_example_counts_a_miss_for_each_line() {
    let manual = include_str!("../../docs/performance-monitor.md");
    let example = manual.split("```").nth(1).unwrap().trim_start_matches("asm");
    assert_eq!(G7450.run(example).status(), 100);
}
