//! Mined call paths as stacks of frames.
//!
//! A stack is a node in a tree of callers, followed by one part of a function. Pairing every node
//! with every part would take their product, so a view splits only what it shows.

use porbeagle_sim::{Counts, Site};
use rustc_hash::FxHashMap;

use super::Group;
use super::cost::{Cost, add};
use super::frames::{Chain, Frame, Frames};
use super::mining::{Mined, Position};
use crate::profile::Profile;

/// The node above all others, which has no frame.
pub const ROOT: usize = 0;

/// One sequence of callers. No frame directly follows itself.
#[derive(Default)]
pub struct Node {
    pub frame: usize,
    pub parent: usize,
    pub children: Vec<usize>,
    /// What was spent directly under these callers, and in which body.
    pub spent: Vec<(usize, Counts)>,
    /// The same with all that was spent under its children.
    pub total: Counts,
    pub calls: u64,
}

/// A function under one state of the mark, or one call in it to which cost was charged.
#[derive(Default)]
pub struct Body {
    /// The frames of each of its parts.
    pub chains: Vec<Chain>,
    /// What each part cost in the whole run.
    pub weights: Vec<Counts>,
    /// What each part cost on the selected paths.
    pub costs: Vec<Cost>,
    /// The nodes under which it ran.
    pub callers: Vec<usize>,
    /// What it cost under each of those.
    pub by_caller: Vec<Counts>,
    pub total: Counts,
    /// How many frames all its chains begin with.
    pub shared: usize,
}

pub struct Stacks {
    pub frames: Vec<Frame>,
    /// A parent comes before its children.
    pub nodes: Vec<Node>,
    pub bodies: Vec<Body>,
}

/// The sites of each function, and of none, by the state of the mark.
pub fn sites_by_function(profile: &Profile) -> FxHashMap<(Option<usize>, bool), Vec<&Site>> {
    let mut sites = FxHashMap::<_, Vec<_>>::default();
    for site in &profile.sites {
        sites.entry((profile.rows.index_of(site.address), site.marked)).or_default().push(site);
    }
    sites
}

struct Builder<'a> {
    frames: Frames<'a>,
    sites: FxHashMap<(Option<usize>, bool), Vec<&'a Site>>,
    nodes: Vec<Node>,
    node_ids: FxHashMap<(usize, usize), usize>,
    bodies: Vec<Body>,
    body_ids: FxHashMap<(Option<usize>, Position), usize>,
    /// By node and body, the place of the one among the callers of the other.
    slots: FxHashMap<(usize, usize), usize>,
}

impl Stacks {
    pub fn new(profile: &Profile, mined: &Mined, group: Group, inlines: bool) -> Self {
        let frames = Frames::new(profile, group, inlines);
        let is_divided = frames.divide_functions();
        let sites = if is_divided { sites_by_function(profile) } else { Default::default() };
        let (node_ids, bodies, body_ids, slots) = Default::default();
        let nodes = vec![Node::default()];
        let mut builder = Builder { frames, sites, nodes, node_ids, bodies, body_ids, slots };

        let mut callers = Vec::with_capacity(mined.steps.len());
        for step in &mined.steps {
            let node = step.parent.map_or(ROOT, |parent| {
                builder.descend(callers[parent], mined.steps[parent].function, step.site)
            });
            callers.push(node);
            if group == Group::Function {
                let entered = builder.descend(node, step.function, None);
                builder.nodes[entered].calls += step.calls;
            }
        }
        for charge in &mined.charges {
            let function = mined.steps[charge.step].function;
            let has_parts = is_divided && profile.rows.all[function].address.is_some();
            let position = if has_parts { charge.position } else { Position::At(None) };
            let body = builder.body(Some(function), position);
            builder.spend(callers[charge.step], body, &charge.counts);
        }
        let intact = mined.intact.filter(|_| is_divided);
        // A site can be charged although no path of its function was, as in code with no symbol.
        for site in profile.sites.iter().filter(|it| intact.is_some_and(|s| s.covers(it.marked))) {
            let function = profile.rows.index_of(site.address);
            builder.body(function, Position::Within { marked: site.marked });
        }
        builder.finish(intact.is_some())
    }
}

impl Builder<'_> {
    fn descend(&mut self, mut node: usize, function: usize, address: Option<u64>) -> usize {
        for &frame in self.frames.chain(Some(function), address).iter() {
            if node == ROOT || self.nodes[node].frame != frame {
                let (parent, new) = (node, self.nodes.len());
                node = *self.node_ids.entry((parent, frame)).or_insert(new);
                if node == new {
                    self.nodes.push(Node { frame, parent, ..Node::default() });
                    self.nodes[parent].children.push(new);
                }
            }
        }
        node
    }

    fn body(&mut self, function: Option<usize>, position: Position) -> usize {
        *self.body_ids.entry((function, position)).or_insert_with(|| {
            let (sites, address) = match position {
                Position::Within { marked } => (self.sites.get(&(function, marked)), None),
                Position::At(address) => (None, address),
            };
            let (mut body, mut parts) = (Body::default(), FxHashMap::default());
            for site in sites.into_iter().flatten() {
                let chain = self.frames.chain(function, Some(site.address));
                let part = *parts.entry(chain.clone()).or_insert_with(|| {
                    body.chains.push(chain);
                    body.weights.push(Counts::default());
                    body.chains.len() - 1
                });
                add(&mut body.weights[part], &site.counts());
            }
            if body.chains.is_empty() {
                body.chains.push(self.frames.chain(function, address));
                body.weights.push(Counts::default());
            }
            let first = &body.chains[0];
            let shared = |it: &Chain| it.iter().zip(&**first).take_while(|(a, b)| a == b).count();
            body.shared = body.chains.iter().map(shared).min().unwrap_or(0);
            self.bodies.push(body);
            self.bodies.len() - 1
        })
    }

    fn spend(&mut self, node: usize, body: usize, counts: &Counts) {
        let Body { callers, by_caller, total, .. } = &mut self.bodies[body];
        let slot = *self.slots.entry((node, body)).or_insert_with(|| {
            callers.push(node);
            by_caller.push(Counts::default());
            callers.len() - 1
        });
        add(&mut by_caller[slot], counts);
        add(total, counts);
    }

    /// If `is_intact`, the parts of functions cost just what their sites did.
    fn finish(self, is_intact: bool) -> Stacks {
        let Self { frames, mut nodes, mut bodies, body_ids, .. } = self;
        for ((_, position), id) in body_ids {
            let body = &mut bodies[id];
            body.costs = match position {
                Position::Within { .. } if is_intact => {
                    body.weights.iter().copied().map(Cost::from).collect()
                }
                _ => Cost::from(body.total).apportion(&body.weights),
            };
        }
        for (id, body) in bodies.iter().enumerate() {
            for (&node, counts) in body.callers.iter().zip(&body.by_caller) {
                nodes[node].spent.push((id, *counts));
                add(&mut nodes[node].total, counts);
            }
        }
        for node in (1..nodes.len()).rev() {
            let Node { parent, total, .. } = nodes[node];
            add(&mut nodes[parent].total, &total);
        }
        Stacks { frames: frames.all, nodes, bodies }
    }
}
