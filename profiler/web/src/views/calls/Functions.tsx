// The flat, heavy and tree tables.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FunctionRow } from "../../data/profile";
import { isTimed, useProfile } from "../../lib/context";
import { exact } from "../../lib/format";
import { adjust, choiceIn, go, numberIn } from "../../lib/route";
import { px } from "../../lib/size";
import { Share, Why } from "../../parts/Bars";
import { Segments } from "../../parts/Controls";
import { type Column, comparer, Grid } from "../../parts/Grid";
import type { ViewProps } from "../../parts/Shell";
import { figures } from "../../parts/Table";
import { Empty } from "../../parts/Text";
import { type ContentProps, Mining } from "./Mining";
import { type Branch, flat, heavy, leadingTo, tree, unfold } from "./outline";

const SHAPES = { flat, heavy, tree };
type Shape = keyof typeof SHAPES;

/** A row of a tree starts open if it has this share of the cost. */
const OPEN_SHARE = 0.05;

/** Past this level rows are indented no further, so that their names stay in sight. */
const DEEPEST_INDENT = 28;

const shapeIn = (params: URLSearchParams): Shape =>
  choiceIn(params, "shape", ["flat", "heavy", "tree"]);

function columnsOf(
  shape: Shape,
  functions: FunctionRow[],
  whole: number,
  hasCauses: boolean,
): Column<Branch>[] {
  const share = (title: string, hint: string, cost: (row: Branch) => number): Column<Branch> => ({
    title,
    hint,
    width: 132,
    kind: "figure",
    order: cost,
    cell: (row) => <Share part={cost(row)} whole={whole} />,
  });
  const about = (row: Branch): FunctionRow => functions[row.fn]!;
  const text = (title: string, field: (row: FunctionRow) => string): Column<Branch> => ({
    title,
    width: 110,
    grow: 1,
    kind: "faint",
    cell: (row) => <span title={field(about(row))}>{field(about(row))}</span>,
    order: (row) => field(about(row)),
  });
  const name: Column<Branch> = {
    title: "Function",
    width: 240,
    grow: shape === "tree" ? 5 : 3,
    order: (row) => about(row).name,
    cell: (row) => (
      <span
        title={about(row).fullName}
        style={{ paddingLeft: px(12 * Math.min(row.depth, DEEPEST_INDENT)) }}
      >
        {shape !== "flat" && <i class="twisty" />}
        {row.depth > DEEPEST_INDENT && <span class="faint">{row.depth + 1} </span>}
        <span class={about(row).isSimulated ? undefined : "estimated"}>{about(row).name}</span>
      </span>
    ),
  };
  const why: Column<Branch> = {
    title: "Why",
    hint: "The causes of its own cycles, on all its paths",
    width: 150,
    cell: (row) => row.own !== null && <Why causes={about(row).causes} />,
  };
  const own = share("Self", "What its own instructions cost", (row) => row.own ?? 0);
  const total = share("Total", "With all that it called", (row) => row.total);
  const calls = figures<Branch>("Calls", (row) => row.calls, exact, 92);
  const byCaller = share(
    "Self",
    "Under a function, the part of its cost that came by each caller",
    (row) => row.total,
  );
  const source = text(
    "Source",
    (row) => row.source ?? (row.isSimulated ? "" : row.address ? "not simulated" : "estimate"),
  );
  const rest = [...(hasCauses ? [why] : []), source, text("Library", (row) => row.library)];
  return {
    flat: [own, total, calls, name, ...rest],
    heavy: [byCaller, name, ...rest],
    tree: [total, own, calls, name, source],
  }[shape];
}

