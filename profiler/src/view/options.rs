//! What a view can be asked for.

use porbeagle_sim::Event;

use crate::profile::Scope;

/// What a view shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How its rows are arranged.
    pub shape: Shape,
    /// The count by which rows are ranked and hidden. Rows carry all the others too.
    pub by: Event,
    /// What one row stands for.
    pub group: Group,
    /// Whether an inlined function is a frame of its own.
    pub inlines: bool,
    /// The part of the run that it covers.
    pub selection: Selection,
    /// Which rows are hidden.
    pub limits: Limits,
}

/// How the rows of a view are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// In one list.
    Flat,
    /// Bottom-up: under each row are its callers.
    Heavy,
    /// Top-down: under each row is what it called.
    Tree,
}

/// What one row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    /// An instruction.
    Address,
    /// A line of source.
    Line,
    /// A function.
    Function,
    /// A source file.
    File,
    /// The program's own code, code without lines, generated code, or the system.
    Library,
}

/// The processor's state while code ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Privilege {
    /// An ordinary program's.
    User,
    /// A driver's, or the emulated system's.
    Supervisor,
}

/// Which part of a run to keep, and how to prune its call paths. Names are as a user types them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Keeps one thread. They are numbered from 1.
    pub thread: Option<u32>,
    /// Keeps the threads of the process with this id.
    pub process: Option<u32>,
    /// Keeps what was marked, or what was not.
    pub scope: Scope,
    /// Keeps what ran in this state.
    pub privilege: Option<Privilege>,
    /// Drops the paths through any of these functions.
    pub remove: Vec<String>,
    /// Keeps only the paths through one of these functions, from there down.
    pub focus: Vec<String>,
    /// Keeps only the paths through one of these functions, from there up.
    pub focus_callers: Vec<String>,
    /// Takes these functions out of every path, and gives their cost to their callers.
    pub charge: Vec<String>,
    /// The same for whole libraries.
    pub charge_libraries: Vec<String>,
    /// Charges the calls within each of these libraries to the function by which it was entered.
    pub flatten_libraries: Vec<String>,
}

/// Which rows are hidden.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// The most rows at the top, and under any one row.
    pub top: Option<usize>,
    /// The most levels of rows.
    pub depth: Option<usize>,
    /// The least that a row may cost, as a percentage of all that is selected.
    pub least_percent: f64,
}
