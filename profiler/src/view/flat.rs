//! The flat view: one row for each frame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use porbeagle_sim::Counts;

use super::cost::{Cost, add, is_nothing};
use super::outline::{has_calls, shown};
use super::stacks::{Body, ROOT, Stacks};
use super::{Options, Row, Subject};

/// What a body has to do with one frame.
#[derive(Default)]
struct Share {
    /// The cost of its parts that have the frame.
    cost: Cost,
    /// The cost of the whole body under callers that have it too, and so have counted it.
    counted: Counts,
}

pub fn rows(stacks: &Stacks, options: &Options) -> Vec<Row> {
    let row = |subject, calls| {
        let (parent, depth, own, total) = Default::default();
        Row { subject, parent, depth, own, total, calls }
    };
    let mut rows =
        Vec::from_iter((0..stacks.frames.len()).map(|frame| {
            row(Subject::Frame(frame), has_calls(stacks, options, frame).then_some(0))
        }));
    let mut shares = Vec::from_iter(stacks.bodies.iter().map(shares));
    add_callers(stacks, &mut rows, &mut shares);
    for (body, shares) in stacks.bodies.iter().zip(shares) {
        for (chain, cost) in body.chains.iter().zip(&body.costs) {
            rows[chain[chain.len() - 1]].own += cost;
        }
        for (frame, Share { cost, counted }) in shares {
            let rest = Counts::from_fn(|event| body.total[event] - counted[event]);
            let is_new = is_nothing(&counted);
            rows[frame].total += &if is_new { cost } else { cost.apportion(&[rest, counted])[0] };
        }
    }
    rows.retain(|row| !is_nothing(&row.total.counts) || !is_nothing(&row.own.counts));
    // Self costs come from sites and the totals of callers from paths, which can differ a little.
    for Row { own, total, .. } in &mut rows {
        total.counts = Counts::from_fn(|event| {
            total.counts[event].min(stacks.nodes[ROOT].total[event]).max(own.counts[event])
        });
    }

    rows.sort_by_key(|row| Reverse([row.own, row.total].map(|cost| cost.counts[options.by])));
    let kept = shown(stacks, options, 0, rows.iter().map(|row| &row.own));
    let rest = rows.split_off(kept);
    if !rest.is_empty() {
        let mut hidden = row(Subject::Hidden(rest.len()), None);
        rest.iter().for_each(|row| hidden.own += &row.own);
        rows.push(Row { total: hidden.own, ..hidden });
    }
    rows
}

fn shares(body: &Body) -> BTreeMap<usize, Share> {
    let mut shares = BTreeMap::<_, Share>::new();
    for (chain, cost) in body.chains.iter().zip(&body.costs) {
        for (index, &frame) in chain.iter().enumerate() {
            if !chain[..index].contains(&frame) {
                shares.entry(frame).or_default().cost += cost;
            }
        }
    }
    // However the body was split, a frame that all its parts have gets all of it.
    for frame in &body.chains[0][..body.shared] {
        shares.entry(*frame).or_default().cost.is_estimate = Default::default();
    }
    shares
}

/// Gives each frame the total of its outermost nodes, so that recursion counts once.
fn add_callers(stacks: &Stacks, rows: &mut [Row], shares: &mut [BTreeMap<usize, Share>]) {
    let (mut open, mut is_open) = (Vec::new(), vec![false; rows.len()]);
    let mut pending = Vec::from_iter(stacks.nodes[ROOT].children.iter().map(|&node| (node, 0)));
    while let Some((node, open_above)) = pending.pop() {
        open.drain(open_above..).for_each(|frame: usize| is_open[frame] = false);
        let node = &stacks.nodes[node];
        let row = &mut rows[node.frame];
        row.calls = row.calls.map(|calls| calls + node.calls);
        if !std::mem::replace(&mut is_open[node.frame], true) {
            open.push(node.frame);
            row.total += &node.total.into();
        }
        for (body, counts) in &node.spent {
            let shares = &mut shares[*body];
            if shares.len() < open.len() {
                let repeats = shares.iter_mut().filter(|(frame, _)| is_open[**frame]);
                repeats.for_each(|(_, share)| add(&mut share.counted, counts));
            } else {
                for &frame in &open {
                    shares.get_mut(&frame).into_iter().for_each(|it| add(&mut it.counted, counts));
                }
            }
        }
        pending.extend(node.children.iter().map(|&child| (child, open.len())));
    }
}
