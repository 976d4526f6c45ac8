//! One row for each function, summed from the call tree.

use std::collections::BTreeMap;

use porbeagle_sim::{CallPath, Function};

use super::{Place, Tally};
use crate::symbols::{LineFinder, Name, SourceLine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FunctionKind {
    /// Guest code with a symbol.
    Function,
    /// Guest code without one, named after the address at which it was entered.
    Unnamed,
    /// Work of the emulated system, whose cycles are estimates.
    System,
}

pub struct FunctionRow {
    pub kind: FunctionKind,
    pub name: Name,
    pub address: Option<u64>,
    pub source: Option<SourceLine>,
    /// Unmarked, then marked.
    pub calls: [u64; 2],
    /// What its own instructions cost.
    pub own: Tally,
    /// The same with all that it called. Recursion is counted once.
    pub total: Tally,
    size: Option<u64>,
}

impl FunctionRow {
    fn new(function: &Function, lines: &mut LineFinder) -> Self {
        let (kind, name, address, size) = match *function {
            Function::Named { ref name, address, size } => {
                (FunctionKind::Function, Name::of_symbol(name), Some(address), Some(size))
            }
            Function::Unnamed { address } => {
                (FunctionKind::Unnamed, Name::plain(format!("{address:#x}")), Some(address), None)
            }
            Function::System { ref label } => {
                (FunctionKind::System, Name::plain(format!("[{label}]")), None, None)
            }
        };
        let source = address.and_then(|address| lines.outermost(address));
        let (calls, own, total) = Default::default();
        Self { kind, name, address, source, calls, own, total, size }
    }

    /// Where it starts. A system row is nowhere.
    pub fn place(&self) -> Option<Place<'_>> {
        let (function, source) = (Some(&self.name), self.source.as_ref());
        self.address.map(|address| Place { address, function, source })
    }
}

pub struct Functions {
    /// In the order in which they were first entered.
    pub rows: Vec<FunctionRow>,
    by_address: BTreeMap<u64, usize>,
}

impl Functions {
    pub fn new(functions: &[Function], paths: &[CallPath], lines: &mut LineFinder) -> Self {
        let mut rows: Vec<_> = functions.iter().map(|each| FunctionRow::new(each, lines)).collect();
        add_paths(&mut rows, paths);
        let starts = rows.iter().enumerate().filter_map(|(index, row)| Some((row.address?, index)));
        Self { by_address: starts.collect(), rows }
    }

    /// Code with no symbol is taken to run on to the next function.
    pub fn holding(&self, address: u64) -> Option<&FunctionRow> {
        let (start, &index) = self.by_address.range(..=address).next_back()?;
        Some(&self.rows[index]).filter(|row| row.size.is_none_or(|size| address - start < size))
    }
}

/// Walks the tree depth first. A function's total grows by all that is charged between entering its
/// outermost node and leaving that node again.
fn add_paths(rows: &mut [FunctionRow], paths: &[CallPath]) {
    enum Step {
        Enter(usize),
        Leave,
    }
    let mut children = vec![Vec::new(); paths.len()];
    let mut steps = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        match path.parent {
            Some(parent) => children[parent as usize].push(index),
            None => steps.push(Step::Enter(index)),
        }
    }
    let mut times_open = vec![0_u32; rows.len()];
    let mut open: Vec<(usize, Tally)> = Vec::new();
    while let Some(step) = steps.pop() {
        if let Step::Enter(index) = step {
            let CallPath { function, calls, counts, .. } = paths[index];
            let row = &mut rows[function as usize];
            row.own += Tally(counts);
            row.calls = [row.calls[0] + calls[0], row.calls[1] + calls[1]];
            times_open[function as usize] += 1;
            open.push((function as usize, Tally(counts)));
            steps.push(Step::Leave);
            steps.extend(children[index].iter().copied().map(Step::Enter));
        } else if let Some((function, beneath)) = open.pop() {
            times_open[function] -= 1;
            if times_open[function] == 0 {
                rows[function].total += beneath;
            }
            if let Some((_, callers)) = open.last_mut() {
                *callers += beneath;
            }
        }
    }
}
