//! What comparing with QEMU cannot show about AltiVec, and cases that must hold without it.

mod support;

use porbeagle_isa::bus::Operands;
use porbeagle_isa::ppc::{Model, vscr};
use support::{Event, MEMORY, Machine};

const JAVA: u32 = 0;
const DENORMAL: u32 = 0x0040_0000;
const ONE: u32 = 0x3f80_0000;

/// Runs an instruction whose sources, in written order, repeat one word each. Returns a word of
/// the result, and the machine.
fn on_words(mnemonic: &str, vscr: u32, sources: &[u32]) -> (u32, Machine) {
    let mut machine = Machine::new(Model::G4);
    machine.cpu.vscr = vscr;
    for (register, &word) in machine.cpu.vr[1..].iter_mut().zip(sources) {
        *register = u128::from(word) * 0x1_0000_0001_0000_0001_0000_0001;
    }
    machine.run(mnemonic, &[0, 1, 2, 3][..=sources.len()]).unwrap();
    (machine.cpu.vr[0] as u32, machine)
}

#[test]
fn non_java_mode_flushes_inputs_too() {
    let sources = [DENORMAL, 0x4b00_0000, 0];
    assert_eq!(on_words("vmaddfp", JAVA, &sources).0, 0x0b80_0000);
    assert_eq!(on_words("vmaddfp", vscr::NJ, &sources).0, 0);
}

#[test]
fn non_java_mode_judges_underflow_before_rounding() {
    // 2^-126 × (1 - 2^-24), and 2^-126 - 2^-252: both round up to the least normal.
    for sources in [[0x0080_0000, 0x3f7f_ffff, 0], [0x0080_0000, 0x8080_0000, 0x0080_0000]] {
        assert_eq!(on_words("vmaddfp", JAVA, &sources).0, 0x0080_0000);
        assert_eq!(on_words("vmaddfp", vscr::NJ, &sources).0, 0);
    }
    assert_eq!(on_words("vmaddfp", vscr::NJ, &[0x0080_0000; 3]).0, 0x0080_0000);
}

#[test]
fn multiply_add_rounds_once() {
    // (1 + 2^-23)² - (1 + 2^-22) = 2^-46
    assert_eq!(on_words("vmaddfp", JAVA, &[ONE + 1, ONE + 1, 0xbf80_0002]).0, 0x2880_0000);
}

#[test]
fn nans_are_taken_in_the_order_a_b_c_and_keep_their_sign() {
    let [a, b, c] = [0x7f80_000a, 0xffc0_000b, 0x7f80_000c];
    for mnemonic in ["vmaddfp", "vnmsubfp"] {
        assert_eq!(on_words(mnemonic, JAVA, &[a, c, b]).0, 0x7fc0_000a);
        assert_eq!(on_words(mnemonic, JAVA, &[ONE, c, b]).0, b);
        assert_eq!(on_words(mnemonic, JAVA, &[0x7f80_0000, 0, ONE]).0, 0x7fc0_0000);
    }
}

#[test]
fn saturation_is_sticky() {
    let (sum, machine) = on_words("vaddsbs", vscr::NJ, &[0x7f80_01ff, 0x01ff_01ff]);
    assert_eq!((sum, machine.cpu.vscr), (0x7f80_02fe, vscr::NJ | vscr::SAT));
    assert_eq!(on_words("vaddsbs", vscr::SAT, &[1, 1]).1.cpu.vscr, vscr::SAT);
    assert_eq!(on_words("vaddsbs", 0, &[1, 1]).1.cpu.vscr, 0);
}

