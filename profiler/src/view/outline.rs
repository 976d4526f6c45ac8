//! The heavy and tree views. A row is opened only if it is shown.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::cost::{Cost, is_nothing};
use super::stacks::{ROOT, Stacks};
use super::{FrameKind, Group, Options, Row, Shape, Subject};
use crate::wording;

/// About 200 MB of rows.
const MOST_ROWS: usize = 1_000_000;

/// How far some stacks have been followed. Each variant points at their next frame.
#[derive(Clone, Copy)]
enum Cursor {
    Node(usize),
    /// All parts of a body, while their chains agree.
    Body {
        body: usize,
        level: usize,
    },
    Part {
        body: usize,
        part: usize,
        level: usize,
    },
}

type Strand = (Cursor, Cost);

/// A row that has yet to be opened.
#[derive(Default)]
struct Branch {
    frame: usize,
    total: Cost,
    strands: Vec<Strand>,
}

pub fn tree(stacks: &Stacks, options: &Options) -> Result<Vec<Row>, String> {
    let follow = |(cursor, cost): Strand, next: &mut Vec<Strand>, own: &mut Cost| match cursor {
        Cursor::Node(node) => {
            let node = &stacks.nodes[node];
            let child = |&child: &usize| (Cursor::Node(child), stacks.nodes[child].total.into());
            next.extend(node.children.iter().map(child));
            for &(body, counts) in &node.spent {
                enter(stacks, body, 0, counts.into(), next, own);
            }
        }
        Cursor::Body { body, level } => enter(stacks, body, level + 1, cost, next, own),
        Cursor::Part { body, part, level } => {
            if level + 1 < stacks.bodies[body].chains[part].len() {
                next.push((Cursor::Part { body, part, level: level + 1 }, cost));
            } else {
                *own += &cost;
            }
        }
    };
    let mut roots = Vec::new();
    follow((Cursor::Node(ROOT), Cost::default()), &mut roots, &mut Cost::default());
    grow(stacks, options, roots, follow)
}

/// Goes down to `level` of a body, and splits `cost` between its parts where they diverge.
fn enter(
    stacks: &Stacks,
    body: usize,
    level: usize,
    cost: Cost,
    next: &mut Vec<Strand>,
    own: &mut Cost,
) {
    let parts = &stacks.bodies[body];
    if level < parts.shared {
        return next.push((Cursor::Body { body, level }, cost));
    }
    for (part, share) in cost.apportion(&parts.weights).into_iter().enumerate() {
        if level == parts.chains[part].len() {
            *own += &share;
        } else if share != Cost::default() {
            next.push((Cursor::Part { body, part, level }, share));
        }
    }
}

pub fn heavy(stacks: &Stacks, options: &Options) -> Result<Vec<Row>, String> {
    let follow = |(cursor, cost): Strand, next: &mut Vec<Strand>, ended: &mut Cost| {
        let mut climb = |node, cost| match node {
            ROOT => *ended += &cost,
            _ => next.push((Cursor::Node(node), cost)),
        };
        match cursor {
            Cursor::Node(node) => climb(stacks.nodes[node].parent, cost),
            Cursor::Part { body, part, level: level @ 1.. } => {
                next.push((Cursor::Part { body, part, level: level - 1 }, cost));
            }
            Cursor::Part { body, .. } | Cursor::Body { body, .. } => {
                let body = &stacks.bodies[body];
                if !body.callers.is_empty() {
                    let shares = body.callers.iter().zip(cost.apportion(&body.by_caller));
                    shares.for_each(|(&node, share)| climb(node, share));
                }
            }
        }
    };
    let leaves = stacks.bodies.iter().enumerate().flat_map(|(body, parts)| {
        parts.chains.iter().zip(&parts.costs).enumerate().map(move |(part, (chain, cost))| {
            (Cursor::Part { body, part, level: chain.len() - 1 }, *cost)
        })
    });
    grow(stacks, options, leaves.collect(), follow)
}

