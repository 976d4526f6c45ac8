// The records of a trace, filtered and sorted into lanes.

import { bisectLeft } from "d3-array";
import type { Tree } from "../../data/profile";
import type { Kind, Origin, PackedRecords, Thread } from "../../data/trace";
import { matcher } from "../../parts/Controls";

export interface KindLook {
  kind: Kind;
  title: string;
  noun: string;
  icon: string;
  colour: string;
}

/** In the order of a thread's lanes. */
export const KINDS: KindLook[] = [
  { kind: "interval", title: "Run intervals", noun: "Run interval", icon: "▬", colour: "blue" },
  { kind: "syscall", title: "System calls", noun: "System call", icon: "●", colour: "red" },
  { kind: "fault", title: "Faults", noun: "Fault", icon: "◆", colour: "orange" },
  { kind: "interrupt", title: "Interrupts", noun: "Interrupt", icon: "▲", colour: "pink" },
  { kind: "sign-post", title: "Sign posts", noun: "Sign post", icon: "⚑", colour: "green" },
];

export const lookOf = (kind: Kind): KindLook => KINDS.find((it) => it.kind === kind)!;

const CPU_COLOURS = ["blue", "yellow", "sky", "pink", "green", "orange", "grey", "red"];

export const cpuColour = (cpu: number): string => CPU_COLOURS[cpu % CPU_COLOURS.length]!;

export const LANE_HEIGHT = 20;
export const ROW_PADDING = 5;
const LEAST_HEIGHT = 42;

/** Records that nest deeper share the last lane. */
const MOST_LANES = 24;

export interface Records extends PackedRecords {
  start: Float64Array;
  end: Float64Array;
}

export function unpack(packed: PackedRecords): Records {
  const start = new Float64Array(packed.step.length);
  const end = new Float64Array(packed.step.length);
  let time = 0;
  packed.step.forEach((step, index) => {
    start[index] = time += step;
    end[index] = time + packed.cpuTime[index]! + packed.waitTime[index]!;
  });
  return { ...packed, start, end };
}

export const originOf = (records: Records, index: number): Origin =>
  records.origins[records.origin[index]!]!;

export interface Filter {
  hidden: string[];
  search: string;
  thread: number | null;
  cpu: number | null;
  /** A function that must be on the stack. */
  within: number | null;
}

/**
 * Whether each origin passes. Run intervals stay to show the context, unless the search names one way
 * in which they end. `withinName` may be that of the system's row for a call or a fault, such as
 * `[syscall read]`, which is not on its own records' stacks.
 */
export function admitted(
  { origins }: Records,
  tree: Tree,
  filter: Filter,
  withinName?: string,
): boolean[] {
  const isWithin: boolean[] = [];
  tree.function.forEach((fn, path) =>
    isWithin.push(fn === filter.within || isWithin[tree.parent[path]!] === true),
  );
  const has = matcher(filter.search);
  const isSought = ({ kind, name, place, path }: Origin): boolean =>
    has(name, place.source) &&
    (filter.within === null || isWithin[path ?? -1] === true || withinName === `[${kind} ${name}]`);
  const ending = origins.find((it) => it.kind === "interval" && it.name === filter.search)?.name;
  return origins.map(
    (origin) =>
      !filter.hidden.includes(origin.kind) &&
      (filter.thread ?? origin.thread) === origin.thread &&
      (origin.kind === "interval" ? (ending ?? origin.name) === origin.name : isSought(origin)),
  );
}

export function kept(records: Records, passes: boolean[], cpu: number | null): number[] {
  const indices: number[] = [];
  records.origin.forEach((origin, index) => {
    if (passes[origin] && (cpu ?? records.cpu[index]) === records.cpu[index]) indices.push(index);
  });
  return indices;
}

/** Records of one kind that do not overlap, in order. */
export interface Lane {
  kind: Kind;
  records: number[];
  starts: number[];
}

export interface Track {
  thread: Thread;
  lanes: Lane[];
  top: number;
  height: number;
}

export function layOut(records: Records, indices: number[], threads: Thread[]): Track[] {
  const byThread = new Map(threads.map((it) => [it.id, KINDS.map((): Lane[] => [])]));
  const homes = records.origins.map(
    (it) => byThread.get(it.thread)?.[KINDS.indexOf(lookOf(it.kind))],
  );
  for (const index of indices) {
    const lanes = homes[records.origin[index]!]!;
    const start = records.start[index]!;
    let lane =
      lanes.find((it) => records.end[it.records.at(-1)!]! <= start) ?? lanes[MOST_LANES - 1];
    if (!lane)
      lanes.push((lane = { kind: originOf(records, index).kind, records: [], starts: [] }));
    lane.records.push(index);
    lane.starts.push(start);
  }
  let bottom = 0;
  return threads.map((thread) => {
    const lanes = byThread.get(thread.id)!.flat();
    const height = Math.max(LEAST_HEIGHT, lanes.length * LANE_HEIGHT + 2 * ROW_PADDING);
    bottom += height;
    return { thread, lanes, top: bottom - height, height };
  });
}

/** The record of `lane` that is nearest to `time`, if one is within `reach`. */
export function nearest(records: Records, lane: Lane, time: number, reach: number): number | null {
  const next = bisectLeft(lane.starts, time);
  const [before, after] = [lane.records[next - 1], lane.records[next]];
  const behind = before === undefined ? Infinity : time - records.end[before]!;
  const ahead = after === undefined ? Infinity : records.start[after]! - time;
  return Math.min(behind, ahead) > reach ? null : behind <= ahead ? before! : after!;
}
