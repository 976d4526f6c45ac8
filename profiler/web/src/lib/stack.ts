import type { Tree } from "../data/profile";

/** The functions from a root down to `path`. */
export function stackOf(tree: Tree, path: number | null): number[] {
  const functions = [];
  for (let at = path ?? -1; at >= 0; at = tree.parent[at]!) functions.push(tree.function[at]!);
  return functions.reverse();
}
