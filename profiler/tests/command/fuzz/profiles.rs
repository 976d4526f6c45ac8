//! Saved profiles that are damaged beneath their compression and checksum.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use porbeagle::Profile;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::running::{command, report};
use super::scripts::{PROBE, RECORDING};
use super::{Random, damage, fuzz, sample};
use crate::support::Guest;

/// The signature and the format's version.
const HEAD: usize = 16;

/// Anything that MessagePack can hold.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Value {
    Number(u64),
    Signed(i64),
    Real(f64),
    Switch(bool),
    Nothing,
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<Key, Value>),
    Bytes(ByteBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum Key {
    Number(u64),
    Name(String),
}

impl Value {
    fn field(&mut self, name: &str) -> &mut Self {
        let Self::Map(fields) = self else { panic!("no field {name}") };
        fields.get_mut(&Key::Name(name.into())).expect(name)
    }

    fn weight(&self) -> usize {
        match self {
            Self::List(items) => items.first().map_or(0, Self::weight) + 1,
            Self::Map(fields) if matches!(fields.keys().next(), Some(Key::Name(_))) => {
                fields.values().map(Self::weight).sum::<usize>() + 1
            }
            _ => 1,
        }
    }

    /// Changes one part, and says which. Each kind of field is about as likely as any other.
    fn damage(&mut self, random: &mut Random) -> String {
        match self {
            Self::Number(number) => {
                let near = number.wrapping_add_signed(random.pick(&[-1, 1, 4]));
                let awkward = random.awkward();
                *number = random.pick(&[0, near, awkward, awkward, awkward >> 32, u64::MAX]);
                return format!(" = {number}");
            }
            Self::Signed(number) => *number = random.awkward() as i64,
            Self::Real(real) => *real = random.pick(&[0.0, -1.0, 1e-300, f64::INFINITY, f64::NAN]),
            Self::Switch(switch) => *switch ^= true,
            Self::Nothing => *self = Self::Number(random.awkward()),
            Self::Text(text) => {
                *text = random.pick(&["", "\n", "é\u{1b}[", "_ZN1a", "/", "["]).into()
            }
            Self::Bytes(bytes) if bytes.len() > 64 => *bytes = damage::binary(random, bytes).into(),
            Self::List(items) if !items.is_empty() => {
                let [at, other] = [(); 2].map(|()| random.below(items.len()));
                match random.below(16) {
                    0 => items.clear(),
                    1 => drop(items.remove(at)),
                    2 => items.insert(other, items[at].clone()),
                    3 => items.swap(at, other),
                    _ => return format!("[{at}]{}", items[at].damage(random)),
                }
            }
            Self::Map(fields) if !fields.is_empty() => {
                let keys =
                    fields.iter().flat_map(|(key, it)| std::iter::repeat_n(key, it.weight()));
                let key = random.pick(&Vec::from_iter(keys)).clone();
                match random.below(30) {
                    0 => drop(fields.remove(&key)),
                    1 => drop(fields.insert(key.clone(), Self::Nothing)),
                    _ => {
                        return format!(".{key:?}{}", fields.get_mut(&key).unwrap().damage(random));
                    }
                }
                return format!(".{key:?} is gone");
            }
            _ => {}
        }
        String::new()
    }
}

/// A file, and its record.
fn decode(file: Vec<u8>) -> (Vec<u8>, Value) {
    let mut packed = Vec::new();
    GzDecoder::new(&file[HEAD..]).read_to_end(&mut packed).unwrap();
    (file, rmp_serde::from_slice(&packed).unwrap())
}

fn sound_profiles() -> Vec<(Vec<u8>, Value)> {
    let folder = Guest::new("");
    folder.put("s.toml", PROBE.into());
    folder.put("card.log", RECORDING.into());
    folder.put("driver.o", sample("testdata/replay/probe-ppc32.o"));
    folder.put("mac", sample("testdata/darwin/libsystem"));
    folder.put("crash", sample("testdata/crash.elf"));
    folder.put("remedies", sample("testdata/remedies-i386.elf"));
    for demo in ["packets", "l2-miss", "system-trace"] {
        folder.put(demo, sample(&format!("profiler/demos/{demo}.elf")));
    }
    let runs = [
        "run -q -o saved --supervisor --what-if --max-instructions 300000 packets",
        "run -q -o saved --mode l2-miss --cpu g5 --max-instructions 100000 l2-miss",
        "run -q -o saved --mode system-trace --max-instructions 300000 system-trace",
        "replay -q -o saved s.toml",
        "run -q -o saved --sandbox . --mode malloc --arch x86_64 --max-instructions 2000 mac",
        "run -q -o saved --max-instructions 100000 remedies",
        "run -q -o saved crash",
    ];
    let saved = runs.iter().map(|words| {
        command(&folder, words);
        let file = std::fs::read(folder.path("saved")).expect(words);
        std::fs::remove_file(folder.path("saved")).unwrap();
        file
    });
    saved.chain([sample("testdata/profiles/format-1.profile")]).map(decode).collect()
}

fn with_record(file: &[u8], packed: &[u8]) -> Vec<u8> {
    let mut stream = GzEncoder::new(file[..HEAD].to_vec(), Compression::none());
    stream.write_all(packed).unwrap();
    stream.finish().unwrap()
}

#[test]
fn a_machine_with_an_impossible_figure_is_refused() {
    let folder = Guest::new("");
    let (file, record) = decode(sample("testdata/profiles/format-1.profile"));
    let opens = |name: &str, figure: Value| {
        let mut record = record.clone();
        *record.field("machine").field(name) = figure;
        folder.put("damaged", with_record(&file, &rmp_serde::to_vec(&record).unwrap()));
        Profile::open(folder.path("damaged")).is_ok()
    };
    for name in ["megahertz", "line_bytes", "l2_bytes", "memory_latency", "loop_alignment"] {
        let outcomes = [0, 64, u64::MAX].map(|it| opens(name, Value::Number(it)));
        assert_eq!(outcomes, [false, true, false], "{name}");
    }
    for name in ["bus_peak", "bus_sustained"] {
        let outcomes = [0.0, 800.0, f64::NAN].map(|it| opens(name, Value::Real(it)));
        assert_eq!(outcomes, [false, true, false], "{name}");
    }
}

#[test]
fn cycles_that_are_said_not_to_have_been_counted_are_refused() {
    let folder = Guest::new("");
    let (file, mut record) = decode(sample("testdata/profiles/format-1.profile"));
    *record.field("events") = Value::List(vec![Value::Text("instructions".into())]);
    folder.put("damaged", with_record(&file, &rmp_serde::to_vec(&record).unwrap()));
    let error = Profile::open(folder.path("damaged")).err().unwrap();
    assert!(error.to_string().contains("its parts disagree"), "{error}");
}

#[test]
fn damaged_profiles() {
    const COMMANDS: [&str; 6] = [
        "--format perfetto",
        "--table all",
        "--table all --format json",
        "--of syscalls",
        "--of faults --weight size",
        "--blocked --view tree",
    ];
    let profiles = sound_profiles();
    fuzz(24, |random, folder| {
        let (file, mut record) = random.among(&profiles).clone();
        let changes = Vec::from_iter((0..random.pick(&[1, 2, 4])).map(|_| record.damage(random)));
        println!("{}", changes.join("\n"));
        let mut packed = rmp_serde::to_vec(&record).unwrap();
        if random.one_in(20) {
            packed = damage::binary(random, &packed);
        }
        folder.put("damaged", with_record(&file, &packed));
        folder.put("sound", file);

        let damaged = Profile::open(folder.path("damaged")).ok()?;
        let sound = Profile::open(folder.path("sound")).unwrap();
        report(random, &damaged);
        let (old, new) =
            random.pick(&[(&sound, &damaged), (&damaged, &sound), (&damaged, &damaged)]);
        if let Ok(diff) = old.diff(new, &["instructions=1%"]) {
            _ = (diff.text(), diff.json(), diff.markdown(), random.one_in(4).then(|| diff.html()));
        }
        if let Ok(sum) = old.merge(new) {
            sum.save(folder.path("sum")).unwrap();
            sum.mean().json();
        }
        if changes.iter().any(|it| it.contains("trace")) {
            COMMANDS
                .iter()
                .for_each(|words| _ = command(folder, &format!("report damaged {words}")));
        } else if changes.iter().any(|it| it.contains("heap")) {
            command(folder, "report damaged --view tree");
        }
        Some(())
    });
}
