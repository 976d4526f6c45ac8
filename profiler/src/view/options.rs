//! What a view can be asked for.

use porbeagle_sim::Event;

use crate::profile::Scope;

#[derive(Clone, Debug)]
pub struct Options {
    pub shape: Shape,
    /// The count by which rows are ranked and hidden. Rows carry all the others too.
    pub by: Event,
    pub group: Group,
    /// Whether an inlined function is a frame of its own.
    pub inlines: bool,
    pub selection: Selection,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Flat,
    /// Bottom-up: under each row are its callers.
    Heavy,
    /// Top-down: under each row is what it called.
    Tree,
}

/// What one row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Address,
    Line,
    Function,
    File,
    Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    User,
    Supervisor,
}

/// Which part of a run to keep, and how to prune its call paths. Names are as a user types them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub thread: Option<u32>,
    pub scope: Scope,
    pub privilege: Option<Privilege>,
    /// Drops the paths through any of these functions.
    pub remove: Vec<String>,
    /// Keeps only the paths through one of these functions, from there down.
    pub focus: Vec<String>,
    /// Keeps only the paths through one of these functions, from there up.
    pub focus_callers: Vec<String>,
    /// Takes these functions out of every path, and gives their cost to their callers.
    pub charge: Vec<String>,
    pub charge_libraries: Vec<String>,
    /// Charges the calls within each of these libraries to the function by which it was entered.
    pub flatten_libraries: Vec<String>,
}

/// Which rows are hidden.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most rows at the top, and under any one row.
    pub top: Option<usize>,
    /// The most levels of rows.
    pub depth: Option<usize>,
    /// The least that a row may cost, as a percentage of all that is selected.
    pub least_percent: f64,
}
