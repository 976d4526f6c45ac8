//! A call graph: the cost of each function by instruction, and of each call that it makes.

use std::collections::BTreeMap;

use porbeagle_sim::Counts;

use super::Selection;
use super::cost::{Cost, add, is_nothing};
use super::mining::{Mined, Omission, Position, mine};
use super::stacks::sites_by_function;
use crate::profile::Profile;

pub struct Graph {
    /// By the same index as in the profile.
    pub functions: Vec<Vertex>,
    pub total: Counts,
    pub omitted: Vec<(Omission, Counts)>,
}

#[derive(Clone, Default)]
pub struct Vertex {
    /// By address, where that is known. They sum to the function's exact self cost.
    pub costs: BTreeMap<Option<u64>, Cost>,
    /// By call site and the function called.
    pub calls: BTreeMap<(Option<u64>, usize), Edge>,
}

#[derive(Clone, Default)]
pub struct Edge {
    pub calls: u64,
    /// Leaves out calls to a function that was already running, so that the edges into a function
    /// sum to its total.
    pub total: Counts,
}

impl Graph {
    pub fn new(profile: &Profile, selection: &Selection) -> Result<Self, String> {
        let mined = mine(profile, selection)?;
        let mut functions = vec![Vertex::default(); profile.rows.all.len()];
        let (mut spread, mut total) = (BTreeMap::<_, Counts>::new(), Counts::default());
        for charge in &mined.charges {
            let function = mined.steps[charge.step].function;
            let sum = match charge.position {
                Position::Within { marked } => spread.entry((function, marked)).or_default(),
                Position::At(site) => {
                    &mut functions[function].costs.entry(site).or_default().counts
                }
            };
            add(sum, &charge.counts);
            add(&mut total, &charge.counts);
        }
        let sites = sites_by_function(profile);
        for ((function, marked), counts) in spread {
            let costs = &mut functions[function].costs;
            let Some(sites) = sites.get(&(Some(function), marked)) else {
                *costs.entry(None).or_default() += &counts.into();
                continue;
            };
            let weights = Vec::from_iter(sites.iter().map(|site| site.counts()));
            for (site, share) in sites.iter().zip(Cost::from(counts).apportion(&weights)) {
                if !is_nothing(&share.counts) {
                    *costs.entry(Some(site.address)).or_default() += &share;
                }
            }
        }
        add_calls(&mined, &mut functions);
        Ok(Self { functions, total, omitted: mined.omitted })
    }
}

fn add_calls(Mined { steps, charges, .. }: &Mined, functions: &mut [Vertex]) {
    let mut totals = vec![Counts::default(); steps.len()];
    charges.iter().for_each(|charge| add(&mut totals[charge.step], &charge.counts));
    let (mut children, mut pending) = (vec![Vec::new(); steps.len()], Vec::new());
    for (index, step) in steps.iter().enumerate().rev() {
        let total = totals[index];
        match step.parent {
            _ if is_nothing(&total) => {}
            Some(parent) => {
                add(&mut totals[parent], &total);
                children[parent].push(index);
            }
            None => pending.push((index, 0)),
        }
    }
    let (mut open, mut times_open) = (Vec::new(), vec![0_u32; functions.len()]);
    while let Some((index, depth)) = pending.pop() {
        open.drain(depth..).for_each(|function: usize| times_open[function] -= 1);
        let step = &steps[index];
        if let Some(&caller) = open.last() {
            let edge = functions[caller].calls.entry((step.site, step.function)).or_default();
            edge.calls += step.calls;
            if times_open[step.function] == 0 {
                add(&mut edge.total, &totals[index]);
            }
        }
        times_open[step.function] += 1;
        open.push(step.function);
        pending.extend(children[index].iter().map(|&child| (child, depth + 1)));
    }
}
