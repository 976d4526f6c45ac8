// The System Trace timeline: its filters, what is in sight, and what is selected.

import { bisectLeft, range } from "d3-array";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useBlock } from "../../data/blocks";
import type { Tree } from "../../data/profile";
import type { PackedRecords, System } from "../../data/trace";
import { useProfile } from "../../lib/context";
import { counted, exact } from "../../lib/format";
import { adjust, go, numberIn } from "../../lib/route";
import { clamp } from "../../lib/size";
import { Legend } from "../../parts/Bars";
import { Choice, type Option, Search } from "../../parts/Controls";
import type { ViewProps } from "../../parts/Shell";
import { Empty, Unpacking } from "../../parts/Text";
import { clockRate, Details, writeLength } from "./Details";
import type { Span } from "./draw";
import {
  admitted,
  cpuColour,
  type Filter,
  kept,
  KINDS,
  layOut,
  originOf,
  type Records,
  unpack,
} from "./model";
import { Tables } from "./Tables";
import { Tracks, zoomed } from "./Tracks";

/** The least time in sight, on the trace's clock. */
const SHORTEST = 50;

/** The milliseconds for which the timeline must rest before its address follows it. */
const SETTLING = 250;

/** What is in sight. It starts as the address says, or else as `usual`. */
function useSpan(params: URLSearchParams, whole: Span, usual: Span): [Span, (span: Span) => void] {
  const [moved, setMoved] = useState<Span | null>(null);
  const [from, to] = [numberIn(params, "from"), numberIn(params, "to")];
  useEffect(
    () => setMoved((it) => ((it?.[0] === from && it[1] === to) || from === null ? null : it)),
    [from, to],
  );
  useEffect(() => {
    const timer = moved && setTimeout(() => adjust({ from: moved[0], to: moved[1] }), SETTLING);
    return () => clearTimeout(timer ?? undefined);
  }, [moved]);
  const within = ([from, to]: Span): Span => {
    const length = Math.round(clamp(to - from, SHORTEST, whole[1] - whole[0]));
    const start = Math.round(clamp((from + to - length) / 2, whole[0], whole[1] - length));
    return [start, start + length];
  };
  return [
    within(moved ?? (from !== null && to !== null ? [from, to] : usual)),
    (span) => setMoved(within(span)),
  ];
}

function Filters({
  filter,
  system,
  records,
}: {
  filter: Filter;
  system: System;
  records: Records;
}): VNode {
  const { hidden, search, thread, cpu, within } = filter;
  const name = useProfile().functions[within ?? -1]?.name;
  const numbered = (noun: string, ids: number[]): Option[] =>
    ids.length < 2 ? [] : [["", "All"], ...ids.map((id): Option => [String(id), `${noun} ${id}`])];
  return (
    <>
      <Search label="Search names and lines" value={search} />
      <div class="segments" role="group" aria-label="Kinds">
        {KINDS.filter(({ kind }) => records.origins.some((it) => it.kind === kind)).map(
          ({ kind, title, icon, colour }) => (
            <button
              aria-pressed={!hidden.includes(kind)}
              onClick={() =>
                go({
                  hide: hidden.includes(kind)
                    ? hidden.filter((it) => it !== kind)
                    : [...hidden, kind],
                })
              }
            >
              <span class={`icon ${colour}`} aria-hidden="true">
                {icon}
              </span>{" "}
              {title}
            </button>
          ),
        )}
      </div>
      <Choice
        label="Thread"
        param="thread"
        value={String(thread ?? "")}
        options={numbered(
          "Thread",
          system.threads.map((it) => it.id),
        )}
      />
      <Choice
        label="CPU"
        param="cpu"
        value={String(cpu ?? "")}
        options={numbered("CPU", range(system.cpus))}
      />
      {name && (
        <button class="chip" onClick={() => go({ within: null })}>
          Under <b>{name}</b> ×
        </button>
      )}
    </>
  );
}

function Timeline({
  params,
  system,
  packed,
  tree,
}: ViewProps & { system: System; packed: PackedRecords; tree: Tree }): VNode {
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
    const passes = admitted(records, tree, filter);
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
  }, [records, tree, system, key]);

  const whole = zoomed([system.start, system.start + Math.max(system.elapsed, SHORTEST)], 1.02);
  const [first, last] = sought;
  const usual =
    first === undefined ? whole : zoomed([records.start[first]!, records.end[last!]!], 1.5);
  const [span, onMove] = useSpan(params, whole, usual);
  const wanted = numberIn(params, "record");
  const selected = wanted !== null && wanted in records.origin ? wanted : null;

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
        : bisectLeft(indices, selected);
    if (selected !== null && (direction < 0 || indices[place] === selected)) place += direction;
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
        <span class="end" />
        <button onClick={() => onMove(zoomed(span, 0.5))}>Zoom in</button>
        <button onClick={() => onMove(zoomed(span, 2))}>Zoom out</button>
        <button onClick={onFit}>Fit</button>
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
