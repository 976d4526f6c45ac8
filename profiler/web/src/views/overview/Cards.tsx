// The parts of the overview that describe the machine, or that only some runs have.

import type { VNode } from "preact";
import type { Allocation, Profile, Replay, Spread } from "../../data/profile";
import { countOf, isTimed, timeCount } from "../../lib/context";
import {
  brief,
  bytes,
  capitalised,
  countName,
  exact,
  figure,
  percent,
  ratio,
} from "../../lib/format";
import { link } from "../../lib/route";
import { CauseBar } from "../../parts/Bars";
import { openCode, placeColumn } from "../../parts/Places";
import { figures, names, Table } from "../../parts/Table";
import { Card, Empty, type Fact, Facts } from "../../parts/Text";

interface Props {
  profile: Profile;
}

export function Machine({ profile }: Props): VNode {
  const { description, parameters, settings } = profile.machine;
  const cache = (key: string): string | undefined =>
    parameters[`${key}.size`] && `${parameters[`${key}.size`]}, ${parameters[`${key}.ways`]}-way`;
  const facts: Fact[] = [
    ["Machine", description],
    ["Program", `${profile.program} (${profile.instructionSet})`],
    ["L1 data cache", cache("l1d")],
    ["L1 code cache", cache("l1i")],
    ["L2 cache", cache("l2")],
    ["Recorded with", <code>{`--fidelity ${profile.fidelity} --mode ${profile.mode}`}</code>],
  ];
  const all = Object.entries(parameters).map(([key, value]): Fact => [
    key,
    key in settings ? <b>{value} (changed)</b> : value,
  ]);
  return (
    <Card title="Machine">
      <Facts of={facts} />
      <details>
        <summary>All {all.length} parameters</summary>
        <Facts of={all} />
      </details>
    </Card>
  );
}

export function Marks({ profile }: Props): VNode {
  const title = "Marked against unmarked";
  if (!profile.marks) {
    return (
      <Card title={title}>
        <Empty title="Nothing ran with the mark set">
          Record with `--mark FUNCTION`, or set the MSR's PMM bit in the code.
        </Empty>
      </Card>
    );
  }
  const halves = profile.marks.toReversed();
  const keys = new Set([timeCount(profile), ...profile.counts]);
  const row = (name: string, cells: (VNode | string)[], share = ""): VNode => (
    <tr>
      <th scope="row">{name}</th>
      {[...cells, share].map((cell) => (
        <td>{cell}</td>
      ))}
    </tr>
  );
  const ipc = halves.map(({ counts }) =>
    figure(ratio(countOf(profile, counts, "instructions"), countOf(profile, counts, "cycles"))),
  );
  return (
    <Card
      title={title}
      tools={<a href={link({ of: "run", scope: "marked" }, "functions")}>Marked functions</a>}
    >
      <table class="plain">
        <tr>
          <td />
          {["Marked", "Unmarked", "Marked share"].map((head) => (
            <th scope="col">{head}</th>
          ))}
        </tr>
        {[...keys].map((key) => {
          const counts = halves.map((half) => countOf(profile, half.counts, key));
          const share = percent(counts[0]!, countOf(profile, profile.whole.counts, key));
          return row(capitalised(countName(key)), counts.map(exact), share);
        })}
        {isTimed(profile) && row("Instructions per cycle", ipc)}
        {isTimed(profile) &&
          row(
            "Causes",
            halves.map(({ causes }) => <CauseBar causes={causes} />),
          )}
      </table>
    </Card>
  );
}

export function ReplayCards({ profile }: Props): VNode | null {
  if (!profile.replay) return null;
  const { entryPoints, registers } = profile.replay;
  type Entry = Replay["entryPoints"][number];
  const spread = (name: string, of: (entry: Entry) => Spread) =>
    ["least", "mean", "most"].map((part, index) =>
      figures<Entry>(`${name} ${part}`, (it) => of(it)[index], exact, 112),
    );
  return (
    <>
      <Card title="Entry points" about={`The ${timeCount(profile)} of one call.`} isWide>
        <Table<Entry>
          label="Entry points"
          rows={entryPoints}
          fit={12}
          onOpen={openCode}
          columns={[
            placeColumn(profile, "Function"),
            figures("Calls", (it) => it.calls),
            ...(profile.marks ? spread("Marked,", (it) => it.marked) : []),
            ...spread("All,", (it) => it.whole),
          ]}
        />
      </Card>
      {registers.length > 0 && (
        <Card title="Device registers" about="The latencies of devices are estimates." isWide>
          <Table<Replay["registers"][number]>
            label="Device registers"
            rows={registers}
            fit={12}
            columns={[
              names("Device", (it) => it.device),
              names("Register", (it) => it.name),
              figures("Reads", (it) => it.reads),
              figures("Writes", (it) => it.writes),
              figures("Cycles", (it) => it.cycles),
            ]}
          />
        </Card>
      )}
    </>
  );
}

export function Allocations({ profile }: Props): VNode | null {
  const trees = <a href={link({ of: "heap", shape: "tree" }, "functions")}>By call stack</a>;
  return (
    profile.allocations && (
      <Card title="Allocations" tools={trees} isWide>
        <Table<Allocation>
          label="Allocations"
          rows={profile.allocations}
          fit={12}
          onOpen={openCode}
          columns={[
            placeColumn(profile, "From"),
            names("Through", (it) => it.callee),
            figures("Blocks", (it) => it.allocations),
            figures("Bytes", (it) => it.bytes, bytes),
            figures("At the peak", (it) => it.peakBytes, bytes),
            figures("Never freed", (it) => it.liveBytes, bytes),
          ]}
        />
      </Card>
    )
  );
}

export function Unsimulated({ profile }: Props): VNode | null {
  return profile.unsimulated.length === 0 ? null : (
    <Card title="Not simulated" about="These routines ran on the host, and are in no count." isWide>
      <Table<Profile["unsimulated"][number]>
        label="Not simulated"
        rows={profile.unsimulated}
        fit={10}
        columns={[
          names("Routine", (it) => it.name),
          figures("Calls", (it) => it.calls),
          figures("Cycles, roughly", (it) => it.cycles, brief, 140),
        ]}
      />
    </Card>
  );
}
