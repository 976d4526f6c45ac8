// The main block of a profile's page.

import type { CacheData } from "./caches";
import type { Causes, Common } from "./common";
import type { HotLoop } from "./pipelines";
import type { System } from "./trace";

/** In the order of `Profile.counts`. */
export type Counts = number[];

export interface Place {
  address: string;
  function: number | null;
  source: string | null;
}

export interface Cost {
  counts: Counts;
  causes: Causes;
}

export interface FunctionRow {
  name: string;
  fullName: string;
  library: string;
  source: string | null;
  address: string | null;
  /** If not, its cycles are estimates, or its work is in no count. */
  isSimulated: boolean;
  calls: number;
  own: Counts;
  causes: Causes;
}

export interface Advisory {
  rule: string;
  place: Place | null;
  finding: string;
  remedy: string;
  cycles: number | null;
  canBeMeasured: boolean;
  measured: { gain: number; isUpperBound: boolean; text: string } | null;
}

export type Spread = [least: number, mean: number, most: number];

export interface Replay {
  entryPoints: { place: Place; calls: number; whole: Spread; marked: Spread }[];
  registers: {
    device: string;
    name: string;
    reads: number;
    writes: number;
    cycles: number | null;
  }[];
}

export interface Allocation {
  place: Place;
  callee: string;
  allocations: number;
  bytes: number;
  peakBytes: number;
  liveBytes: number;
}

export interface StackSample {
  instructions: number;
  cycles: number;
  path: number;
  depth: number;
}

export interface Profile extends Common {
  kind: "profile";
  program: string;
  instructionSet: string;
  fidelity: string;
  mode: string;
  runs: number;
  machine: {
    name: string;
    description: string;
    megahertz: number;
    parameters: Record<string, string>;
    settings: Record<string, string>;
    busPeak: number;
  };
  remarks: string[];
  /** Empty if the guest exited. */
  ending: string;
  notes: { message: string; place: Place | null }[];
  /** The names of those that the run has. */
  counts: string[];
  whole: Cost;
  marks: [unmarked: Cost, marked: Cost] | null;
  advice: Advisory[];
  functions: FunctionRow[];
  unsimulated: { name: string; calls: number; cycles: number }[];
  replay: Replay | null;
  allocations: Allocation[] | null;
  /** The run in stretches of equal time. */
  slices: Counts[];
  samples: StackSample[];
  /** Each has a block, `tree-NAME`. */
  trees: string[];
  pipelines: HotLoop[] | null;
  caches: CacheData | null;
  system: System | null;
}

/** Call paths by column. A parent comes before its children, and that of a root is -1. */
export interface Tree {
  counts: string[];
  /** The names of rows that are numbered on from the profile's functions. */
  moreFunctions: string[];
  parent: number[];
  function: number[];
  thread: number[];
  supervisor: number[];
  /** Unmarked, and then marked if anything was. */
  halves: { calls: number[]; counts: number[][] }[];
}
