//! Replay scripts, their drivers and recordings, and the names of sign posts.

use std::sync::Arc;

use porbeagle_sim::Replay;

use super::running::{MACHINES, command, confined, profile, record};
use super::{Random, damage, fuzz, sample};
use crate::support::Guest;

pub const PROBE: &str = include_str!("seeds/probe.toml");
pub const MODULE: &str = include_str!("seeds/module.toml");
pub const KEXT: &str = include_str!("seeds/kext.toml");

pub const RECORDING: &str = "\
VERSION 20070824
MAP 12.000001 7 0xfd000000 0xffffc20000010000 0x100 0x0 0
R 4 12.000010 7 0xfd000010 0x0 0x0 0
MARK 12.000012 ready
R 4 12.000011 7 0xfd000010 0x5 0x0 0
UNMAP 12.000030 7 0x0 0
";

/// A script, with a driver that it suits.
pub fn script_and_driver(random: &mut Random, scripts: &[&'static str]) -> (&'static str, Vec<u8>) {
    let (script, abi) = (random.pick(scripts), random.word("ppc32 elfv1 i386 x86_64"));
    let driver = match script {
        PROBE => format!("testdata/replay/probe-{abi}.o"),
        MODULE => format!("testdata/replay/module-{abi}.o"),
        _ => "testdata/kexts/card.o".into(),
    };
    (script, sample(&driver))
}

/// The script can name no file but these two. The folder gets copies, for whoever looks into a failure.
pub fn replay(
    random: &mut Random,
    folder: &Guest,
    script: &str,
    driver: &[u8],
    recording: &str,
) -> Option<()> {
    let files =
        [("driver.o", driver), ("card.log", recording.as_bytes()), ("s.toml", script.as_bytes())];
    files.iter().for_each(|(name, bytes)| folder.put(name, bytes.to_vec()));
    let wanted = (script.contains("[provider]")).then(|| random.among(&MACHINES).instruction_set());
    let replay = Arc::new(Replay::from_files("s.toml", script, &files[..2], wanted).ok()?);
    let machine = MACHINES.iter().find(|it| it.name() == replay.default_machine()).unwrap();
    let mut options = confined(random, folder, 30_000);
    options.replay = Some(Arc::clone(&replay));
    match random.one_in(8) {
        true => profile(random, folder, machine.name(), "s.toml"),
        false => record(replay.program(), machine, &options).map(drop),
    }
}

#[test]
fn the_sound_scripts_run_to_their_ends() {
    for (number, script) in [PROBE, MODULE, KEXT].into_iter().enumerate() {
        let (random, folder) = (&mut Random::new(number as u64), Guest::new(""));
        let (script, driver) = script_and_driver(random, &[script]);
        replay(random, &folder, script, &driver, RECORDING);
        let outcome = folder.porbeagle("replay -q s.toml");
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    }
}

#[test]
fn damaged_scripts() {
    fuzz(100, |random, folder| {
        let (script, driver) = script_and_driver(random, &[PROBE, PROBE, MODULE, KEXT]);
        let script = damage::text(random, script);
        replay(random, folder, &script, &driver, RECORDING)
    });
}

#[test]
fn damaged_drivers() {
    fuzz(60, |random, folder| {
        let (script, driver) = script_and_driver(random, &[PROBE, MODULE, MODULE, KEXT]);
        let driver = damage::binary(random, &driver);
        replay(random, folder, script, &driver, RECORDING)
    });
}

#[test]
fn damaged_recordings() {
    fuzz(40, |random, folder| {
        let (script, driver) = script_and_driver(random, &[PROBE]);
        let recording = damage::text(random, RECORDING);
        replay(random, folder, script, &driver, &recording)
    });
}

#[test]
fn damaged_sign_post_files() {
    let traced = Guest::new("");
    command(&traced, "demo system-trace -q --trace-records 300 -o saved");
    let saved = std::fs::read(traced.path("saved")).unwrap();
    fuzz(6, |random, folder| {
        let names =
            damage::text(random, "# Video\n0x1 Decode frame\n2\tMix\n3 Wait\n0x3FFF Last\n");
        folder.put("names", names.into());
        folder.put("saved", saved.clone());
        let format =
            random.word("--format=text --format=json --format=perfetto --table=sign-posts");
        command(folder, &format!("report saved --sign-posts names {format}"))
    });
}
