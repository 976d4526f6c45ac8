//! Cache studies, against what can be calculated for small guests.

use porbeagle_sim::CacheLevel::{L1d, L2};
use porbeagle_sim::{
    CacheLevel, CacheStudy, Data, Event, Fidelity, LineCounts, Machine, Options, Recording,
};

use crate::harness::*;

/// Every study is checked to change nothing else, and to sum to each instruction's misses.
fn study_with(machine: &Machine, mut options: Options, source: &str) -> CacheStudy {
    let (_, plain) = run_with(machine, &options, source);
    options.study_caches = true;
    let (_, mut recording) = run_with(machine, &options, source);
    let study = recording.cache_study.take().unwrap();
    assert!(recording == plain, "the study changed the result of:\n{source}");
    check_sums(&study, &recording);
    study
}

fn check_sums(study: &CacheStudy, recording: &Recording) {
    for level in CacheLevel::BOTH {
        for site in &recording.sites {
            let own = study
                .uses
                .iter()
                .filter(|it| (it.address, it.marked) == (site.address, site.marked));
            let misses: u64 = own.map(|it| it.counts[level as usize].misses()).sum();
            assert_eq!(misses, site.count(level.misses()), "{level:?} at {:#x}", site.address);
        }
        let by_set: u64 = study.sets[level as usize].misses.iter().sum();
        assert_eq!(by_set, recording.totals[level.misses()]);
    }
}

/// The same at both fidelities.
fn studies(machine: &Machine, source: &str) -> [CacheStudy; 2] {
    [Fidelity::Cache, Fidelity::Cycle].map(|it| study_with(machine, options(it), source))
}

fn counts(study: &CacheStudy, level: CacheLevel, is_wanted: impl Fn(Data) -> bool) -> LineCounts {
    study.uses.iter().filter(|it| is_wanted(it.data)).map(|it| it.counts[level as usize]).sum()
}

fn of_globals(study: &CacheStudy, level: CacheLevel) -> LineCounts {
    counts(study, level, |data| matches!(data, Data::Global(_)))
}

fn kinds(counts: LineCounts) -> [u64; 3] {
    [counts.cold, counts.capacity, counts.conflict]
}

/// Runs `body` with r3 at each of `count` places that are `stride` apart, `passes` times.
fn passes(passes: u64, count: u64, stride: u64, body: &str) -> String {
    format!(
        "li r8,{passes}
         2: mr r3,r9; lis r0,{count}@h; ori r0,r0,{count}@l; mtctr r0
         1: {body}; addi r3,r3,{stride}; bdnz 1b
         addic. r8,r8,-1; bne 2b\n"
    )
}

fn sweep(times: u64, count: u64, stride: u64) -> String {
    program(&passes(times, count, stride, "lwz r4,0(r3)"))
}

fn lru_g4() -> Machine {
    let lru = [("l1d.replacement", "lru"), ("l2.replacement", "lru"), ("l2.prefetch", "false")];
    changed(g4(), &lru)
}

#[test]
fn a_cyclic_sweep_of_twice_a_cache_misses_for_capacity() {
    for study in studies(&lru_g4(), &sweep(3, 2048, 32)) {
        assert_eq!(kinds(of_globals(&study, L1d)), [2048, 2 * 2048, 0]);
        assert_eq!(kinds(of_globals(&study, L2)), [2048, 0, 0]);
        assert_eq!(study.sets[0].misses, [3 * 2048 / 128; 128]);
        assert_eq!(study.objects[0].symbol.as_deref(), Some("data"));
        let curve = Vec::from_iter(study.curve());
        assert_eq!(curve[10..], [(32 << 10, 3 * 2048), (64 << 10, 2048)]);
    }
    // The second sector of a tag that has just come back is no conflict.
    for study in studies(&lru_g4(), &sweep(2, 32768, 32)) {
        assert_eq!(kinds(of_globals(&study, L2)), [32768, 32768, 0]);
    }
}

#[test]
fn a_stride_of_one_way_misses_for_conflict_in_one_set() {
    for (machine, stride) in [(lru_g4(), 4096), (g5(), 16384)] {
        for study in studies(&machine, &sweep(10, 16, stride)) {
            assert_eq!(kinds(of_globals(&study, L1d)), [16, 0, 9 * 16]);
            assert_eq!(study.sets[0].misses.iter().max(), Some(&160));
            let load = study.uses.iter().find(|it| matches!(it.data, Data::Global(_))).unwrap();
            assert_eq!(load.stride, Some(stride as i64));
        }
    }
}

#[test]
fn line_use_counts_each_byte_once() {
    let fields = "lwz r4,0(r3); lhz r4,2(r3); stb r4,9(r3); lwz r4,30(r3)";
    for study in studies(&lru_g4(), &program(&passes(2, 3000, 96, fields))) {
        let [l1, l2] = CacheLevel::BOTH.map(|level| of_globals(&study, level));
        assert_eq!((l1.lines, l1.used_bytes), (2 * 2 * 3000, 2 * 9 * 3000));
        assert_eq!((l2.lines, l2.used_bytes), (2 * 3000, 9 * 3000));
    }
}

