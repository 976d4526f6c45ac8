//! Places a driver and its libraries, and finds something for each of their imports.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::{
    Arena, DATA, DESCRIPTOR_SIZE, DRIVERS, MISSING, MISSING_SIZE, ROUTINE_DESCRIPTORS, ROUTINES,
    STUBS,
};
use super::script::{Buffer, Files, Mistake, Node, Read, Table, suggestion};
use super::services::{self, Provision, Service, ServiceSet};
use super::stubs;
use super::symbols::{Definition, Symbols, demangled};
use crate::loader::{self, Linked, Target};
use crate::os::convention::Convention;
use crate::os::routines::{self, Flavor};
use crate::{Import, InstructionSet, Machine, Module, Object, ObjectInfo, ObjectKind, Program};

const BASE_ALIGNMENT: u64 = 64 << 10;

/// A driver or a library in its place.
pub struct Driver {
    pub module: Module,
    pub info: ObjectInfo,
    pub addresses: Range<u64>,
    /// The rest is as in [`Linked`].
    pub definitions: Vec<loader::Definition>,
    pub sections: Vec<(String, Range<u64>)>,
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
    pub toc: Option<u64>,
    pub small_data: Option<u64>,
}

/// What stands behind a stub.
#[derive(Clone, Copy)]
pub enum Standin {
    Service(Service),
    /// One of the script's stubs.
    Scripted(usize),
    Missing,
}

/// What supplies an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Script,
    Library,
    System,
    Nothing,
}

/// All the code of a replay.
pub struct Image {
    pub convention: Convention,
    pub target: Target,
    pub default_machine: &'static str,
    /// The driver, and then its libraries.
    pub drivers: Vec<Driver>,
    pub routines: Arc<Program>,
    pub sets: &'static [&'static ServiceSet],
    pub stubs: Vec<(String, Standin)>,
    /// The imports that have a part of [`MISSING`], in order.
    pub missing: Vec<String>,
    /// What a pointer to each import holds.
    pub imports: BTreeMap<String, (u64, Supplier)>,
}

/// The files, before they are placed, with where the script names each.
pub struct Drivers {
    objects: Vec<(Object, usize)>,
    convention: Convention,
}

impl Drivers {
    pub fn open(top: Table, files: &Files, wanted: Option<InstructionSet>) -> Read<Self> {
        let mut objects = Vec::<(Object, usize)>::new();
        let problem = "the script names no driver: write driver = \"FILE\" above any [[table]]";
        let driver = top.get("driver").ok_or_else(|| top.node.mistake(problem))?;
        for node in std::iter::once(driver).chain(top.list("libraries")) {
            let first = objects.first().map(|(first, _)| first);
            let object = open(node, top, files, first.map(Object::instruction_set).or(wanted))?;
            if first.is_some_and(|first| natural_convention(first) != natural_convention(&object)) {
                return Err(node.mistake("this is built for another ABI than the driver"));
            }
            objects.push((object, node.at));
        }
        let driver = &objects[0].0;
        let choices = [("cdecl", Convention::I386), ("regparm", Convention::I386Kernel)];
        if driver.target() != Target::LinuxI386 {
            top.forbid(&["convention"], "an ELF driver for i386")?;
        }
        let is_module = driver.info().kind == ObjectKind::LinuxModule;
        let convention = match natural_convention(driver) {
            Convention::I386 if is_module => Convention::I386Kernel,
            natural => natural,
        };
        let convention = top.read("convention", |it| it.choice(&choices))?.unwrap_or(convention);
        Ok(Self { objects, convention })
    }

