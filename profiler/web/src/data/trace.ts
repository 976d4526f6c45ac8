import type { Place } from "./profile";

export interface Thread {
  id: number;
  process: number;
  name: string;
  user: number;
  system: number;
  ready: number;
  intervals: number;
}

export interface System {
  /** If not, times are in instructions. */
  countsCycles: boolean;
  cpus: number;
  start: number;
  elapsed: number;
  split: [user: number, system: number, idle: number];
  caveats: string[];
  threads: Thread[];
}

export type Kind = "interval" | "syscall" | "fault" | "interrupt" | "sign-post";

/** What the records of one name from one instruction on one call path share, and their totals. */
export interface Origin {
  kind: Kind;
  name: string;
  isPoint: boolean;
  thread: number;
  path: number | null;
  place: Place;
  count: number;
  cpuTime: number;
  waitTime: number;
}

/** The block `records`, by column, in the order in which they began. */
export interface PackedRecords {
  origins: Origin[];
  /** Each `descriptions-N` block has the text of so many records. */
  descriptionsPerBlock: number;
  origin: number[];
  cpu: number[];
  /** From the start of the record before. */
  step: number[];
  cpuTime: number[];
  waitTime: number[];
}
