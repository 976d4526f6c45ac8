//! Calls the routines that only compute, with each processor's calling convention.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use porbeagle_isa::{ppc, x86};

use super::errno::ERANGE;
use super::reals::Special;
use super::{Dialect, Libc, ROUTINES, Reply, Shared, Stop, at_once, routine, variables};
use crate::Machine;
use crate::loader::Target;
use crate::memory::{Memory, Protection};
use crate::os::convention::{Arguments, Convention, Kind, Registers, Value};
use crate::os::darwin::image::Library;

const DATA: u64 = 0x1000;
const STACK: u64 = 0x4000;
const END: u64 = 0x5000;

struct Process(Rc<Shared>);

fn processes() -> impl DoubleEndedIterator<Item = Process> {
    let kinds = [
        (Target::DarwinPpc32, Convention::DarwinPpc32),
        (Target::DarwinI386, Convention::I386),
        (Target::DarwinX86_64, Convention::X86_64),
    ];
    kinds.into_iter().map(|(target, convention)| {
        let mut memory = Memory::default();
        memory.map(DATA..END, Protection::DATA);
        let library = Library::map(target, convention, &[], &mut memory).unwrap();
        let machine = Machine::built_in("core2").unwrap();
        let process = Process(Rc::new(Shared {
            convention,
            chud: super::Framework::new(&machine, crate::Fidelity::Count).into(),
            machine,
            processors: 1,
            library: library.into(),
            memory: memory.into(),
            thread: 1.into(),
            request: None.into(),
            answer: None.into(),
            touched: 0.into(),
            notes: RefCell::default(),
            states: RefCell::default(),
        }));
        let c = process.libc(&[]);
        variables().for_each(|it| assert!((it.fill)(&c, c.variable(it.name)).is_ok()));
        process
    })
}

impl Process {
    fn libc(&self, values: &[Value]) -> Libc {
        let convention = self.0.convention;
        let mut cpu: Box<dyn Registers> = if convention.is_big_endian() {
            Box::new(ppc::Cpu::new(ppc::Model::G5))
        } else {
            let bits = if convention.word() == 8 { x86::Bits::B64 } else { x86::Bits::B32 };
            Box::new(x86::Cpu::new(bits, self.0.machine.x86_identity()))
        };
        cpu.set_general(if convention.is_big_endian() { 1 } else { x86::register::SP }, STACK);
        convention.call(&mut *cpu, &mut self.0.memory.borrow_mut(), 0, values, 0).unwrap();
        Libc {
            shared: Rc::clone(&self.0),
            arguments: Arguments::of_call(convention, &*cpu, false).into(),
            dialect: Dialect { has_long_double: true, ..Dialect::default() },
            stack_pointer: STACK,
        }
    }

    fn call(&self, name: &str, values: &[Value]) -> Reply {
        at_once((routine(name).unwrap().start)(self.libc(values))).ok().expect(name)
    }

    fn word(&self, name: &str, words: &[u64]) -> u64 {
        let Reply::Word(word) = self.call(name, &Vec::from_iter(words.iter().map(|&it| it.into())))
        else {
            panic!("{name}")
        };
        word
    }

    fn text(&self, text: &str) -> u64 {
        self.libc(&[]).constant(text).ok().unwrap()
    }

    fn read(&self, address: u64) -> String {
        String::from_utf8(self.libc(&[]).string(address).ok().unwrap()).unwrap()
    }

    fn integer(&self, address: u64, size: u64) -> u64 {
        self.libc(&[]).integer(address, size).ok().unwrap()
    }
}

/// A routine may fault on the pointer, or go on to wait for the machine.
#[test]
fn no_routine_overflows_on_a_pointer_to_the_end_of_memory() {
    let p = processes().next_back().unwrap();
    let mut faults = 0;
    for (routine, wild) in
        ROUTINES.iter().copied().flatten().flat_map(|it| (0..4).map(move |at| (it, at)))
    {
        let words = [0, 1, 2, 3].map(|at| if at == wild { u64::MAX } else { DATA }.into());
        let mut call = (routine.start)(p.libc(&words));
        let step = call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        faults += usize::from(matches!(step, Poll::Ready(Err(Stop::Fault(_)))));
    }
    assert!(faults > 100);
}

