// Each instruction's way through the pipeline, a cycle to a column.

import { pairs, range } from "d3-array";
import type { VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import type { Execution, Span } from "../../data/pipelines";
import { cyclesOf, familyOf, ranked } from "../../lib/causes";
import { CausesContext } from "../../lib/context";
import { counted, exact } from "../../lib/format";
import { px } from "../../lib/size";
import { type Column, Grid } from "../../parts/Grid";
import { codeLink } from "../../parts/Places";

const CELL = 15;

/** Cycles in which no instruction changes stage shrink to a few columns, if there are more than this. */
const LONG_WAIT = 6;
const SHRUNK = 3;

/** A stage that is only waiting is a line. The others are boxes with their letter. */
const LOOKS: Record<string, string> = {
  F: "box sky",
  D: "box blue",
  I: "box pink",
  E: "box orange",
  "?": "box yellow",
  C: "box green",
  X: "box green",
  T: "box grey",
  ".": "wait dotted grey",
  "=": "wait red",
  "-": "wait grey",
};

interface Ruler {
  /** Where each cycle begins in which something changes. */
  left: Map<number, number>;
  marks: VNode[];
  width: number;
}

function rule(rows: Execution[]): Ruler {
  const edges = new Set(rows.flatMap((row) => row.spans.flatMap((span) => [span.from, span.to])));
  const ruler: Ruler = { left: new Map([[0, 0]]), marks: [], width: 0 };
  const mark = (text: string, column: number, columns: number): number =>
    ruler.marks.push(
      <span
        class={columns > 1 ? "skip" : "cycle"}
        style={{ left: px(ruler.width + column * CELL), width: px(columns * CELL) }}
      >
        {text}
      </span>,
    );
  for (const [from, to] of pairs([...edges.add(0)].sort((a, b) => a - b))) {
    const isLong = to - from > LONG_WAIT;
    if (isLong) mark(`⋯${to - from}⋯`, 0, SHRUNK);
    else
      range(from, to).forEach((cycle) => cycle % 5 === 0 && mark(String(cycle), cycle - from, 1));
    ruler.width += CELL * (isLong ? SHRUNK : to - from);
    ruler.left.set(to, ruler.width);
  }
  return ruler;
}

function Stage({ span, left }: { span: Span; left: Ruler["left"] }): VNode {
  const look = LOOKS[span.letter] ?? "box grey";
  const from = left.get(span.from)!;
  return (
    <span
      class={`stage ${look}`}
      style={{ left: px(from), width: px(left.get(span.to)! - from) }}
      title={`Cycle ${span.from}: ${span.meaning} (${counted(span.to - span.from, "cycle")})`}
    >
      {look.startsWith("box") && span.letter}
    </span>
  );
}

export function Diagram({ rows }: { rows: Execution[] }): VNode {
  const causes = useContext(CausesContext);
  const [selected, onSelect] = useState(-1);
  const { left, marks, width } = useMemo(() => rule(rows), [rows]);
  const meanings = new Map(
    rows.flatMap((row) => row.spans.map((span) => [span.letter, span.meaning])),
  );
  const charged = (row: Execution): VNode | undefined => {
    const cause = causes[ranked(row.causes)[0]?.[0] ?? -1];
    return (
      cause && (
        <span title={cause.label}>
          <i class={`swatch ${familyOf(cause).colour}`} /> {exact(cyclesOf(row.causes))} ·{" "}
          {cause.name}
        </span>
      )
    );
  };
  const columns: Column<Execution>[] = [
    {
      title: "Instruction",
      width: 230,
      kind: "code",
      cell: (row) => (
        <span title={`${row.address}  ${row.text}`}>
          <span class="chain">{row.isOnChain && "◆"}</span>
          {row.text}
        </span>
      ),
    },
    { title: "Unit", width: 76, kind: "faint", cell: (row) => row.units.join(" ") },
    {
      title: "Cycles charged",
      hint: "The cycles that the profile charges to it",
      width: 140,
      cell: charged,
    },
    {
      title: "Cycle",
      head: marks,
      width: width + 24,
      grow: 1,
      kind: "chart",
      cell: (row) => row.spans.map((span) => <Stage span={span} left={left} />),
    },
  ];
  const producers = rows[selected]?.producers ?? [];
  return (
    <div class="diagram" style={{ "--cell": px(CELL) }}>
      <ul class="legend">
        {Object.keys(LOOKS)
          .filter((letter) => meanings.has(letter))
          .map((letter) => (
            <li>
              <span class={`stage ${LOOKS[letter]}`}>
                {LOOKS[letter]!.startsWith("box") && letter}
              </span>
              {meanings.get(letter)}
            </li>
          ))}
        {rows.some((row) => row.isOnChain) && (
          <li>
            <span class="chain">◆</span> on the longest chain
          </li>
        )}
      </ul>
      <Grid
        columns={columns}
        rows={rows}
        selected={selected}
        onSelect={onSelect}
        label="Pipeline"
        across={(row) => left.get(row.spans[0]?.from ?? 0) ?? 0}
        fit={Math.min(rows.length + 1, 24)}
        onOpen={(row) => row.function !== null && (location.hash = codeLink(row))}
        look={(row, index) => ({
          class: [
            row.iteration !== null ? "begins-iteration" : row.beginsGroup ? "begins-group" : "",
            producers.includes(index) ? "linked" : "",
          ].join(" "),
        })}
      />
      <p class="about">
        Select a row to see which earlier ones it reads from. A solid line begins an iteration
        {rows.some((row) => row.beginsGroup) && ", and a dashed one a dispatch group"}.
      </p>
    </div>
  );
}
