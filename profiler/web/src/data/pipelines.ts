import type { Causes } from "./common";
import type { Place } from "./profile";

/** The cycles that an instruction spent in one stage. `to` is the first after them. */
export interface Span {
  from: number;
  to: number;
  letter: string;
  meaning: string;
}

export interface Execution {
  address: string;
  function: number | null;
  text: string;
  units: string[];
  iteration: number | null;
  beginsGroup: boolean | null;
  isOnChain: boolean;
  /** The earlier rows whose results it reads. */
  producers: number[];
  causes: Causes;
  spans: Span[];
}

export interface Diagram {
  about: string;
  /** Those that `instructions` and `causes` cover. Null for a passage. */
  iterations: number | null;
  instructions: number;
  causes: Causes;
  bottleneck: string;
  limits: { cycles: number; label: string; isBottleneck: boolean }[];
  rows: Execution[];
}

export interface HotLoop {
  place: Place;
  /** Without the loops within it. */
  cycles: number;
  /** These two are of the whole run. */
  iterations: number;
  causes: Causes;
  diagram: Diagram | null;
}
