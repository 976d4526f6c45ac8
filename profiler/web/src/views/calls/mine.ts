// Applies a selection to the call paths, by the rules of the command's `view/mining.rs`.

import type { Tree } from "../../data/profile";

export interface Selection {
  by: string;
  scope: string;
  thread: number | null;
  privilege: string | null;
  focus: number[];
  callers: number[];
  charge: number[];
  remove: number[];
  chargeLibraries: string[];
  flattenLibraries: string[];
}

/** One sequence of callers. No function directly follows itself. */
export interface Node {
  fn: number;
  parent: Node | null;
  children: Map<number, Node>;
  own: number;
  total: number;
  calls: number;
}

export interface Mined {
  /** It stands for no function. */
  root: Node;
  /** A parent comes before its children. */
  nodes: Node[];
  /** What the selection left out. */
  omitted: number;
}

/** What has become of a path. */
interface Fate {
  isRemoved: boolean;
  isInFocus: boolean;
  /** Whether it has reached a function whose callers are the focus. */
  hasArrived: boolean;
  /** Its own, or the one that it was charged to. */
  node: Node | null;
  isCharged: boolean;
  /** Whether anything from here down was selected. */
  isBusy: boolean;
}

const newNode = (fn: number, parent: Node | null): Node => ({
  fn,
  parent,
  children: new Map<number, Node>(),
  own: 0,
  total: 0,
  calls: 0,
});

export function mine(tree: Tree, selection: Selection, libraryOf: (fn: number) => string): Mined {
  const { focus, callers, charge, remove, chargeLibraries, flattenLibraries } = selection;
  const mined: Mined = { root: newNode(-1, null), nodes: [], omitted: 0 };
  const descend = (parent: Node, fn: number): Node => {
    let node = parent.fn === fn ? parent : parent.children.get(fn);
    if (!node) {
      parent.children.set(fn, (node = newNode(fn, parent)));
      mined.nodes.push(node);
    }
    return node;
  };
  const isCharged = (above: Fate, caller: Node, fn: number): boolean =>
    above.hasArrived ||
    charge.includes(fn) ||
    chargeLibraries.includes(libraryOf(fn)) ||
    (flattenLibraries.includes(libraryOf(fn)) && libraryOf(caller.fn) === libraryOf(fn));

  const by = tree.counts.indexOf(selection.by);
  const halves = tree.halves.filter((_, half) => selection.scope !== ["marked", "unmarked"][half]);
  const fates: Fate[] = [];
  tree.function.forEach((fn, path) => {
    const above = fates[tree.parent[path]!];
    const fate: Fate = {
      isRemoved: above?.isRemoved || remove.includes(fn),
      isInFocus: above?.isInFocus || focus.includes(fn) || focus.length === 0,
      hasArrived: above?.hasArrived ?? false,
      node: above?.node ?? null,
      isCharged: !!above?.node && isCharged(above, above.node, fn),
      isBusy: false,
    };
    if (fate.isInFocus) {
      fate.hasArrived ||= callers.includes(fn);
      if (!fate.isCharged) fate.node = descend(fate.node ?? mined.root, fn);
    }
    fates.push(fate);

    const isWanted =
      !fate.isRemoved &&
      (fate.hasArrived || callers.length === 0) &&
      (selection.thread ?? tree.thread[path]) === tree.thread[path] &&
      selection.privilege !== ["supervisor", "user"][tree.supervisor[path]!];
    for (const half of tree.halves) {
      const cost = half.counts[by]![path]!;
      if (isWanted && fate.node && halves.includes(half)) {
        fate.node.own += cost;
        fate.isBusy ||= half.counts.some((column) => column[path]! > 0);
      } else {
        mined.omitted += cost;
      }
    }
  });

  for (let path = fates.length - 1; path >= 0; path--) {
    const { isBusy, isCharged, node } = fates[path]!;
    const above = fates[tree.parent[path]!];
    if (above) above.isBusy ||= isBusy;
    if (isBusy && !isCharged && node) halves.forEach((half) => (node.calls += half.calls[path]!));
  }
  for (const node of mined.nodes.toReversed()) {
    node.total += node.own;
    node.parent!.total += node.total;
  }
  return mined;
}
