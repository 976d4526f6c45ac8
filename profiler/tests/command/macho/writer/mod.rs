//! Writes Mach-O guests, since no linker for PowerPC is to be had.
//!
//! ```ignore
//! let source = r#"export main; enter; address r3,text; bl puts; li r3,0; leave
//!                 .rodata; text: .asciz "hello""#;
//! let report = Image::program(Arch::Ppc, source).calls(&["puts"]).run("");
//! ```
//!
//! The source is for the built-in assembler, with the macros in `glue.rs`, and has C's names.

mod container;
mod debug;
mod glue;
mod linking;

use std::hash::{DefaultHasher, Hash, Hasher};

use porbeagle::Arch;
use porbeagle_isa::ppc::{self, Assembly};

use crate::support::{Guest, Report};
use container::{BUNDLE, Bytes, Container, DYLIB, EXECUTE, Entry, PAGE, Section};
pub use container::{archive, universal};

const LIBSYSTEM: &str = "/usr/lib/libSystem.B.dylib";

/// Where prebinding expected every import to be.
const PREBOUND_AT: u64 = 0x9123_4560;

/// The start-up code of Mac OS X 10.3, 10.4 and 10.5, and `LC_MAIN`, which needs none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Panther,
    Tiger,
    Leopard,
    Main,
}

/// Where some functions have their lines.
#[derive(Clone)]
pub enum Lines {
    Stabs,
    /// The debug map gives this path.
    InObject(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Call,
    Pointer,
    InData(u64),
}

#[derive(Clone)]
struct Import {
    name: String,
    how: Use,
    /// Counted from one.
    library: usize,
    is_weak: bool,
}

/// An executable, a dylib or a bundle.
#[derive(Clone)]
pub struct Image {
    arch: Arch,
    file_type: u64,
    source: String,
    install_name: String,
    /// Each with its load command.
    libraries: Vec<(u64, String)>,
    imports: Vec<Import>,
    start: Start,
    lines: Vec<(Lines, &'static [&'static str])>,
    pub subtype: Option<u64>,
    /// The exports whose definitions are weak.
    pub weak: &'static [&'static str],
    pub is_flat: bool,
    pub is_prebound: bool,
    pub is_split: bool,
    /// Whether it has the tables of 10.6 in place of relocations.
    pub is_compressed: bool,
    /// Whether only its exports have symbols.
    pub is_stripped: bool,
}

impl Image {
    fn new(arch: Arch, file_type: u64, source: &str) -> Self {
        Self {
            arch,
            file_type,
            source: source.into(),
            install_name: String::new(),
            libraries: vec![(0xc, LIBSYSTEM.into())],
            imports: Vec::new(),
            start: Start::Leopard,
            lines: Vec::new(),
            subtype: None,
            weak: &[],
            is_flat: false,
            is_prebound: false,
            is_split: false,
            is_compressed: false,
            is_stripped: false,
        }
    }

    /// `source` defines `main`, and can call `exit`.
    pub fn program(arch: Arch, source: &str) -> Self {
        Self::new(arch, EXECUTE, source).calls(&["exit"])
    }

    pub fn dylib(arch: Arch, install_name: &str, source: &str) -> Self {
        Self { install_name: install_name.into(), ..Self::new(arch, DYLIB, source) }
    }

    pub fn bundle(arch: Arch, source: &str) -> Self {
        Self::new(arch, BUNDLE, source)
    }

    /// Comes before any library is named.
    pub fn starting(self, start: Start) -> Self {
        let image = Self { start, ..self };
        match start {
            Start::Leopard | Start::Main => image,
            Start::Panther | Start::Tiger => image
                .calls(&["__keymgr_dwarf2_register_sections", "atexit"])
                .points_to(&["mach_init_routine", "_cthread_init_routine", "errno"]),
        }
    }

    /// The imports that follow are from this library, and those so far from libSystem.
    pub fn library(mut self, install_name: &str) -> Self {
        self.libraries.push((0xc, install_name.into()));
        self
    }

    pub fn weak_library(mut self, install_name: &str) -> Self {
        self.libraries.push((0x8000_0018, install_name.into()));
        self
    }

    fn import(mut self, names: &[&str], how: Use, is_weak: bool) -> Self {
        let library = self.libraries.len();
        self.imports.extend(names.iter().map(|&it| Import {
            name: it.into(),
            how,
            library,
            is_weak,
        }));
        self
    }

    /// Each name becomes the label of a stub.
    pub fn calls(self, names: &[&str]) -> Self {
        self.import(names, Use::Call, false)
    }

    /// The address of each is at the label `NAME_pointer`.
    pub fn points_to(self, names: &[&str]) -> Self {
        self.import(names, Use::Pointer, false)
    }

    /// The same, for what may be missing.
    pub fn weakly_points_to(self, names: &[&str]) -> Self {
        self.import(names, Use::Pointer, true)
    }

