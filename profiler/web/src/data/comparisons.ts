// The main blocks of `diff` and `sweep`. They hold the JSON of those commands.

import type { Common } from "./common";

export interface Change {
  old: number;
  new: number;
  change: number;
  /** Null if it grew from nothing. */
  percent: number | null;
}

/** By the name of a count. Null if either run lacks it. */
export type Changes = Record<string, Change | null>;

export interface FunctionChange {
  name: string;
  in_old: boolean;
  in_new: boolean;
  calls: Change;
  self: Changes;
  total: Changes;
  causes: Record<string, Change> | null;
}

export interface Diff extends Common {
  kind: "diff";
  labels: [string, string];
  descriptions: [string, string];
  by: string;
  report: {
    notes: string[];
    gates: {
      function: string | null;
      count: string;
      limit: string;
      passed: boolean;
      value: Change;
    }[];
    totals: Changes;
    causes: Record<string, Change> | null;
    system: { class: string; name: string; figure: string; value: Change }[] | null;
    functions: FunctionChange[];
  };
}

export interface Combination {
  settings: Record<string, string>;
  program: string;
  cpu: string;
  clock_mhz: number;
  fidelity: string;
  exit_status: number;
  error: string | null;
  totals: Record<string, number | null> | null;
}

export interface Sweep extends Common {
  kind: "sweep";
  rows: Combination[];
  measure: { count: string; is_time: boolean };
}
