// The tree as a flame graph, with callers above what they called.

import { greatest } from "d3-array";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { FAMILIES } from "../../lib/causes";
import { isTimed, useProfile } from "../../lib/context";
import { exact, percent } from "../../lib/format";
import { adjust, go, numberIn } from "../../lib/route";
import { px, useSize } from "../../lib/size";
import { Legend } from "../../parts/Bars";
import type { ViewProps } from "../../parts/Shell";
import { useColours } from "./colours";
import type { Node } from "./mine";
import { type ContentProps, Mining } from "./Mining";
import { costly } from "./outline";

const HEIGHT = 23;

/** In pixels. */
const NARROWEST = 1.5;

interface Box {
  node: Node;
  depth: number;
  left: number;
  width: number;
}

const inOrder = (node: Node): Node[] => costly(node).sort((a, b) => b.total - a.total);

/** From the root down. */
function callers({ parent }: Node): Node[] {
  const above: Node[] = [];
  for (let node = parent; node; node = node.parent) above.push(node);
  return above.reverse();
}

/** A box as the address names it: the functions on the way from the root. */
const pathTo = (node: Node): string =>
  [...callers(node), node]
    .slice(1)
    .map((it) => it.fn)
    .join(".");

/** It stops where the path leaves the tree, as it may after mining. */
function along(root: Node, path: string): Node {
  let node = root;
  for (const fn of path.split(".")) {
    const child = node.children.get(parseInt(fn));
    if (!child?.total) break;
    node = child;
  }
  return node;
}

/** `zoomed` and its callers fill the width. */
function layOut(zoomed: Node, width: number): Box[] {
  const above = callers(zoomed);
  const boxes = above.map((node, depth) => ({ node, depth, left: 0, width }));
  const pending = [{ node: zoomed, depth: above.length, left: 0, width }];
  for (let box; (box = pending.pop());) {
    boxes.push(box);
    let left = box.left;
    for (const node of inOrder(box.node)) {
      const share = (node.total / zoomed.total) * width;
      if (share >= NARROWEST) pending.push({ node, depth: box.depth + 1, left, width: share });
      left += share;
    }
  }
  return boxes;
}

function neighbour(node: Node, key: string): Node | null | undefined {
  const siblings = node.parent ? inOrder(node.parent) : [];
  const beside = (step: number): Node | undefined => siblings[siblings.indexOf(node) + step];
  return {
    ArrowUp: node.parent,
    ArrowDown: inOrder(node)[0],
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
  }[key];
}

function Graph({ params, mined, functions, matches }: ContentProps): VNode {
  const { root } = mined;
  const hasCauses = isTimed(useProfile());
  const [element, { width }] = useSize();
  const zoomed = along(root, params.get("zoom") ?? "");
  const [picked, setPicked] = useState(root);
  // A function that was selected elsewhere stands for its widest box.
  const fn = numberIn(params, "fn") ?? root.fn;
  const widest = useMemo(
    () =>
      greatest(
        mined.nodes.filter((it) => it.fn === fn),
        (it) => it.total,
      ),
    [mined, fn],
  );
  const isPicked = picked.fn === fn && (callers(picked)[0] ?? picked) === root;
  const selected = isPicked ? picked : (widest ?? root);
  const boxes = useMemo(() => layOut(zoomed, width - 24), [zoomed, width]);
  const colours = useColours();
  useEffect(() => {
    element.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [element, selected]);

  const name = (node: Node): string => functions[node.fn]?.name ?? "All";
  const describe = (node: Node): string =>
    `${name(node)}: ${exact(node.total)} (${percent(node.total, root.total)}), ` +
    `${exact(node.own)} of them its own`;
  const select = (node: Node, zooms: boolean): void => {
    const isShown = boxes.some((box) => box.node === node);
    const fn = node === root ? null : node.fn;
    setPicked(node);
    if (node !== zoomed && (zooms || !isShown)) go({ fn, zoom: pathTo(node) || null });
    else adjust({ fn });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" || event.key === "Escape")
      select(event.key === "Enter" ? selected : root, true);
    else if (event.key.startsWith("Arrow"))
      select(neighbour(selected, event.key) ?? selected, false);
    else return;
    event.preventDefault();
  };
  const depth = boxes.reduce((most, box) => Math.max(most, box.depth), 0);
  const families = FAMILIES.filter((it) => boxes.some((box) => colours[box.node.fn] === it.colour));
  return (
    <>
      <div
        ref={element}
        class="flame"
        role="tree"
        aria-label="Flame graph"
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: px((depth + 1) * HEIGHT) }}>
          {boxes.map(({ node, depth, left, width }) => (
            <div
              role="treeitem"
              class={`frame ${matches ? (matches(node.fn) ? "orange" : "dim") : (colours[node.fn] ?? "neutral")}`}
              aria-level={depth + 1}
              aria-selected={node === selected}
              title={describe(node)}
              style={{ left: px(left), top: px(depth * HEIGHT), width: px(width) }}
              onClick={() => select(node, node === selected || node.total > zoomed.total)}
            >
              {width > 28 && name(node)}
              {width > 180 && <span> {percent(node.total, root.total)}</span>}
            </div>
          ))}
        </div>
      </div>
      <footer class="status pale">
        <output>{describe(selected)}</output>
        <span class="faint">Click twice, or press Enter, to zoom. Escape zooms out.</span>
        {hasCauses && (
          <Legend
            parts={[
              { name: "Main cause of own cycles:", colour: "none" },
              ...families,
              { name: "Hardly any", colour: "neutral" },
            ]}
          />
        )}
      </footer>
    </>
  );
}

export function FlameView({ params }: ViewProps): VNode {
  return <Mining params={params} Content={Graph} />;
}
