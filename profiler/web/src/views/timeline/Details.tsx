// The selected record and its call stack.

import type { VNode } from "preact";
import { useBlock } from "../../data/blocks";
import type { Profile, Tree } from "../../data/profile";
import type { Kind } from "../../data/trace";
import { useProfile } from "../../lib/context";
import { counted, duration, exact, percent } from "../../lib/format";
import { stackOf } from "../../lib/stack";
import { Gauges } from "../../parts/Bars";
import { functionLink, PlaceLink } from "../../parts/Places";
import { Facts } from "../../parts/Text";
import { writeTime } from "./draw";
import { lookOf, originOf, type Records } from "./model";

/** Null if the trace's clock counted instructions. */
export const clockRate = (profile: Profile): number | null =>
  profile.system?.countsCycles ? profile.machine.megahertz : null;

export function writeLength(profile: Profile, time: number): string {
  const megahertz = clockRate(profile);
  return megahertz === null ? counted(time, "tick") : time === 0 ? "0" : duration(time, megahertz);
}

/** The emulated system does these, so their time is an estimate, or unknown if nothing was timed. */
const isSystems = (kind: Kind): boolean => kind === "syscall" || kind === "fault";

export const knownTime = (profile: Profile, kind: Kind, time: number): number | null =>
  isSystems(kind) && clockRate(profile) === null ? null : time;

export function Description({ records, index }: { records: Records; index: number }): VNode {
  const size = records.descriptionsPerBlock;
  return <>{useBlock<string[]>(`descriptions-${Math.floor(index / size)}`)?.[index % size]}</>;
}

function Summary({ profile }: { profile: Profile }): VNode {
  const { split, cpus, elapsed, caveats } = profile.system!;
  const whole = split[0] + split[1] + split[2];
  const parts = [
    ["User", "blue"],
    ["System (estimated)", "red"],
    ["Idle", "grey"],
  ] as const;
  const rows = parts.map(([label, colour], index) => {
    const value = split[index]!;
    return { label, colour, value, figures: [writeLength(profile, value), percent(value, whole)] };
  });
  return (
    <>
      <h2>
        {writeLength(profile, elapsed)} on {counted(cpus, "CPU")}
      </h2>
      <Gauges rows={rows} of={whole} />
      {caveats.map((caveat) => (
        <p class="callout">{caveat}</p>
      ))}
      <p class="faint">
        Click a record or a row for its details and call stack. The wheel zooms, and dragging pans.
      </p>
    </>
  );
}

interface Props {
  records: Records;
  tree: Tree;
  selected: number | null;
  /** To the previous or next record of the same name. */
  onStep: (step: number) => void;
}

export function Details({ records, tree, selected, onStep }: Props): VNode {
  const profile = useProfile();
  if (selected === null) {
    return (
      <aside class="panel broad" aria-label="Record">
        <Summary profile={profile} />
      </aside>
    );
  }
  const origin = originOf(records, selected);
  const { noun, icon, colour } = lookOf(origin.kind);
  const length = (time: number): string =>
    writeLength(profile, time) + (clockRate(profile) ? ` (${exact(time)} cycles)` : "");
  const ran = origin.isPoint ? null : knownTime(profile, origin.kind, records.cpuTime[selected]!);
  const stack = stackOf(tree, origin.path).reverse();
  return (
    <aside class="panel broad" aria-label="Record">
      <header>
        <h2>
          <span class={`icon ${colour}`}>{icon}</span> {noun}
        </h2>
        <button title="The previous of this name" onClick={() => onStep(-1)}>
          Previous
        </button>
        <button title="The next of this name" onClick={() => onStep(1)}>
          Next
        </button>
      </header>
      <p>
        <code>
          <Description records={records} index={selected} />
        </code>
      </p>
      <Facts
        of={[
          ["Where", `Thread ${origin.thread}, CPU ${records.cpu[selected]}`],
          ["Began", writeTime(records.start[selected]!, 1, clockRate(profile))],
          ["Ran for", ran !== null && length(ran) + (isSystems(origin.kind) ? ", estimated" : "")],
          ["Waited", records.waitTime[selected]! > 0 && length(records.waitTime[selected]!)],
          ["From", <PlaceLink place={origin.place} isTraced />],
        ]}
      />
      <h3>Call stack{origin.kind === "interval" && " at its end"}</h3>
      <ol class="frames">
        {stack.map((fn) => (
          <li>
            <a href={functionLink(profile, fn)}>{profile.functions[fn]!.name}</a>{" "}
            <span class="faint">
              {profile.functions[fn]!.source ?? profile.functions[fn]!.library}
            </span>
          </li>
        ))}
      </ol>
    </aside>
  );
}
