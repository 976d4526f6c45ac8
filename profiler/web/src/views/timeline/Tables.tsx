// The tables under the timeline. Every row leads to its place on it.

import { bisectLeft, groups, sum } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Origin, Thread } from "../../data/trace";
import { useProfile } from "../../lib/context";
import { exact } from "../../lib/format";
import { choiceIn } from "../../lib/route";
import { Segments } from "../../parts/Controls";
import { type Column, Grid } from "../../parts/Grid";
import { placeColumn } from "../../parts/Places";
import { figures, names, Table } from "../../parts/Table";
import { clockRate, Description, knownTime, writeLength } from "./Details";
import { writeTime } from "./draw";
import { lookOf, originOf, type Records } from "./model";

const TABLES = [
  ["names", "By name"],
  ["places", "By line"],
  ["threads", "Threads"],
  ["records", "Records"],
] as const;

/** Browsers cannot scroll through the height of many more rows. */
const PAGE = 200_000;

interface Props {
  params: URLSearchParams;
  records: Records;
  /** Of each origin. */
  passes: boolean[];
  indices: number[];
  selected: number | null;
  onJump: (index: number) => void;
}

/** It stands for all its `members`. */
type Group = Origin & { members: Set<Origin> };

function Kind({ origin }: { origin: Origin }): VNode {
  const { noun, icon, colour } = lookOf(origin.kind);
  return (
    <>
      <span class={`icon ${colour}`}>{icon}</span> {noun}
    </>
  );
}

function RecordList({ records, indices, selected, onJump }: Props): VNode {
  const profile = useProfile();
  const place = selected === null ? -1 : bisectLeft(indices, selected);
  const first = Math.floor(Math.max(place, 0) / PAGE) * PAGE;
  const rows = useMemo(() => indices.slice(first, first + PAGE + 1), [indices, first]);
  const length = (time: number): string => writeLength(profile, time);
  const columns: Column<number>[] = [
    figures(
      "Began",
      (index) => records.start[index],
      (time) => writeTime(time, 1000, clockRate(profile)),
      112,
    ),
    figures("Thread", (index) => originOf(records, index).thread, exact, 64),
    figures("CPU", (index) => records.cpu[index], exact, 48),
    { title: "Kind", width: 120, cell: (index) => <Kind origin={originOf(records, index)} /> },
    {
      title: "Record",
      width: 200,
      grow: 1,
      kind: "code",
      cell: (index) => <Description records={records} index={index} />,
    },
    figures(
      "CPU time",
      (index) => knownTime(profile, originOf(records, index).kind, records.cpuTime[index]!),
      length,
      88,
    ),
    figures("Wait time", (index) => records.waitTime[index], length, 88),
  ];
  return (
    <Grid
      rows={rows}
      columns={columns}
      label="Records"
      selected={indices[place] === selected ? place - first : -1}
      onSelect={(row) => onJump(rows[row]!)}
    />
  );
}

export function Tables(props: Props): VNode {
  const { params, records, passes, indices, onJump } = props;
  const profile = useProfile();
  const table = choiceIn(
    params,
    "table",
    TABLES.map(([name]) => name),
  );
  const rows = useMemo(() => {
    const key = ({ kind, name, place }: Origin): string =>
      [kind, name, table === "places" && (place.source ?? place.address)].join("\n");
    const all = groups(
      records.origins.filter((_, index) => passes[index]),
      key,
    ).map(([, members]): Group => ({
      ...members[0]!,
      members: new Set(members),
      count: sum(members, (it) => it.count),
      cpuTime: sum(members, (it) => it.cpuTime),
      waitTime: sum(members, (it) => it.waitTime),
    }));
    const isRun = (group: Group): number => Number(group.kind === "interval");
    return all.sort((a, b) => isRun(a) - isRun(b) || b.cpuTime - a.cpuTime || b.count - a.count);
  }, [records, passes, table]);

  const length = (time: number): string => writeLength(profile, time);
  const isTotals = table === "names" || table === "places";
  const jumpToFirst = (isWanted: (origin: Origin) => boolean): void => {
    const index = indices.find((index) => isWanted(originOf(records, index)));
    if (index !== undefined) onJump(index);
  };
  const groupColumns: Column<Group>[] = [
    { title: "Kind", width: 130, cell: (it) => <Kind origin={it} />, order: (it) => it.kind },
    names("Name", (it) => (it.kind === "interval" ? `ended: ${it.name}` : it.name)),
    ...(table === "places" ? [placeColumn<Group>(profile, "From", true)] : []),
    figures("Count", (it) => it.count),
    figures("CPU time", (it) => knownTime(profile, it.kind, it.cpuTime), length),
    figures("Wait time", (it) => it.waitTime, length),
  ];
  const threadColumns: Column<Thread>[] = [
    figures("Thread", (it) => it.id, String, 76),
    names("Name", (it) => it.name),
    figures("Process", (it) => it.process, String),
    figures("Intervals", (it) => it.intervals),
    figures("User", (it) => it.user, length),
    figures("System", (it) => it.system, length),
    {
      ...figures<Thread>("Ready", (it) => it.ready, length),
      hint: "The time for which it waited for a CPU",
    },
  ];
  return (
    <div class="pane">
      <div class="toolbar">
        <Segments label="Table" param="table" value={table} options={TABLES} />
        <span class="faint">
          {table === "records" &&
            indices.length > PAGE &&
            `${exact(PAGE)} at a time, around the selected one.`}
          {isTotals && params.has("cpu") && "Totals are for every CPU."}
          {clockRate(profile) !== null &&
            " The CPU time of system calls and faults is an estimate."}
        </span>
      </div>
      {table === "records" ? (
        <RecordList {...props} />
      ) : table === "threads" ? (
        <Table
          key={table}
          label="Threads"
          rows={profile.system!.threads}
          columns={threadColumns}
          onPick={(thread) => jumpToFirst((origin) => origin.thread === thread.id)}
        />
      ) : (
        <Table
          key={table}
          label="Totals"
          rows={rows}
          columns={groupColumns}
          onPick={(group) => jumpToFirst((origin) => group.members.has(origin))}
        />
      )}
    </div>
  );
}
