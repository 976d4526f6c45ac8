//! Names the code of shared libraries as they are loaded, and finds in it the functions that a user
//! has asked for.

use std::path::PathBuf;
use std::sync::Arc;

use porbeagle_sim::{Chosen, Module, Options, Program, Symbol};

use super::{Build, Name, SYSTEM_DEBUG_DIR, find};

const STUB: &str = ".plt";
const RESOLVER: &str = ".resolver";

/// What a function was named for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Mark,
    StartAt,
    StopAt,
    Focus,
}

impl Purpose {
    pub fn option(self) -> &'static str {
        match self {
            Self::Mark => "--mark",
            Self::StartAt => "--start-at",
            Self::StopAt => "--stop-at",
            Self::Focus => "--function",
        }
    }
}

#[derive(Clone, Debug)]
struct Wanted {
    purpose: Purpose,
    name: String,
    /// The program's own stubs for it.
    stubs: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct Librarian {
    debug_folders: Vec<PathBuf>,
    /// The functions that the program itself lacks.
    wanted: Vec<Wanted>,
}

/// The functions that `program` defines, by name. In a dynamic one, stubs lead to other files.
fn own_functions(program: &Program) -> Vec<(Name, &Symbol)> {
    let is_static = !program.is_dynamic() && !program.is_library();
    let own = program.symbols().iter().filter(|it| is_static || !it.name.ends_with(STUB));
    own.map(|symbol| (Name::of_symbol(&symbol.name), symbol)).collect()
}

fn with_suffix<'a>(
    program: &'a Program,
    name: &'a str,
    suffix: &'a str,
) -> impl Iterator<Item = &'a Symbol> {
    program.symbols().iter().filter(move |it| it.name.strip_suffix(suffix) == Some(name))
}

impl Wanted {
    /// What it stands for in the last of `modules`. Which version of an indirect function such as
    /// `memcpy` will run is not known, so there it stands for the stubs that lead to it.
    fn found<'a>(&'a self, modules: &'a [Module]) -> Vec<&'a Symbol> {
        let Some((Module { program: newest, .. }, earlier)) = modules.split_last() else {
            return Vec::new();
        };
        let name = self.name.trim();
        let is_indirect = |program| with_suffix(program, name, RESOLVER).next().is_some();
        if earlier.iter().any(|it| is_indirect(&it.program)) {
            return with_suffix(newest, name, STUB).collect();
        } else if is_indirect(newest) {
            let stubs = modules.iter().flat_map(|it| with_suffix(&it.program, name, STUB));
            return stubs.chain(&self.stubs).collect();
        }
        let mut named = own_functions(newest);
        // A plain `free` is not meant for every method of that name in the system's C++ library.
        let is_plain =
            name.chars().all(|it| it.is_alphanumeric() || it == '_') && !name.starts_with("_Z");
        named.retain(|(_, it)| !(is_plain && newest.is_system() && it.name.starts_with("_Z")));
        find(name, &named).unwrap_or_default().into_iter().copied().collect()
    }
}

impl Librarian {
    /// Debug files are looked for in `debug_folders` and in the sysroot, as well as the usual places.
    pub fn new(debug_folders: &[PathBuf], options: &Options) -> Self {
        let in_sysroot =
            options.sysroot.iter().map(|it| it.join(SYSTEM_DEBUG_DIR.trim_start_matches('/')));
        Self {
            debug_folders: debug_folders.iter().cloned().chain(in_sysroot).collect(),
            wanted: Vec::new(),
        }
    }

    /// Gives `options` this librarian, and the functions to mark, to start at and to stop at.
    pub fn attend(
        mut self,
        [mark, start_at, stop_at]: [&[String]; 3],
        program: &Program,
        options: &mut Options,
    ) -> Result<Self, String> {
        for (purpose, names, starts) in [
            (Purpose::Mark, mark, &mut options.marked_functions),
            (Purpose::StartAt, start_at, &mut options.start_at),
            (Purpose::StopAt, stop_at, &mut options.stop_at),
        ] {
            for name in names {
                let found = self.look_for(purpose, name, program)?;
                starts.extend(found.is_empty().then_some(Options::LATER));
                starts.extend(found.iter().map(|symbol| symbol.address));
            }
        }
        options.librarian = Some(Arc::new(self.clone()));
        Ok(self)
    }

    /// The functions called `name` in `program`. If it has none and is dynamic, they are left to be
    /// found in its libraries.
    pub fn look_for<'a>(
        &mut self,
        purpose: Purpose,
        name: &str,
        program: &'a Program,
    ) -> Result<Vec<&'a Symbol>, String> {
        let named = own_functions(program);
        let problem = match find(name, &named) {
            Ok(found) => return Ok(found.into_iter().copied().collect()),
            Err(problem) => problem,
        };
        if !program.is_dynamic() {
            return Err(unknown(purpose, &problem, program));
        }
        let stubs = with_suffix(program, name.trim(), STUB).cloned().collect();
        self.wanted.push(Wanted { purpose, name: name.into(), stubs });
        Ok(Vec::new())
    }

    /// Refuses, after a run, a name that no library had either.
    pub fn check(&self, program: &Program, modules: &[Module]) -> Result<(), String> {
        let is_found = |wanted: &&Wanted| {
            (1..=modules.len()).any(|count| !wanted.found(&modules[..count]).is_empty())
        };
        let Some(missing) = self.wanted.iter().find(|it| !is_found(it)) else { return Ok(()) };
        let files = std::iter::once(program).chain(modules.iter().map(|it| &*it.program));
        let named = Vec::from_iter(files.flat_map(own_functions));
        find(&missing.name, &named)
            .map(drop)
            .map_err(|problem| unknown(missing.purpose, &problem, program))
    }
}

fn unknown(purpose: Purpose, problem: &str, program: &Program) -> String {
    // A dynamic program keeps the names of its stubs and exports through `strip`.
    let private = ["_start", "dyld_stub_binding_helper"];
    let is_named = |symbol: &Symbol| !program.is_dynamic() || private.contains(&&*symbol.name);
    let cause = match program.symbols().iter().any(is_named) {
        true => "If it was inlined, declare it __attribute__((noinline))",
        false => {
            "The program has no symbols: give them with --symbols, or use a build that is not stripped"
        }
    };
    format!("{}: {problem}. {cause}", purpose.option())
}

impl porbeagle_sim::Librarian for Librarian {
    fn with_symbols(&self, Module { program, path }: &Module) -> Option<Program> {
        let mut build = Build::of(Some(&**program).filter(|it| it.is_library())?);
        let debug = build.find_debug_file(path.as_deref(), &self.debug_folders)?;
        debug.name_program(program).ok()?
    }

    fn choose(&self, modules: &[Module]) -> Chosen {
        let mut chosen = Chosen::default();
        for wanted in &self.wanted {
            for &Symbol { address, size, .. } in wanted.found(modules) {
                match wanted.purpose {
                    Purpose::Mark => chosen.marked_functions.push(address),
                    Purpose::StartAt => chosen.start_at.push(address),
                    Purpose::StopAt => chosen.stop_at.push(address),
                    Purpose::Focus => chosen.focus.push(address..address + size),
                }
            }
        }
        chosen
    }
}