    /// `stubbed` has each name that the script stubs, and the stub's index.
    pub fn link(
        self,
        buffers: &[Buffer],
        stubbed: &[(&Node, usize)],
        machine: Option<&Machine>,
    ) -> Read<(Image, Symbols)> {
        let first = &self.objects[0].0;
        let usual = Machine::built_in(first.default_machine()).expect("it is built in");
        let mut image = Image {
            routines: Arc::new(routines_for(
                first.target(),
                self.convention,
                machine.unwrap_or(&usual),
            )),
            convention: self.convention,
            target: first.target(),
            default_machine: first.default_machine(),
            drivers: Vec::new(),
            sets: services::sets_for(first.target()),
            stubs: Vec::new(),
            missing: Vec::new(),
            imports: BTreeMap::new(),
        };
        let places = self.places()?;
        let mut binder = Binder {
            scripted: self.stubbed_imports(stubbed)?,
            buffers: buffers.iter().map(|it| (&*it.name, it.addresses.start)).collect(),
            exports: self.exports(&places)?,
            data: Arena(DATA),
            symbols: Vec::new(),
        };
        for (object, at) in &self.objects {
            for import in object.imports() {
                let message = || "this has too many imports".into();
                binder
                    .bind(import, &mut image)
                    .ok_or_else(|| Mistake { at: *at, message: message() })?;
            }
        }
        let mut symbols = Symbols::default();
        for ((object, at), addresses) in self.objects.iter().zip(places) {
            let linked = object.link(addresses.start, &mut |import| image.imports[&import.name].0);
            let linked = linked.map_err(|error| Mistake { at: *at, message: error.to_string() })?;
            for definition in &linked.definitions {
                symbols.add(Definition {
                    symbol: definition.name.clone(),
                    pointer: definition.address,
                    is_function: definition.code.is_some(),
                    home: object.name().into(),
                });
            }
            image.drivers.push(Driver::new(object, linked, addresses));
        }
        for call in image.sets.iter().flat_map(|set| set.calls) {
            let pointer = image.add_stub(call.name, Standin::Service(call.service));
            binder.symbols.extend(pointer.map(|pointer| (call.name.into(), pointer, true)));
        }
        for (symbol, pointer, is_function) in binder.symbols {
            symbols.add(Definition { symbol, pointer, is_function, home: stubs::HOME.into() });
        }
        Ok((image, symbols))
    }

    fn places(&self) -> Read<Vec<Range<u64>>> {
        let mut arena = Arena(DRIVERS);
        let places = self.objects.iter().map(|(object, at)| {
            let start = arena.take(object.size(), BASE_ALIGNMENT);
            let message = || "the driver and its libraries exceed 224 MiB".into();
            let start = start.ok_or_else(|| Mistake { at: *at, message: message() })?;
            Ok(start..start + object.size())
        });
        places.collect()
    }

    /// What each file offers the others. That does not depend on what its own imports are bound to.
    fn exports(&self, places: &[Range<u64>]) -> Read<FxHashMap<String, u64>> {
        let mut exports = FxHashMap::default();
        for ((object, at), place) in self.objects.iter().zip(places).filter(|_| places.len() > 1) {
            let linked = object.link(place.start, &mut |_| STUBS.start);
            let linked = linked.map_err(|error| Mistake { at: *at, message: error.to_string() })?;
            for definition in linked.definitions.into_iter().filter(|it| it.is_global) {
                exports.entry(definition.name).or_insert(definition.address);
            }
        }
        Ok(exports)
    }

    /// The index of the stub for each import that has one.
    fn stubbed_imports(&self, stubbed: &[(&Node, usize)]) -> Read<FxHashMap<&str, usize>> {
        let imports = self.objects.iter().flat_map(|(object, _)| object.imports());
        let mut spellings = FxHashMap::<String, Vec<&str>>::default();
        for Import { name, .. } in imports.filter(|_| !stubbed.is_empty()) {
            for spelling in demangled(name).into_iter().flatten().chain([name.clone()]) {
                spellings.entry(spelling).or_default().push(name);
            }
        }
        let mut scripted = FxHashMap::default();
        for &(node, index) in stubbed {
            let name = node.text()?;
            let same = spellings.get(name).ok_or_else(|| {
                let help = suggestion(name, spellings.keys().map(String::as_str));
                let help =
                    help.unwrap_or("`porbeagle replay --init DRIVER` lists its imports".into());
                node.mistake(format!("the driver does not import `{name}`: {help}"))
            })?;
            if same.iter().any(|name| scripted.insert(*name, index).is_some_and(|it| it != index)) {
                return Err(node.mistake(format!("`{name}` already has a stub")));
            }
        }
        Ok(scripted)
    }
}

fn open(node: &Node, top: Table, files: &Files, wanted: Option<InstructionSet>) -> Read<Object> {
    let name = node.text()?;
    let Files::Folder(folder) = files else {
        let file = files.read(node, crate::input::Kind::Binary)?;
        return Object::from_bytes(name, file, wanted).map_err(|error| node.mistake(error));
    };
    let search = top.list("search").iter().map(|it| {
        let path = Some(folder.join(it.text()?)).filter(|path| path.is_dir());
        path.ok_or_else(|| it.mistake("this is not a folder: paths are relative to the script"))
    });
    let search: Vec<PathBuf> = search.collect::<Read<_>>()?;
    let path = folder.join(name);
    let is_bundle_id = !search.is_empty() && !path.exists() && !name.contains('/');
    let path = if is_bundle_id { name.into() } else { path };
    Object::open(&path, wanted, &search).map_err(|error| node.mistake(error))
}

