//! Says under which rows an instruction belongs, in one grouping.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Group;
use super::library::Library;
use crate::profile::{FunctionKind, Profile};
use crate::symbols::{self, Name, SourceLine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Address,
    Line,
    /// Also stands for code whose line or address is not known.
    Function,
    Inlined,
    /// Work of the emulated system, whose cycles are estimates.
    System,
    File,
    /// Also stands for code whose file is not known.
    Library,
}

/// What a row stands for.
#[derive(Clone, Debug)]
pub struct Frame {
    pub kind: FrameKind,
    /// That of the file or library, or else of the function.
    pub name: Name,
    pub library: String,
    pub source: Option<SourceLine>,
    pub address: Option<u64>,
}

/// Frames by their numbers, outermost first. It is never empty.
pub type Chain = Rc<[usize]>;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Address(u64),
    Line(SourceLine),
    Function(usize),
    Inlined(Arc<str>),
    File(Arc<str>),
    Library(Library),
}

pub struct Frames<'a> {
    profile: &'a Profile,
    group: Group,
    inlines: bool,
    pub all: Vec<Frame>,
    ids: FxHashMap<Key, usize>,
    chains: FxHashMap<(Option<usize>, Option<u64>), Chain>,
}

impl<'a> Frames<'a> {
    pub fn new(profile: &'a Profile, group: Group, inlines: bool) -> Self {
        let (all, ids, chains) = Default::default();
        Self { profile, group, inlines, all, ids, chains }
    }

    /// Whether the instructions of one function can belong to different rows.
    pub fn divide_functions(&self) -> bool {
        self.group != Group::Library && (self.group != Group::Function || self.inlines)
    }

    /// The frames of an instruction of a function. One or the other may be unknown.
    pub fn chain(&mut self, function: Option<usize>, address: Option<u64>) -> Chain {
        let address = address.filter(|_| self.divide_functions());
        if let Some(known) = self.chains.get(&(function, address)) {
            return known.clone();
        }
        let profile = self.profile;
        let levels = address.into_iter().flat_map(|address| profile.sources.frames(address));
        let mut levels = Vec::from_iter(levels.map(Some));
        levels.resize(if self.inlines { levels.len().max(1) } else { 1 }, None);
        let mut chain = Vec::from_iter(levels.into_iter().enumerate().map(|(outwards, level)| {
            let key = self.key(function, address, level, outwards == 0);
            self.id(key, function, address, level)
        }));
        chain.dedup();
        let chain = Chain::from_iter(chain.into_iter().rev());
        self.chains.insert((function, address), chain.clone());
        chain
    }

    fn key(
        &self,
        function: Option<usize>,
        address: Option<u64>,
        level: Option<&symbols::Frame>,
        is_innermost: bool,
    ) -> Key {
        let row = function.map(|function| &self.profile.rows.all[function]);
        let library = || Key::Library(self.library(function, address));
        let whole_function = || function.map_or_else(library, Key::Function);
        match (self.group, address, level) {
            (Group::Address, Some(address), _) if is_innermost => Key::Address(address),
            (Group::Address | Group::Line, _, Some(level)) => Key::Line(level.source.clone()),
            (Group::Function, _, Some(symbols::Frame { inlined: Some((symbol, _)), .. })) => {
                Key::Inlined(symbol.clone())
            }
            (Group::Address | Group::Line | Group::Function, ..) => whole_function(),
            (Group::File, _, Some(level)) => Key::File(level.source.file.clone()),
            (Group::File, None, _) => {
                let source = row.and_then(|row| row.source.as_ref());
                source.map_or_else(library, |source| Key::File(source.file.clone()))
            }
            (Group::File | Group::Library, ..) => library(),
        }
    }

    fn library(&self, function: Option<usize>, address: Option<u64>) -> Library {
        let address = address.or_else(|| self.profile.rows.all[function?].address);
        address.map_or(Library::System, |address| Library::at(self.profile, address))
    }

    fn id(
        &mut self,
        key: Key,
        function: Option<usize>,
        address: Option<u64>,
        level: Option<&symbols::Frame>,
    ) -> usize {
        if let Some(&known) = self.ids.get(&key) {
            return known;
        }
        let row = function.map(|function| &self.profile.rows.all[function]);
        let library = self.library(function, address).name(self.profile);
        let source = level.map(|level| level.source.clone());
        let name = match level.and_then(|level| level.inlined.as_ref()) {
            Some((symbol, _)) => Name::of_symbol(symbol),
            None => row.map_or_else(|| Name::plain(library.clone()), |row| row.name.clone()),
        };
        let (kind, name, source, address) = match (&key, row) {
            (Key::Address(_), _) => (FrameKind::Address, name, source, address),
            (Key::Line(_), _) => (FrameKind::Line, name, source, None),
            (Key::Inlined(_), _) => (FrameKind::Inlined, name, None, None),
            (Key::Function(_), Some(row)) => {
                let is_system = row.kind == FunctionKind::System;
                let kind = if is_system { FrameKind::System } else { FrameKind::Function };
                (kind, name, row.source.clone(), row.address)
            }
            (Key::File(path), _) => {
                let short = path.rsplit(['/', '\\']).next().unwrap_or_default().into();
                (FrameKind::File, Name { full: path.to_string(), short }, None, None)
            }
            _ => (FrameKind::Library, Name::plain(library.clone()), None, None),
        };
        self.ids.insert(key, self.all.len());
        self.all.push(Frame { kind, name, library, source, address });
        self.all.len() - 1
    }
}