#[test]
fn a_prefetched_line_is_no_miss_and_a_wasted_one_is_counted_apart() {
    // The first load puts the page in the TLB, without which a touch is dropped.
    let body = passes(1, 31, 128, "dcbt r3,r5; dcbt r3,r6; lwz r4,64(r3)");
    for study in studies(&lru_g4(), &program(&format!("lwz r4,0(r9); li r5,64; li r6,96; {body}")))
    {
        let l1 = of_globals(&study, L1d);
        assert_eq!((kinds(l1), l1.lines, l1.prefetched, l1.unused), ([1, 0, 0], 32, 31, 31));
    }
}

#[test]
fn a_flushed_line_is_cold_and_a_zeroed_one_is_not_fetched() {
    for study in studies(&lru_g4(), &program(&passes(5, 8, 32, "lwz r4,0(r3); dcbf 0,r3"))) {
        assert_eq!(kinds(of_globals(&study, L1d)), [40, 0, 0]);
    }
    for study in studies(&lru_g4(), &program(&passes(1, 64, 32, "dcbz 0,r3; stw r4,0(r3)"))) {
        assert_eq!(of_globals(&study, L1d), LineCounts::default());
    }
}

#[test]
fn stores_that_bring_no_line_to_a_g5_stay_cold() {
    for study in studies(&g5(), &program(&passes(3, 8, 128, "stw r4,0(r3)"))) {
        let [l1, l2] = CacheLevel::BOTH.map(|level| of_globals(&study, level));
        assert_eq!((kinds(l1), l1.lines), ([24, 0, 0], 0));
        assert_eq!((kinds(l2), l2.used_bytes), ([8, 0, 0], 32));
    }
}

#[test]
fn the_curve_foretells_runs_at_other_sizes() {
    // Random words of 64 KiB, then of 4 KiB, by a linear congruential generator.
    let random = |first_bit| {
        let body = format!(
            "mulli r5,r5,12869; addi r5,r5,1; rlwinm r6,r5,16,{first_bit},29; lwzx r4,r9,r6"
        );
        passes(1, 20_000, 0, &body)
    };
    let source = program(&(random(16) + &random(20)));
    let study = study_with(&g4(), options(Fidelity::Cache), &source);
    let sizes = Vec::from_iter(study.curve().filter(|(size, _)| *size >= 1024));
    assert_eq!(sizes.len(), 7);
    for (size, foretold) in sizes {
        let machine = changed(lru_g4(), &[("l1d.size", &size.to_string()), ("l1d.ways", "16")]);
        let misses = run(&machine, Fidelity::Cache, &source).totals[Event::L1dMisses];
        assert!(misses.abs_diff(foretold) * 30 < misses, "{size}: {misses}, not {foretold}");
    }
}

#[test]
fn every_machine_keeps_its_counts_with_streams_marks_and_a_window() {
    let body = "lwz r4,0(r3); lmw r28,60(r3); stw r4,4094(r3); lvxl v0,r3,r10; dcbt r3,r7";
    let work = passes(2, 3000, 72, body);
    let source = program(&format!(
        "li r7,512; lis r6,0x110; ori r6,r6,64; dst r9,r6,0; {work} {SET_MARK}; {work}"
    ));
    for name in ["7400", "7455", "7447a", "970"] {
        for fidelity in [Fidelity::Cache, Fidelity::Cycle] {
            let mut options = options(fidelity);
            (options.skip, options.warm_up) = (9000, 5000);
            let study = study_with(&Machine::built_in(name).unwrap(), options, &source);
            assert!(study.uses.iter().any(|it| it.marked));
        }
    }
}

#[test]
fn the_warm_up_decides_what_is_cold() {
    let pass = 4 + 3 * 2048 + 2;
    for (warm_up, expected) in [(0, [2048, 0, 0]), (pass, [0, 2048, 0])] {
        let mut options = options(Fidelity::Cycle);
        (options.skip, options.warm_up) = (4 + pass, warm_up);
        let study = study_with(&lru_g4(), options, &sweep(2, 2048, 32));
        assert_eq!(kinds(of_globals(&study, L1d)), expected);
    }
}

#[test]
fn a_block_belongs_to_the_site_that_allocated_it_until_it_is_freed() {
    let read = |lines| passes(1, lines, 32, "lwz r4,0(r3); dcbf 0,r3");
    let source = program(&format!(
        "li r3,3200; bl _Znwj; {} mr r3,r9; bl free; {}
         li r3,640; bl malloc; {} lwz r4,-512(r1); b 3f
         _Znwj: mflr r31; bl malloc; mtlr r31; blr
         malloc: mr r3,r9; blr
         free: blr
         3:",
        read(100),
        read(7),
        read(25),
    ));
    let mut options = options(Fidelity::Cache);
    options.skip = 10;
    let study = study_with(&lru_g4(), options, &source);
    let seen = study.objects.iter().map(|object| {
        let misses = counts(&study, L1d, |data| data == object.data).misses();
        (object.symbol.as_deref().unwrap(), object.largest, misses)
    });
    let expected = [("data", 1 << 24, 7 + 5), ("_start", 3200, 100), ("_start", 640, 20)];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(counts(&study, L1d, |data| data == Data::Stack).misses(), 1);
}
