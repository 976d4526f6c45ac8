// Arranges mined stacks as the rows of a flat, heavy or tree table. A row's children are made when it
// is first opened.

import { group, sum } from "d3-array";
import type { Mined, Node } from "./mine";

export interface Branch {
  fn: number;
  parent: Branch | null;
  depth: number;
  /** The callers in a heavy view have none. */
  own: number | null;
  /** In a heavy view, the part of the top row that came this way. */
  total: number;
  calls: number | null;
  /** In a tree. */
  node?: Node;
  isLeaf: boolean;
  children: () => Branch[];
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

const under = (parent: Branch | null) => ({ parent, depth: parent ? parent.depth + 1 : 0 });

export const costly = (node: Node): Node[] =>
  [...node.children.values()].filter((it) => it.total > 0);

export function flat({ root }: Mined): Branch[] {
  const rows = new Map<number, Branch>();
  const open: number[] = [];
  const isOpen = new Set<number>();
  const pending = [...root.children.values()].map((node) => ({ node, above: 0 }));
  for (let next; (next = pending.pop());) {
    const { fn, own, total, calls, children } = next.node;
    open.splice(next.above).forEach((closed) => isOpen.delete(closed));
    const blank = {
      fn,
      ...under(null),
      own: 0,
      total: 0,
      calls: 0,
      isLeaf: true,
      children: () => [],
    };
    const row = rows.get(fn) ?? blank;
    rows.set(fn, row);
    row.own! += own;
    row.calls! += calls;
    // Only the outermost call counts, so that recursion does so once.
    if (!isOpen.has(fn)) {
      isOpen.add(fn);
      open.push(fn);
      row.total += total;
    }
    for (const node of children.values()) pending.push({ node, above: open.length });
  }
  return [...rows.values()].filter((row) => row.total > 0);
}

export function tree({ root }: Mined): Branch[] {
  const below = (above: Node, parent: Branch | null): Branch[] =>
    costly(above).map((node) => {
      const { fn, own, total, calls } = node;
      const children = once(() => below(node, branch));
      const branch: Branch = {
        fn,
        own,
        total,
        calls,
        node,
        ...under(parent),
        isLeaf: own === total,
        children,
      };
      return branch;
    });
  return below(root, null);
}

export function heavy({ root, nodes }: Mined): Branch[] {
  type Strand = { node: Node; cost: number };
  const gather = (all: Strand[], parent: Branch | null): Branch[] =>
    [...group(all, (strand) => strand.node.fn)].map(([fn, strands]) => {
      const total = sum(strands, (strand) => strand.cost);
      const going = strands.filter(({ node }) => node.parent !== root);
      const climbed = (): Strand[] => going.map(({ node, cost }) => ({ node: node.parent!, cost }));
      const branch: Branch = {
        fn,
        own: parent ? null : total,
        total,
        calls: null,
        ...under(parent),
        isLeaf: going.length === 0,
        children: once(() => gather(climbed(), branch)),
      };
      return branch;
    });
  const leaves = nodes.filter((node) => node.own > 0);
  return gather(
    leaves.map((node) => ({ node, cost: node.own })),
    null,
  );
}

/** The nodes that match, and all above them. */
export function leadingTo({ nodes }: Mined, matches: (fn: number) => boolean): Set<Node> {
  const found = new Set<Node>();
  for (const node of nodes.toReversed()) {
    if (node.total > 0 && (found.has(node) || matches(node.fn))) found.add(node).add(node.parent!);
  }
  return found;
}

/** The rows in sight, depth first. `arrange` picks and sorts each row's children. */
export function unfold(
  roots: Branch[],
  isOpen: (branch: Branch) => boolean,
  arrange: (branches: Branch[]) => Branch[],
): Branch[] {
  const rows: Branch[] = [];
  const pending = arrange(roots).toReversed();
  for (let row; (row = pending.pop());) {
    rows.push(row);
    if (!row.isLeaf && isOpen(row))
      arrange(row.children())
        .toReversed()
        .forEach((it) => pending.push(it));
  }
  return rows;
}
