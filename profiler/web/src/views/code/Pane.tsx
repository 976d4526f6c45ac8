// Source or assembly, coloured by heat, with a strip that maps the hot rows.

import { cumsum } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Code, Instruction, Timing } from "../../data/code";
import { countOf, covered, isTimed, useProfile } from "../../lib/context";
import { brief, exact, percent } from "../../lib/format";
import { link } from "../../lib/route";
import { px, useSize } from "../../lib/size";
import { fraction, Why } from "../../parts/Bars";
import { type Column, Grid, type Look } from "../../parts/Grid";
import { codeLink, functionLink } from "../../parts/Places";
import { Banner, heightOf } from "./Banner";
import { expanded, hasRun, type InstructionRow, type LineRow, type Row } from "./rows";

const MOST_MARKS = 150;
const DEEPEST_RAIL = 6;
const DIGIT_WIDTH = 8;

export const cycles = (range: Timing["latency"]): string | null =>
  range && (range[0] === range[1] ? String(range[0]) : range.join("–"));

function Disassembly({ of: { text, target } }: { of: Instruction }): VNode {
  const [, mnemonic = text, operands = ""] = /^(\S+)\s+(.*)$/.exec(text) ?? [];
  const isLinked = target && target.function !== null;
  const [, before = operands, number = ""] =
    /^(.*?)(\b(?:0x)?[0-9a-f]+h?)$/i.exec(target ? operands : "") ?? [];
  return (
    <span title={text}>
      <b class="mnemonic">{mnemonic}</b> {before}
      {isLinked ? (
        <a href={codeLink(target)}>{target.label ?? number}</a>
      ) : (
        (target?.label ?? number)
      )}
    </span>
  );
}

interface Props {
  isSource: boolean;
  rows: Row[];
  code: Code;
  by: string;
  selected: number;
  onSelect: (index: number) => void;
  isLinked: (row: Row) => boolean;
}

export function Pane({ isSource, rows, code, by, selected, onSelect, isLinked }: Props): VNode {
  const profile = useProfile();
  const [box, { width }] = useSize();
  const whole = countOf(profile, covered(profile).counts, by);
  const heights = useMemo(() => rows.map((row) => heightOf(row, width)), [rows, width]);
  const { costs, hottest } = useMemo(() => {
    const costs = rows.map((row) => ("cost" in row ? countOf(profile, row.cost.counts, by) : 0));
    const warm = [...costs.keys()].filter((index) => costs[index]! > 0);
    return { costs, hottest: warm.sort((a, b) => costs[b]! - costs[a]!) };
  }, [rows, profile, by]);
  const heat = (index: number): number => Math.sqrt(costs[index]! / (costs[hottest[0]!] ?? 1));
  const tops = useMemo(() => cumsum([0, ...heights]), [heights]);

  type Costed = InstructionRow | LineRow;
  const cost = (row: Costed): number => countOf(profile, row.cost.counts, by);
  const timing = (row: InstructionRow): Timing | undefined => code.timings[row.cost.timing ?? -1];
  const share: Column<Costed> = {
    title: "Self",
    hint: "Its share of the count in the whole run",
    width: 64,
    kind: "figure",
    cell: (row) =>
      cost(row) > 0 && <span title={exact(cost(row))}>{percent(cost(row), whole)}</span>,
  };
  const why: Column<Costed>[] =
    !isTimed(profile) || width < (isSource ? 700 : 520)
      ? []
      : [
          {
            title: "Why",
            hint: "The causes of its cycles",
            width: 150,
            cell: (row) => <Why causes={row.cost.causes} />,
          },
        ];
  const source: Column<LineRow>[] = [
    share,
    ...why,
    {
      title: "Line",
      width: 52,
      kind: "figure",
      cell: (row) => <span class="faint">{row.cost.number || ""}</span>,
    },
    {
      title: "Source",
      width: 200,
      grow: 1,
      kind: "code",
      cell: ({ cost: { number, text }, indent }) =>
        number === 0 ? (
          "(code that belongs to no line)"
        ) : (
          <span title={text?.trim()}>{expanded(text).slice(indent)}</span>
        ),
    },
  ];
  const extras: Column<InstructionRow>[] = [
    {
      title: "Latency",
      width: 64,
      kind: "figure",
      cell: (row) => cycles(timing(row)?.latency ?? null),
    },
    {
      title: "What it does",
      width: 150,
      grow: 1,
      kind: "faint",
      cell: (row) =>
        [code.meanings[row.cost.meaning ?? -1]?.[1], ...(timing(row)?.quirks ?? [])]
          .filter(Boolean)
          .join("; "),
    },
  ];
  const lastAddress = rows.findLast((row) => row.kind === "instruction")?.cost.address ?? "";
  const assembly: Column<InstructionRow>[] = [
    share,
    ...why,
    {
      title: "Ran",
      hint: "How often it ran",
      width: 60,
      kind: "figure",
      cell: (row) => hasRun(row.cost) && brief(countOf(profile, row.cost.counts, "instructions")),
    },
    {
      title: "Address",
      kind: "code faint",
      cell: (row) => row.cost.address.slice(2),
      width: 14 + DIGIT_WIDTH * Math.max(8, lastAddress.length - "0x".length),
    },
    {
      title: "Instruction",
      width: 200,
      grow: 1,
      kind: "code",
      cell: (row) => (
        <>
          <i class="rails" style={{ width: px(6 * Math.min(row.depth, DEEPEST_RAIL)) }} />
          <Disassembly of={row.cost} />
        </>
      ),
    },
    ...(width > 800 ? extras.slice(isTimed(profile) ? 0 : 1) : []),
  ];

  const look = (row: Row, index: number): Look => {
    if (!("cost" in row))
      return { class: `is-${row.kind}`, banner: <Banner row={row} code={code} by={by} /> };
    const beginsGroup = row.kind === "instruction" && timing(row)?.beginsGroup;
    const classes = [
      hasRun(row.cost) || "idle",
      isLinked(row) && "linked",
      beginsGroup && "begins-group",
    ];
    return { class: classes.filter((it) => typeof it === "string").join(" "), heat: heat(index) };
  };
  const onKey = (key: string): boolean => {
    const step = { n: 1, p: -1 }[key];
    const next = hottest[Math.max(0, hottest.indexOf(selected) + (step ?? 0))];
    if (step && next !== undefined) onSelect(next);
    return step !== undefined;
  };
  const onOpen = (row: Row): void => {
    const target = row.kind === "instruction" ? row.cost.target : undefined;
    if (target && target.function !== null) location.hash = codeLink(target);
    else if (row.kind === "fold") location.hash = link({ all: 1 });
    else if (row.kind === "call") location.hash = functionLink(profile, row.call.function);
  };
  return (
    <div class="listing" ref={box} style={{ "--pane": px(width) }}>
      <Grid
        rows={rows}
        heights={heights}
        selected={selected}
        onSelect={onSelect}
        onKey={onKey}
        onOpen={onOpen}
        look={look}
        label={isSource ? "Source" : "Assembly"}
        columns={(isSource ? source : assembly) as Column<Row>[]}
      />
      <div class="heat-map" aria-hidden="true">
        {hottest
          .slice(0, MOST_MARKS)
          .reverse()
          .map((index) => (
            <i
              style={{ top: fraction(tops[index]!, tops.at(-1)!), opacity: heat(index) }}
              onClick={() => onSelect(index)}
            />
          ))}
      </div>
    </div>
  );
}