#[test]
fn strings_are_split_joined_and_searched() {
    for p in processes() {
        p.word("strcpy", &[DATA, p.text(",a,,bc")]);
        let tokens = [DATA, 0, 0].map(|start| p.word("strtok", &[start, p.text(",")]));
        assert_eq!((tokens, p.read(tokens[0])), ([DATA + 1, DATA + 4, 0], "a".into()));
        assert_eq!(p.word("strlcat", &[DATA, p.text("xyz"), 5]), 5);
        assert_eq!(p.read(DATA), ",axy");
        let long = p.text(&("a".repeat(62) + "Needle"));
        assert_eq!(p.word("strcasestr", &[long, p.text("needle")]), long + 62);
        assert_eq!(p.word("strchr", &[long, 0]), long + 68);
        assert!(p.word("strcmp", &[p.text("é"), p.text("z")]) as i32 > 0);
        assert_eq!(p.word("mbstowcs", &[DATA, p.text("wide"), 9]), 4);
        assert_eq!(p.word("wcschr", &[DATA, b'e'.into()]), DATA + 12);
        // Nothing is mapped after these two bytes.
        p.word("strncpy", &[END - 2, p.text("abc"), 2]);
        assert_eq!(p.word("strncmp", &[END - 2, p.text("ab"), 2]), 0);
        assert_eq!(p.word("memchr", &[END - 2, b'b'.into(), 99]), END - 1);
    }
}

#[test]
fn the_inline_tables_are_where_the_headers_look() {
    for p in processes() {
        let c = p.libc(&[]);
        let tables = c.variable("_DefaultRuneLocale") + if c.word_size() == 8 { 8 } else { 0 };
        let entry = |table: u64, byte: u8| p.integer(tables + table + 4 * u64::from(byte), 4);
        assert_eq!([entry(52, b'A'), entry(1076, b'A'), entry(2100, b'a')], [0x5_890a, 0x61, 0x41]);
    }
}

#[test]
fn a_long_has_the_size_of_a_pointer() {
    for p in processes() {
        let (c, text) = (p.libc(&[]), p.text(&format!("  {}4294967296!", "0".repeat(40))));
        let expected =
            if c.word_size() == 8 { (1 << 32, 0) } else { (0x7fff_ffff, ERANGE.0.into()) };
        assert_eq!(
            (p.word("strtol", &[text, DATA, 10]), p.integer(c.errno_address(), 4)),
            expected
        );
        assert_eq!(p.read(p.integer(DATA, c.word_size())), "!");
    }
}

#[test]
fn a_float_takes_one_word() {
    for p in processes() {
        let bits =
            if p.0.convention.is_big_endian() { 1.5f64.to_bits() } else { 1.5f32.to_bits().into() };
        let reply = p.call("ldexpf", &[Value(Kind::Float, bits), 3.into()]);
        assert!(matches!(reply, Reply::Special(Special::Float(12.0))));
    }
    let p = processes().next().unwrap();
    let c = p.libc(&[Value(Kind::Float, 0), 3.into()]);
    assert_eq!([c.argument::<u64>(), c.argument()][1], 3, "the `int` is in r4");
}

#[test]
fn a_long_double_keeps_all_of_a_long_long() {
    const ODD: u64 = (1 << 60) + 1;
    for p in processes() {
        let count = p.word("sscanf", &[p.text(&ODD.to_string()), p.text("%Lf"), DATA]);
        let halves = [DATA, DATA + 8].map(|it| p.integer(it, 8));
        let (expected, arguments) = if p.0.convention.is_big_endian() {
            (
                [((1u64 << 60) as f64).to_bits(), 1f64.to_bits()],
                halves.map(|it| Value(Kind::Double, it)).to_vec(),
            )
        } else {
            // It goes on the stack, after any words that fill x86-64's six registers.
            let padding = vec![0.into(); if p.0.convention.word() == 8 { 6 } else { 0 }];
            (
                [ODD << 3, 0x3fff + 60],
                [&padding[..], &halves.map(|it| Value(Kind::Wide, it))].concat(),
            )
        };
        assert_eq!((count, halves), (1, expected));
        assert!(matches!(p.call("__fixtfdi", &arguments), Reply::Wide(ODD)));
    }
}

#[test]
fn a_time_survives_being_broken_down() {
    for p in processes() {
        let c = p.libc(&[]);
        assert!(c.set_word(DATA, 1_000_000_000).is_ok());
        let tm = p.word("localtime", &[DATA]);
        assert_eq!(p.read(p.word("asctime", &[tm])), "Sun Sep  9 01:46:40 2001\n");
        assert_eq!(p.word("mktime", &[tm]), 1_000_000_000);
    }
}
