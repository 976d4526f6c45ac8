// The block `code`.

import type { Cost, Counts } from "./profile";

export interface Timing {
  units: string[];
  latency: [number, number] | null;
  repeat: [number, number] | null;
  beginsGroup: boolean | null;
  quirks: string[];
  isEstimated: boolean;
}

export interface Call {
  function: number;
  calls: number;
  recursiveCalls: number;
  counts: Counts;
  isExact: boolean;
}

export interface Instruction extends Cost {
  address: string;
  text: string;
  timing: number | null;
  meaning: number | null;
  /** From where it was written, out to the line of the function that holds it. */
  lines: [file: number, line: number][];
  target?: { address: string; function: number | null; label: string | null };
  calls?: Call[];
}

export interface Loop extends Cost {
  first: number;
  last: number;
  depth: number;
  iterations: number;
}

export interface Line extends Cost {
  number: number;
  text: string | null;
  loops: number[];
}

export interface Section {
  inlined: string | null;
  file: number;
  problem: string | null;
  lines: Line[];
}

export interface Listing {
  instructions: Instruction[];
  loops: Loop[];
  sections: Section[];
}

export interface Code {
  files: string[];
  timings: Timing[];
  meanings: [mnemonic: string, title: string, text: string][];
  /** By function. */
  listings: (Listing | null)[];
}