/// `follow` takes a strand past its frame. It adds to its last argument what ends there.
fn grow(
    stacks: &Stacks,
    options: &Options,
    roots: Vec<Strand>,
    follow: impl Fn(Strand, &mut Vec<Strand>, &mut Cost),
) -> Result<Vec<Row>, String> {
    let (mut rows, mut pending) = (Vec::new(), Vec::new());
    let whole = stacks.nodes[ROOT].total.into();
    let roots = gather(stacks, roots, &whole, &mut Cost::default());
    queue(stacks, options, roots, (None, 0), &mut pending);
    while let Some((mut row, mut strands)) = pending.pop() {
        let (mut below, mut ended) = (Vec::new(), Cost::default());
        while let Some(strand) = strands.pop() {
            if row.subject != Subject::Frame(frame(stacks, strand.0)) {
                below.push(strand);
                continue;
            }
            if let (Cursor::Node(node), Some(calls)) = (strand.0, &mut row.calls) {
                *calls += stacks.nodes[node].calls;
            }
            follow(strand, &mut strands, &mut ended);
        }
        let below = gather(stacks, below, &row.total, &mut ended);
        if options.shape == Shape::Tree {
            row.own += &ended;
        }
        queue(stacks, options, below, (Some(rows.len()), row.depth + 1), &mut pending);
        rows.push(row);
        if rows.len() + pending.len() > MOST_ROWS {
            return Err(format!(
                "this view has more than {} rows: raise --hide-below, or give --depth or --focus",
                wording::exact(MOST_ROWS as u64)
            ));
        }
    }
    Ok(rows)
}

fn frame(stacks: &Stacks, cursor: Cursor) -> usize {
    match cursor {
        Cursor::Node(node) => stacks.nodes[node].frame,
        Cursor::Body { body, level } => stacks.bodies[body].chains[0][level],
        Cursor::Part { body, part, level } => stacks.bodies[body].chains[part][level],
    }
}

/// Sorts by their next frame the strands that go on from a row, which cost `whole`.
fn gather(stacks: &Stacks, strands: Vec<Strand>, whole: &Cost, ended: &mut Cost) -> Vec<Branch> {
    let mut branches = FxHashMap::<usize, Branch>::default();
    for strand in strands {
        let frame = frame(stacks, strand.0);
        let branch = branches.entry(frame).or_insert_with(|| Branch { frame, ..Branch::default() });
        branch.total += &strand.1;
        branch.strands.push(strand);
    }
    let totals = branches.values_mut().map(|branch| &mut branch.total);
    whole.settle(&mut Vec::from_iter(totals.chain([ended])));
    branches.into_values().filter(|branch| !is_nothing(&branch.total.counts)).collect()
}

/// Queues the rows under one parent, with the first on top.
fn queue(
    stacks: &Stacks,
    options: &Options,
    mut branches: Vec<Branch>,
    (parent, depth): (Option<usize>, usize),
    pending: &mut Vec<(Row, Vec<Strand>)>,
) {
    branches.sort_by_key(|branch| (Reverse(branch.total.counts[options.by]), branch.frame));
    let kept = shown(stacks, options, depth, branches.iter().map(|branch| &branch.total));

    let is_tree = options.shape == Shape::Tree;
    let row = |subject, total: Cost, calls| {
        let is_own = if is_tree { matches!(subject, Subject::Hidden(_)) } else { depth == 0 };
        let own = if is_own { total } else { Cost::default() };
        Row { subject, parent, depth, own, total, calls }
    };
    let hidden = branches.split_off(kept);
    if !hidden.is_empty() {
        let mut total = Cost::default();
        hidden.iter().for_each(|branch| total += &branch.total);
        pending.push((row(Subject::Hidden(hidden.len()), total, None), Vec::new()));
    }
    for Branch { frame, total, strands } in branches.into_iter().rev() {
        let calls = (is_tree && has_calls(stacks, options, frame)).then_some(0);
        pending.push((row(Subject::Frame(frame), total, calls), strands));
    }
}

/// How many of the ranked `costs` at `depth` are within the limits.
pub fn shown<'a>(
    stacks: &Stacks,
    Options { by, limits, .. }: &Options,
    depth: usize,
    costs: impl Iterator<Item = &'a Cost>,
) -> usize {
    if limits.depth.is_some_and(|levels| depth >= levels) {
        return 0;
    }
    let least = limits.least_percent * stacks.nodes[ROOT].total[*by] as f64;
    let large = costs.take_while(|cost| 100.0 * cost.counts[*by] as f64 >= least);
    large.take(limits.top.unwrap_or(usize::MAX)).count()
}

pub fn has_calls(stacks: &Stacks, options: &Options, frame: usize) -> bool {
    options.group == Group::Function
        && matches!(stacks.frames[frame].kind, FrameKind::Function | FrameKind::System)
}