fn natural_convention(object: &Object) -> Convention {
    match object.target() {
        Target::LinuxPpc32 => Convention::Ppc32,
        Target::LinuxPpc64 if object.has_descriptors() => Convention::Ppc64V1,
        Target::LinuxPpc64 | Target::DarwinPpc64 => Convention::Ppc64V2,
        Target::LinuxI386 | Target::DarwinI386 => Convention::I386,
        Target::LinuxX86_64 | Target::DarwinX86_64 => Convention::X86_64,
        Target::DarwinPpc32 => Convention::DarwinPpc32,
    }
}

struct Binder<'a> {
    scripted: FxHashMap<&'a str, usize>,
    buffers: FxHashMap<&'a str, u64>,
    exports: FxHashMap<String, u64>,
    data: Arena,
    /// What a script can name: its symbol, its pointer and whether it is a function.
    symbols: Vec<(String, u64, bool)>,
}

impl Binder<'_> {
    /// Fails if there is no room left.
    fn bind(&mut self, import: &Import, image: &mut Image) -> Option<()> {
        let name = import.name.as_str();
        if image.imports.contains_key(name) {
            return Some(());
        }
        let mut function = |image: &mut Image, standin| {
            let pointer = image.add_stub(name, standin)?;
            self.symbols.push((name.into(), pointer, true));
            Some(pointer)
        };
        let bound = if let Some(&index) = self.scripted.get(name) {
            (function(image, Standin::Scripted(index))?, Supplier::Script)
        } else if let Some(&address) = self.buffers.get(name) {
            (address, Supplier::Script)
        } else if let Some(&address) = self.exports.get(name) {
            (address, Supplier::Library)
        } else {
            match services::provision(image.sets, import) {
                Some(Provision::Function(service)) => {
                    (function(image, Standin::Service(service))?, Supplier::System)
                }
                Some(Provision::Data(size)) => {
                    let address = self.data.take(size, 16)?;
                    self.symbols.push((name.into(), address, false));
                    (address, Supplier::System)
                }
                Some(Provision::Routine(routine)) => {
                    let pointer = image.routine(routine)?;
                    self.symbols.push((name.into(), pointer, true));
                    (pointer, Supplier::System)
                }
                None if import.is_weak => (0, Supplier::Nothing),
                None if import.is_called => {
                    (image.add_stub(name, Standin::Missing)?, Supplier::Nothing)
                }
                None => {
                    let address = MISSING.start + MISSING_SIZE * image.missing.len() as u64;
                    image.missing.push(name.into());
                    (Some(address).filter(|it| MISSING.contains(it))?, Supplier::Nothing)
                }
            }
        };
        image.imports.insert(name.into(), bound);
        Some(())
    }
}

/// They are tuned for the machine, so their addresses depend on it.
pub fn routines_for(target: Target, convention: Convention, machine: &Machine) -> Program {
    let flavor =
        if convention == Convention::I386Kernel { Flavor::KernelRegparm } else { Flavor::Kernel };
    routines::place(target, machine, flavor, ROUTINES.start)
}

impl Image {
    /// What a C pointer to one of `os::routines` holds.
    pub fn routine(&self, name: &str) -> Option<u64> {
        let (symbol, index) =
            self.routines.symbols().iter().zip(0..).find(|it| it.0.name == name)?;
        let descriptor = ROUTINE_DESCRIPTORS + DESCRIPTOR_SIZE * index;
        Some(if self.convention == Convention::Ppc64V1 { descriptor } else { symbol.address })
    }

    fn add_stub(&mut self, name: &str, standin: Standin) -> Option<u64> {
        self.stubs.push((name.into(), standin));
        stubs::pointer(self.convention, self.stubs.len() - 1)
    }
}

impl Driver {
    fn new(object: &Object, linked: Linked, addresses: Range<u64>) -> Self {
        let path = object.path().map(Into::into);
        Self {
            module: Module { program: Arc::new(linked.program), path },
            info: object.info().clone(),
            addresses,
            definitions: linked.definitions,
            sections: linked.sections,
            constructors: linked.constructors,
            destructors: linked.destructors,
            toc: linked.toc,
            small_data: linked.small_data,
        }
    }

    pub fn symbol(&self, name: &str) -> Option<&loader::Definition> {
        self.definitions.iter().find(|definition| definition.name == name)
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        self.sections.iter().find(|(own, _)| own == name).map(|(_, addresses)| addresses.clone())
    }
}