function Outline({ params, mined, functions, matches, isRun }: ContentProps): VNode {
  const shape = shapeIn(params);
  const whole = mined.root.total;
  const hasCauses = isTimed(useProfile()) && isRun;
  const roots = useMemo(() => SHAPES[shape](mined), [shape, mined]);
  const columns = useMemo(
    () => columnsOf(shape, functions, whole, hasCauses),
    [shape, functions, whole, hasCauses],
  );
  const title = choiceIn(
    params,
    "sort",
    columns.map((it) => it.title),
  );
  const isReversed = params.has("reversed");
  const [toggled, setToggled] = useState(new Map<Branch, boolean>());
  const [picked, setPicked] = useState<Branch | null>(null);

  const { rows, isOpen } = useMemo(() => {
    const found = matches && shape === "tree" ? leadingTo(mined, matches) : null;
    const heaviest = roots.reduce((most, row) => Math.max(most, row.total), 0);
    const startsOpen = (row: Branch): boolean => {
      if (found) return row.children().some((child) => found.has(child.node!));
      if (shape === "tree") return row.total >= OPEN_SHARE * whole;
      return row.parent
        ? row.depth < 6 && 2 * row.total > row.parent.total
        : row.total === heaviest;
    };
    const isOpen = (row: Branch): boolean => toggled.get(row) ?? startsOpen(row);
    const isKept = (row: Branch): boolean =>
      found
        ? found.has(row.node!) || toggled.has(row.parent!)
        : row.parent !== null || (matches?.(row.fn) ?? true);
    const compare = comparer(columns, { title, isReversed });
    const arrange = (all: Branch[]): Branch[] =>
      all.filter(isKept).sort((a, b) => compare(a, b) || b.total - a.total);
    return { rows: unfold(roots, isOpen, arrange), isOpen };
  }, [mined, roots, shape, whole, matches, toggled, columns, title, isReversed]);

  const fn = numberIn(params, "fn");
  // A function may have many rows. Back can change it, and leave the picked one behind.
  const index = picked?.fn === fn ? rows.indexOf(picked) : -1;
  const selected = index >= 0 ? index : rows.findIndex((row) => row.fn === fn);
  const select = (row: Branch): void => {
    setPicked(row);
    adjust({ fn: row.fn });
  };
  const toggle = (row: Branch): void => setToggled(new Map(toggled).set(row, !isOpen(row)));
  const onKey = (key: string): boolean => {
    const row = rows[selected];
    if (!row || shape === "flat" || !["ArrowLeft", "ArrowRight"].includes(key)) return false;
    if (!row.isLeaf && isOpen(row) === (key === "ArrowLeft")) toggle(row);
    else select((key === "ArrowLeft" ? row.parent : row.isLeaf ? null : rows[selected + 1]) ?? row);
    return true;
  };
  const onClick = ({ target }: MouseEvent): void => {
    const line = (target as Element).closest(".twisty")?.closest("[aria-expanded]");
    if (line) toggle(rows[Number(line.ariaRowIndex) - 2]!);
  };
  return rows.length === 0 ? (
    <Empty title="No function matches">Search for part of a name or of a file's name.</Empty>
  ) : (
    <div class="pane" onClick={onClick}>
      <Grid
        columns={columns}
        rows={rows}
        selected={selected}
        onKey={onKey}
        label="Functions"
        sort={{ title, isReversed }}
        onSort={(sort) => adjust({ sort: sort.title, reversed: sort.isReversed ? 1 : null })}
        onSelect={(index) => select(rows[index]!)}
        onOpen={(row) => functions[row.fn]?.address && go({ fn: row.fn }, "code")}
        look={(row) => ({
          class: shape === "tree" && matches?.(row.fn) ? "found" : undefined,
          level: shape === "flat" ? undefined : row.depth + 1,
          isOpen: row.isLeaf ? undefined : isOpen(row),
        })}
      />
    </div>
  );
}

export function Functions({ params }: ViewProps): VNode {
  const options = [
    ["flat", "Flat"],
    ["heavy", "Heavy"],
    ["tree", "Tree"],
  ] as const;
  const tools = <Segments label="Shape" param="shape" value={shapeIn(params)} options={options} />;
  return <Mining params={params} tools={tools} Content={Outline} />;
}