#[test]
fn denormals_are_reported_where_java_mode_needs_help() {
    let events = |mnemonic, vscr, sources: &[u32]| on_words(mnemonic, vscr, sources).1.bus.events;
    let report = |inputs, result| [Event::Operands(Operands::Denormal { inputs, result })];
    assert_eq!(events("vaddfp", JAVA, &[DENORMAL, DENORMAL]), report(2, false));
    assert_eq!(events("vsubfp", JAVA, &[0x0080_0001, 0x0080_0000]), report(0, true));
    assert_eq!(events("vctsxs", JAVA, &[DENORMAL]), report(1, false));
    assert_eq!(events("vexptefp", JAVA, &[(-130f32).to_bits()]), report(0, true));
    assert_eq!(events("vaddfp", JAVA, &[ONE, 0]), []);
    assert_eq!(events("vaddfp", vscr::NJ, &[DENORMAL, DENORMAL]), []);
    assert_eq!(events("vmaxfp", JAVA, &[DENORMAL, DENORMAL]), []);
}

fn estimate(mnemonic: &str, x: f32) -> f64 {
    f32::from_bits(on_words(mnemonic, JAVA, &[x.to_bits()]).0).into()
}

#[test]
fn estimates_are_within_the_architected_error() {
    for x in (1..2000u16).map(|step| f32::from(step) / 17.0) {
        let exact = f64::from(x);
        assert!((estimate("vrefp", x) * exact - 1.0).abs() <= 1.0 / 4096.0);
        assert!((estimate("vrsqrtefp", x) * exact.sqrt() - 1.0).abs() <= 1.0 / 4096.0);
        assert!((estimate("vlogefp", x) - exact.log2()).abs() <= 1.0 / 32.0);
        assert!((estimate("vexptefp", x) / exact.exp2() - 1.0).abs() <= 1.0 / 16.0);
        assert!((estimate("vexptefp", -x) * exact.exp2() - 1.0).abs() <= 1.0 / 16.0);
    }
}

#[test]
fn powers_of_two_and_their_logarithms_are_exact() {
    for power in -149..=127i16 {
        let value = f64::from_bits(((1023 + power) as u64) << 52);
        assert_eq!(estimate("vexptefp", power.into()), value);
        assert_eq!(estimate("vlogefp", value as f32), f64::from(power));
    }
    assert_eq!(estimate("vexptefp", f32::NEG_INFINITY), 0.0);
    assert_eq!(estimate("vexptefp", 128.0), f64::INFINITY);
}

#[test]
fn loads_and_stores_make_one_aligned_access() {
    let read = Event::Read { address: MEMORY + 16, size: 16 };
    let write = |offset, size| Event::Write { address: MEMORY + offset, size };
    for (mnemonic, events) in [
        ("lvx", &[read][..]),
        ("lvxl", &[read, Event::Transient]),
        ("lvehx", &[read]),
        ("lvsl", &[]),
        ("stvx", &[write(16, 16)]),
        ("stvxl", &[write(16, 16), Event::Transient]),
        ("stvebx", &[write(23, 1)]),
        ("stvehx", &[write(22, 2)]),
        ("stvewx", &[write(20, 4)]),
    ] {
        let mut machine = Machine::new(Model::G4);
        machine.cpu.gpr[4] = MEMORY + 23;
        machine.run(mnemonic, &[1, 0, 4]).unwrap();
        assert_eq!(machine.bus.events, events, "{mnemonic}");
    }
}

#[test]
fn the_misaligned_load_idiom_reads_sixteen_bytes_from_anywhere() {
    for offset in 0..16 {
        let mut machine = Machine::new(Model::G4);
        machine.bus.memory = std::array::from_fn(|index| (3 * index) as u8);
        (machine.cpu.gpr[3], machine.cpu.gpr[4]) = (MEMORY + offset as u64, 15);
        machine.run("lvx", &[1, 0, 3]).unwrap();
        machine.run("lvx", &[2, 4, 3]).unwrap();
        machine.run("lvsl", &[3, 0, 3]).unwrap();
        machine.run("vperm", &[1, 1, 2, 3]).unwrap();
        assert_eq!(machine.cpu.vr[1].to_be_bytes(), machine.bus.memory[offset..][..16]);
    }
}
