// The System Trace timeline: its filters, what is in sight, and what is selected.

import { bisectLeft, range } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useBlock } from "../../data/blocks";
import type { Tree } from "../../data/profile";
import type { PackedRecords, System } from "../../data/trace";
import { useProfile } from "../../lib/context";
import { counted, exact } from "../../lib/format";
import { adjust, numberIn } from "../../lib/route";
import { clamp } from "../../lib/size";
import { Legend } from "../../parts/Bars";
import type { ViewProps } from "../../parts/Shell";
import { Empty, Unpacking } from "../../parts/Text";
import { clockRate, Details, writeLength } from "./Details";
import { Filters } from "./Filters";
import { admitted, cpuColour, type Filter, kept, layOut, originOf, unpack } from "./model";
import { SHORTEST, useSpan, zoomed } from "./span";
import { Tables } from "./Tables";
import { Tracks } from "./Tracks";

interface Props extends ViewProps {
  system: System;
  packed: PackedRecords;
  tree: Tree;
}

function Timeline({ params, system, packed, tree }: Props): VNode {
  const profile = useProfile();
  const records = useMemo(() => unpack(packed), [packed]);
  const filter: Filter = {
    hidden: params.getAll("hide"),
    search: params.get("search") ?? "",
    thread: numberIn(params, "thread"),
    cpu: numberIn(params, "cpu"),
    within: numberIn(params, "within"),
  };
  const key = JSON.stringify(filter);
  const { passes, indices, tracks, sought } = useMemo(() => {
    const filter = JSON.parse(key) as Filter;
    const passes = admitted(records, tree, filter, profile.functions[filter.within ?? -1]?.name);
    const indices = kept(records, passes, filter.cpu);
    const tracks = layOut(
      records,
      indices,
      system.threads.filter((it) => (filter.thread ?? it.id) === it.id),
    );
    const isSought = (index: number): boolean => originOf(records, index).kind !== "interval";
    const sought =
      filter.within === null ? [] : [indices.find(isSought), indices.findLast(isSought)];
    return { passes, indices, tracks, sought };
  }, [records, tree, profile, system, key]);

  const whole = zoomed([system.start, system.start + Math.max(system.elapsed, SHORTEST)], 1.02);
  const [first, last] = sought;
  const usual =
    first === undefined ? whole : zoomed([records.start[first]!, records.end[last!]!], 1.5);
  const [span, onMove] = useSpan(params, whole, usual);
  const wanted = numberIn(params, "record");
  const selected =
    wanted !== null && indices[bisectLeft(indices, wanted)] === wanted ? wanted : null;

  const onJump = (index: number): void => {
    const start = records.start[index]!;
    const end = records.end[index]!;
    const length = span[1] - span[0];
    const fitting = clamp(
      length,
      1.5 * (end - start),
      Math.max(40 * (end - start), system.elapsed / 500),
    );
    onMove([(start + end - fitting) / 2, (start + end + fitting) / 2]);
    adjust({ record: index });
  };
  const step = (direction: number, isWanted: (index: number) => boolean): void => {
    let place =
      selected === null
        ? indices.findIndex((it) => records.start[it]! >= span[0])
        : bisectLeft(indices, selected) + direction;
    while (place in indices && !isWanted(indices[place]!)) place += direction;
    if (place in indices) onJump(indices[place]!);
  };
  const isAlike = (index: number): boolean => {
    const one = originOf(records, index);
    const other = originOf(records, selected!);
    return one.kind === other.kind && one.name === other.name;
  };
  const total = records.origin.length;
  const onFit = (): void => onMove(whole);
  return (
    <div class="screen">
      <div class="toolbar">
        <Filters filter={filter} system={system} records={records} />

        <div class="segments end" role="group" aria-label="Zoom">
          <button onClick={() => onMove(zoomed(span, 0.5))}>Zoom in</button>
          <button onClick={() => onMove(zoomed(span, 2))}>Zoom out</button>
          <button onClick={onFit}>Fit</button>
        </div>
      </div>
      <div class="pane results upper">
        <Tracks
          records={records}
          tracks={tracks}
          span={span}
          selected={selected}
          onMove={onMove}
          onFit={onFit}
          megahertz={clockRate(profile)}
          onSelect={(record) => adjust({ record })}
          onStep={(direction) => step(direction, () => true)}
        />
      </div>
      <footer class="status">
        <output>
          {indices.length < total && `${exact(indices.length)} of `}
          {counted(total, "record")}, {writeLength(profile, span[1] - span[0])} in sight
          {filter.within !== null &&
            first === undefined &&
            ". Nothing was traced under this function."}
        </output>
        <Legend
          parts={range(Math.min(system.cpus, 8)).map((cpu) => ({
            name: `CPU ${cpu}`,
            colour: cpuColour(cpu),
          }))}
        />
      </footer>
      <div class="split lower">
        <Tables
          params={params}
          records={records}
          passes={passes}
          indices={indices}
          selected={selected}
          onJump={onJump}
        />
        <Details
          records={records}
          tree={tree}
          selected={selected}
          onStep={(direction) => step(direction, isAlike)}
        />
      </div>
    </div>
  );
}

function Traced({ params, system }: ViewProps & { system: System }): VNode {
  const packed = useBlock<PackedRecords>("records");
  const tree = useBlock<Tree>("tree-run");
  return packed && tree ? (
    <Timeline params={params} system={system} packed={packed} tree={tree} />
  ) : (
    <Unpacking />
  );
}

export function TimelineView({ params }: ViewProps): VNode {
  const { system } = useProfile();
  return system ? (
    <Traced params={params} system={system} />
  ) : (
    <Empty title="This profile has no system trace">
      Record it with `--mode system-trace` to see threads, system calls, faults, interrupts and sign
      posts.
    </Empty>
  );
}
