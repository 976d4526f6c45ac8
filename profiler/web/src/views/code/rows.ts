// The rows of the two panes of the code browser, and the links between them.

import type { Call, Instruction, Line, Listing, Loop, Section } from "../../data/code";
import type { Advisory, Cost } from "../../data/profile";

/** A stretch that never ran is folded if it has so many rows. Some stay at each end, in source. */
const LONG_RUN = 8;
const CONTEXT = 2;

export interface InstructionRow {
  kind: "instruction";
  cost: Instruction;
  /** How many loops hold it. */
  depth: number;
}

export interface LineRow {
  kind: "line";
  cost: Line;
  /** As in the address of the page. */
  key: string;
  /** What all the lines of its section are indented by. */
  indent: number;
}

export type Row =
  | InstructionRow
  | LineRow
  | { kind: "loop"; loop: Loop; start: string }
  | { kind: "call"; call: Call }
  | { kind: "advice"; advisory: Advisory }
  | { kind: "section"; section: Section }
  | { kind: "fold"; count: number; noun: string };

export const lineKey = ([file, line]: [number, number]): string => `${file}:${line}`;

export const hasRun = (cost: Cost): boolean => cost.counts.some((count) => count > 0);

export const expanded = (text: string | null): string =>
  (text ?? "").split("\t").reduce((done, next) => done + " ".repeat(4 - (done.length % 4)) + next);

function folded(rows: Row[], noun: string, context: number, kept: string | null): Row[] {
  const isIdle = (row: Row): boolean =>
    "cost" in row &&
    !hasRun(row.cost) &&
    !(row.kind === "instruction" && row.cost.address === kept);
  const stretches: Row[][] = [];
  rows.forEach((row, index) => {
    if (index > 0 && isIdle(row) && isIdle(rows[index - 1]!)) stretches.at(-1)!.push(row);
    else stretches.push([row]);
  });
  return stretches.flatMap((stretch) => {
    const count = stretch.length - 2 * context;
    return count < LONG_RUN
      ? stretch
      : stretch.toSpliced(context, count, { kind: "fold", count, noun });
  });
}

const callRows = (it: Instruction): Row[] =>
  (it.calls ?? []).map((call) => ({ kind: "call", call }));

const loopRow = ({ instructions }: Listing, loop: Loop): Row => ({
  kind: "loop",
  loop,
  start: instructions[loop.first]!.address,
});

export interface Shown {
  listing: Listing;
  advice: Advisory[];
  showsAll: boolean;
}

function adviceRows(advice: Advisory[], { address }: Instruction): Row[] {
  const here = advice.filter((advisory) => advisory.place?.address === address);
  return here.map((advisory) => ({ kind: "advice", advisory }));
}

/** The instruction at `kept` is never folded away. */
export function assemblyRows({ listing, advice, showsAll }: Shown, kept: string | null): Row[] {
  const { instructions, loops } = listing;
  const rows = instructions.flatMap((cost, index): Row[] => {
    const around = loops.filter((loop) => loop.first <= index && index <= loop.last);
    const begun = around
      .filter((loop) => loop.first === index)
      .map((loop) => loopRow(listing, loop));
    const own: Row = { kind: "instruction", cost, depth: around.length };
    return [...begun, own, ...callRows(cost), ...adviceRows(advice, cost)];
  });
  return showsAll ? rows : folded(rows, "instruction", 0, kept);
}

/** With `hasRemarks`, each line is followed by its loops, calls and advice. */
export function sourceRows({ listing, advice, showsAll }: Shown, hasRemarks: boolean): Row[] {
  const written = Map.groupBy(listing.instructions, (it) => it.lines[0] && lineKey(it.lines[0]));
  const sections = listing.sections.filter((it) => showsAll || it.lines.some(hasRun));
  return sections.flatMap((section): Row[] => {
    const indents = section.lines.map((line) => expanded(line.text).search(/\S/));
    const indent = indents.reduce((least, it) => (it < 0 ? least : Math.min(least, it)), Infinity);
    const rows = section.lines.flatMap((cost): Row[] => {
      const key = lineKey([section.file, cost.number]);
      const remarks = (): Row[] => [
        ...cost.loops.map((loop) => loopRow(listing, listing.loops[loop]!)),
        ...(written.get(key) ?? []).flatMap((it) => [...callRows(it), ...adviceRows(advice, it)]),
      ];
      return [{ kind: "line", cost, key, indent }, ...(hasRemarks ? remarks() : [])];
    });
    return [
      { kind: "section", section },
      ...(showsAll ? rows : folded(rows, "line", CONTEXT, null)),
    ];
  });
}
