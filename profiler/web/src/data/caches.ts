import type { Place } from "./profile";

export interface Misses {
  place: Place;
  instruction: string | null;
  misses: number;
  stride: number | null;
  stall: number | null;
}

export interface Prefetch {
  place: Place;
  instruction: string | null;
  /** Useful, late, unused, redundant and dropped. Without cycles, none is known to be late. */
  lines: (number | null)[];
}

export interface Usage {
  kinds: [cold: number, capacity: number, conflict: number];
  prefetched: number;
  lineUse: number | null;
}

export interface Datum {
  name: string;
  place: Place | null;
  largest: number | null;
  levels: [l1: Usage, l2: Usage];
}

export interface Cache {
  name: string;
  bytes: number;
  ways: number;
  /** By set. */
  accesses: number[];
  misses: number[];
}

export interface Study {
  accesses: number;
  curve: [bytes: number, misses: number][];
  caches: [l1: Cache, l2: Cache];
  data: Datum[];
}

export interface CacheData {
  misses: Misses[];
  prefetches: Prefetch[];
  study: Study | null;
}