    /// An external relocation puts its address plus `addend` at the label `NAME_in_data`.
    pub fn refers_to(self, name: &str, addend: u64) -> Self {
        self.import(&[name], Use::InData(addend), false)
    }

    pub fn lines(mut self, lines: Lines, functions: &'static [&'static str]) -> Self {
        self.lines.push((lines, functions));
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.container().bytes()
    }

    /// A scratch folder in which it is called `program`.
    pub fn in_folder(&self) -> Guest {
        let folder = Guest::new("");
        folder.put("program", self.bytes());
        folder
    }

    /// Runs it with these options.
    pub fn run(&self, options: &str) -> Report {
        self.in_folder().run_program(options)
    }

    fn header(&self) -> u64 {
        match self.file_type {
            EXECUTE if self.arch.is_64_bit() => 1 << 32,
            EXECUTE => PAGE,
            _ if self.is_prebound => 0x9000_0000,
            _ => 0,
        }
    }

    fn assemble(&self, header: u64) -> Assembly {
        let source = self.whole_source(header);
        ppc::assemble(&source, header + PAGE).unwrap_or_else(|error| panic!("{error}\n{source}"))
    }

    fn uuid(&self) -> (u64, Bytes) {
        let mut hasher = DefaultHasher::new();
        (self.arch.name(), &self.source).hash(&mut hasher);
        (0x1b, Bytes::new(self.arch).raw(&hasher.finish().to_be_bytes().repeat(2)).clone())
    }

    fn commands(&self, assembly: &Assembly) -> Vec<(u64, Bytes)> {
        let body = || Bytes::new(self.arch);
        // Every library is of version 1.2.3.
        let library = |name: &str| body().words(&[24, 0, 0x1_0203, 0x1_0000]).text(name).clone();
        let own = (self.file_type == DYLIB).then(|| (0xd, library(&self.install_name)));
        let used = self.libraries.iter().map(|(command, name)| (*command, library(name)));
        let mut commands = Vec::from_iter(own.into_iter().chain(used).chain([self.uuid()]));
        let address = |name| assembly.symbols.iter().find(|it| it.name == name).unwrap().address;
        if self.start == Start::Main {
            let offset = address("main") - self.header();
            commands.push((0x8000_0028, body().number(offset, 8).number(0, 8).clone()));
        } else if self.file_type == EXECUTE {
            // The flavour of the state, its number of registers, and which is the program counter.
            let (flavour, count, counter) = match self.arch {
                Arch::Ppc => (1, 40, 0),
                Arch::Ppc64 => (5, 38, 0),
                Arch::I386 => (1, 16, 10),
                _ => (4, 21, 16),
            };
            let mut state = vec![0; count];
            state[counter] = address("start");
            let words = (count as u64) << u8::from(self.arch.is_64_bit());
            commands.push((5, body().words(&[flavour, words]).pointers(&state).clone()));
        }
        commands
    }

    fn container(&self) -> Container {
        let (assembly, mut file) =
            (self.assemble(self.header()), Container::new(self.arch, self.file_type));
        file.subtype = self.subtype.unwrap_or(file.subtype);
        file.commands = self.commands(&assembly);
        for (is_set, flag) in
            [(self.is_prebound, 0x10), (self.is_split, 0x20), (!self.is_flat, 0x80)]
        {
            file.flags |= if is_set { flag } else { 0 };
        }
        for it in assembly.sections.iter().filter(|it| it.name != "gap") {
            let known = self.sections().into_iter().find(|known| known.0 == it.name);
            let (_, segment, name, flags) = known.expect("the source keeps to the usual sections");
            let (address, mut bytes) = (it.address, it.bytes.clone());
            bytes.resize(it.size as usize, 0);
            file.sections.push(Section {
                segment,
                name,
                address,
                bytes,
                flags,
                ..Section::default()
            });
        }
        file.symbols = self.debug_records();
        for it in assembly.symbols.iter().filter(|it| it.global || !self.is_stripped) {
            let home = file.sections.iter().rposition(|home| home.address <= it.address).unwrap();
            let Section { name: section, flags, .. } = file.sections[home];
            // Stubs and pointers have no symbols, and only assembly's labels lack the underscore.
            let is_plain = it.name == "start" || section == "__text" && !it.function;
            let name = format!("{}{}", if is_plain { "" } else { "_" }, it.name);
            let description = if self.weak.contains(&&*it.name) { 0x80 } else { 0 };
            if flags & 0xff == 0 {
                let kind = 0xe | u8::from(it.global);
                file.symbols.push(Entry(name, kind, home as u8 + 1, description, it.address));
            }
        }
        self.add_linking(&assembly, &mut file);
        file
    }
}

impl Guest {
    /// Writes a file, and the folders that it needs.
    pub fn put(&self, name: &str, bytes: Vec<u8>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Runs the file called `program`.
    pub fn run_program(&self, options: &str) -> Report {
        self.report(self.command(&format!("run --json out.json {options} ./program")))
    }
}
