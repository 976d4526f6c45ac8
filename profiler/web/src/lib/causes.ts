// Eighteen colours could not be told apart, so causes share those of eight families.

import { sum } from "d3-array";
import type { Cause, Causes } from "../data/common";

export interface Family {
  name: string;
  colour: string;
  causes: string[];
}

export const FAMILIES: Family[] = [
  { name: "Full speed", colour: "green", causes: ["throughput"] },
  { name: "Front end", colour: "sky", causes: ["fetch", "decode", "instruction_miss"] },
  { name: "Mispredicts", colour: "pink", causes: ["mispredict"] },
  {
    name: "Execution",
    colour: "blue",
    causes: [
      "dependency",
      "unit_busy",
      "queue_full",
      "serialization",
      "slow_operation",
      "partial_write",
    ],
  },
  {
    name: "Caches and stores",
    colour: "orange",
    causes: ["l1d_miss", "tlb_miss", "load_hit_store", "store_queue"],
  },
  { name: "Memory", colour: "red", causes: ["l2_miss"] },
  { name: "Devices", colour: "yellow", causes: ["device"] },
  { name: "System (estimated)", colour: "grey", causes: ["system"] },
];

export const familyOf = (cause: Cause | undefined): Family =>
  FAMILIES.find((family) => family.causes.includes(cause?.key ?? "")) ?? FAMILIES.at(-1)!;

export const cyclesOf = (causes: Causes): number => sum(causes, ([, cycles]) => cycles);

export const ranked = (causes: Causes): Causes => causes.toSorted((a, b) => b[1] - a[1]);

export function byFamily(all: Cause[], causes: Causes): (Family & { value: number })[] {
  return FAMILIES.map((family) => ({
    ...family,
    value: cyclesOf(causes.filter(([cause]) => familyOf(all[cause]) === family)),
  }));
}
