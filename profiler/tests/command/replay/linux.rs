//! Linux's services, with `module.c`.

use super::{TESTDATA, assert_ends};
use crate::support::{Guest, Outcome, assert_says, replace_import};

const ABIS: [&str; 4] = ["ppc32", "elfv1", "i386", "x86_64"];

const CARD: &str = "
    linux = { hz = 1000, parameters.budget = 16 }
    buffer = [{ name = 'frame', size = 64, fill = 'counting' }, { name = 'copy', size = 64 }]
    pci = [{ name = 'nic', id = [1, 2], bars = ['port'] }]
    [[device]]
    name = 'port'
    size = 64
    reads = { 4 = 64 }
    [[device.on_write]]
    register = 0
    after = '50us'
    copy = { from = 'frame', to = 'value', size = 64 }
    raise = true";

fn replay(abi: &str, script: &str) -> Outcome {
    replay_module(&module(abi), script)
}

fn module(abi: &str) -> Vec<u8> {
    std::fs::read(format!("{TESTDATA}/replay/module-{abi}.o")).unwrap()
}

fn replay_module(module: &[u8], script: &str) -> Outcome {
    let folder = Guest::new("");
    folder.put("m.ko", module.into());
    std::fs::write(folder.path("s.toml"), format!("driver = 'm.ko'\n{script}\n")).unwrap();
    folder.porbeagle("replay -q s.toml")
}

#[test]
fn a_frame_comes_by_dma_an_interrupt_and_a_poll() {
    let steps = "step = [
        { call = 'init_module', expect = 0 },
        { call = 'pci.probe', args = ['nic'], expect = 0 },
        { call = 'net.open', args = ['eth0'], expect = 0, wait = '100us' },
        { call = 'net.received', expect = 1 },
        { call = 'net.last_frame', args = ['copy', 64], expect = 64, expect_memory = { 'copy+62:u8' = [62, 63] } },
    ]";
    for abi in ABIS {
        let outcome = replay(abi, &format!("{steps}{CARD}"));
        assert_eq!(outcome.status, 0, "{abi}: {}", outcome.stderr);
        assert_says(
            &String::from_utf8_lossy(&outcome.stdout),
            "eth0: 00:01:02:03:04:05, type 3, budget 16",
        );
    }
}

#[test]
fn a_timer_queues_work_that_ends_a_wait_while_jiffies_advance() {
    let script = "step = [
        { call = 'relay', args = [3, 10], expect = 3 },
        { call = 'relay', args = [10, 4], expect = 4 },
    ]";
    ABIS.iter().for_each(|abi| assert_ends(replay(abi, script), 0, &[]));
}

#[test]
fn a_lock_that_is_taken_twice_ends_the_run() {
    let script = "step = [{ call = 'nest', args = [0], repeat = 2 }, { name = 'twice', call = 'nest', args = [1] }]";
    for abi in ABIS {
        assert_ends(replay(abi, script), 1, &["twice", "the lock `lock`, which is already held"]);
    }
}

#[test]
fn a_long_division_is_formatted_and_cut_short() {
    let script = "buffer = [{ name = 'text', size = 16, fill = 33 }]
        [[step]]
        call = 'format'
        args = ['text', { u64 = -60000000000 }, { u64 = 7 }]
        expect = 19
        expect_memory = { 'text:text' = '-1 -857', 'text+7:u8' = [0, 33] }";
    ABIS.iter().for_each(|abi| assert_ends(replay(abi, script), 0, &[]));
}

#[test]
fn what_is_unknown_is_named() {
    let null = "step = [{ call = 'kernel:complete', args = [0] }]";
    assert_ends(replay("ppc32", null), 139, &["null pointer"]);
    assert_ends(replay("ppc32", "linux.parameters.budgit = 1"), 2, &["did you mean `budget`?"]);
    let no_device = "pci = [{ name = 'nic', id = [1, 2], bars = ['port'] }]";
    assert_ends(replay("ppc32", no_device), 2, &["there is no device `port`"]);
}

#[test]
fn bitmaps_are_filled_and_searched_across_their_words() {
    // Bits 30 to 69, less 33 to 65.
    for (abi, words) in [("ppc32", "[0xc0000000, 1, 0x3c, 0]"), ("x86_64", "[0x1c0000000, 0x3c]")] {
        let mut module = module(abi);
        replace_import(&mut module, "wait_for_completion_timeout", "__bitmap_set");
        replace_import(&mut module, "_raw_spin_unlock_irqrestore", "__bitmap_clear");
        replace_import(&mut module, "_raw_spin_lock_irqsave", "_find_next_bit");
        let script = format!(
            "buffer = [{{ name = 'map', size = 16, guard = true }}]
             step = [
               {{ call = '__bitmap_set', args = ['map', 30, 40] }},
               {{ call = '__bitmap_set', args = ['map', 200, 0] }},
               {{ call = '__bitmap_clear', args = ['map', 33, 33], expect_memory.map = {words} }},
               {{ call = '_find_next_bit', args = ['map', 128, 0], expect = 30 }},
               {{ call = '_find_next_bit', args = ['map', 128, 33], expect = 66 }},
               {{ call = '_find_next_bit', args = ['map', 65, 33], expect = 65 }},
               {{ call = '_find_next_bit', args = ['map', 128, 70], expect = 128 }},
             ]"
        );
        assert_ends(replay_module(&module, &script), 0, &[]);
    }
}

#[test]
fn the_cookie_of_a_wild_port_wraps_as_it_does_in_c() {
    let mut module = module("x86_64");
    replace_import(&mut module, "_raw_spin_lock_irqsave", "ioport_map");
    let script = "step = [{ call = 'ioport_map', args = [-1], expect = 0xffff }]";
    assert_ends(replay_module(&module, script), 0, &[]);
}
