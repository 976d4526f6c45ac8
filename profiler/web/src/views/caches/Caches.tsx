import { sum } from "d3-array";
import type { VNode } from "preact";
import type { Datum, Misses, Prefetch, Study } from "../../data/caches";
import { useProfile } from "../../lib/context";
import { bytes, exact, figure, percent, ratio, trimmed } from "../../lib/format";
import { choiceIn } from "../../lib/route";
import { Legend, type Part, StackedBar } from "../../parts/Bars";
import { Chart, type Point } from "../../parts/Chart";
import { Segments } from "../../parts/Controls";
import type { Column } from "../../parts/Grid";
import { codeLink, openCode, placeColumn } from "../../parts/Places";
import type { ViewProps } from "../../parts/Shell";
import { figures, Table } from "../../parts/Table";
import { Card, Empty } from "../../parts/Text";
import { SetMap } from "./SetMap";

const KINDS = [
  { name: "Cold", colour: "sky" },
  { name: "Capacity", colour: "orange" },
  { name: "Conflict", colour: "blue" },
];

const OUTCOMES = [
  { name: "Useful", colour: "green" },
  { name: "Late", colour: "orange" },
  { name: "Unused", colour: "red" },
  { name: "Redundant", colour: "sky" },
  { name: "Dropped", colour: "grey" },
];

const parts = (all: typeof KINDS, values: (number | null)[]): Part[] =>
  all.map((part, index) => ({ ...part, value: values[index] ?? 0 }));

const instruction: Column<Misses | Prefetch> = {
  title: "Instruction",
  width: 180,
  grow: 1,
  kind: "code",
  cell: (row) => row.instruction,
};

function Curve({ study }: { study: Study }): VNode {
  const sizes = study.caches.map((cache) => Math.log2(cache.bytes));
  const all = study.curve.map(([size, misses]): Point => [
    Math.log2(size),
    100 * ratio(misses, study.accesses),
  ]);
  // The smallest sizes miss so often that they would flatten the rest, and past its end the curve is flat.
  const points = all.filter(([size]) => size >= Math.min(sizes[0]! - 4, all.at(-1)![0] - 4));
  for (let last = points.at(-1); last && last[0] <= sizes[1]!; last = points.at(-1))
    points.push([last[0] + 1, last[1]]);
  const [from, to] = [points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 0];
  const ticks = points.map(([size]) => size).filter((size) => size % 2 === 0);
  return (
    <Card
      title="Miss-ratio curve"
      about="The loads and stores that would miss in a fully associative LRU cache of each size, with no prefetching."
    >
      <Chart
        label="Miss-ratio curve"
        series={[{ name: "Miss ratio", points }]}
        x={{ from, to, ticks, write: (size) => trimmed(bytes(2 ** size)) }}
        writeY={(share) => `${trimmed(share < 0.1 ? share.toPrecision(2) : figure(share))}%`}
        rules={study.caches.map((cache, index) => ({ x: sizes[index]!, label: cache.name }))}
        height={290}
        hasDots
      />
    </Card>
  );
}

function ByData({ study }: { study: Study }): VNode {
  const level = (index: 0 | 1, name: string): Column<Datum>[] => {
    const misses = (row: Datum): number => sum(row.levels[index].kinds);
    const most = study.data.reduce((most, row) => Math.max(most, misses(row)), 0);
    return [
      figures(`${name} misses`, misses),
      {
        title: `${name} kinds`,
        width: 110,
        grow: 1,
        cell: (row) => <StackedBar parts={parts(KINDS, row.levels[index].kinds)} of={most} />,
      },
      {
        ...figures<Datum>(
          `${name} line use`,
          (row) => row.levels[index].lineUse,
          (it) => percent(it, 1),
          96,
        ),
        hint: "The share of the fetched bytes that were used before they left",
      },
    ];
  };
  const name: Column<Datum> = {
    title: "Data",
    width: 220,
    grow: 3,
    order: (row) => row.name,
    cell: ({ name, place }) =>
      place && place.function !== null ? <a href={codeLink(place)}>{name}</a> : name,
  };
  const columns = [
    name,
    figures<Datum>("Size", (row) => row.largest, bytes, 88),
    ...level(0, "L1d"),
    ...level(1, "L2"),
  ];
  return (
    <Card
      title="Misses by data"
      about="The emulated kernel's misses, as when it copies a page, are left out."
      tools={<Legend parts={KINDS} />}
      isWide
    >
      <Table
        label="Misses by data"
        rows={study.data}
        columns={columns}
        onOpen={openCode}
        fit={10}
      />
    </Card>
  );
}

function Studied({ study, params }: ViewProps & { study: Study }): VNode {
  const shows = choiceIn(params, "sets", ["misses", "accesses"]);
  const options = [
    ["misses", "Misses"],
    ["accesses", "Accesses"],
  ] as const;
  return (
    <>
      <Curve study={study} />
      <Card
        title="Map of sets"
        tools={<Segments label="Sets show" param="sets" value={shows} options={options} />}
      >
        {study.caches.map((cache) => (
          <SetMap cache={cache} shows={shows} />
        ))}
      </Card>
      <ByData study={study} />
    </>
  );
}

export function Caches({ params }: ViewProps): VNode {
  const profile = useProfile();
  if (!profile.caches) {
    return (
      <Empty title="This run had no caches">
        Record it with `--fidelity cache` or `--fidelity cycle`.
      </Empty>
    );
  }
  const { study, misses, prefetches } = profile.caches;
  return (
    <div class="cards">
      {study ? (
        <Studied study={study} params={params} />
      ) : (
        <Card title="Cache study" isWide>
          <Empty title="This profile has no cache study">
            Record it with `--mode l2-miss` for the miss-ratio curve, the map of sets and misses by
            data.
          </Empty>
        </Card>
      )}
      <Card title="L2 misses by instruction" isWide>
        {misses.length === 0 ? (
          <p class="faint">No load or store missed the L2 cache.</p>
        ) : (
          <Table<Misses>
            label="L2 misses by instruction"
            rows={misses}
            fit={10}
            onOpen={openCode}
            columns={[
              placeColumn(profile, "Where"),
              instruction,
              figures("Misses", (row) => row.misses),
              figures(
                "Stride",
                (row) => row.stride,
                (it) => `${exact(it)} B`,
              ),
              figures("Stall cycles", (row) => row.stall, exact, 120),
            ]}
          />
        )}
      </Card>
      <Card title="Prefetches" tools={prefetches.length > 0 && <Legend parts={OUTCOMES} />} isWide>
        {prefetches.length === 0 ? (
          <p class="faint">No prefetch instruction asked for a line.</p>
        ) : (
          <Table<Prefetch>
            label="Prefetches"
            rows={prefetches}
            fit={10}
            onOpen={openCode}
            columns={[
              placeColumn(profile, "Where"),
              instruction,
              {
                title: "Lines",
                width: 140,
                cell: (row) => <StackedBar parts={parts(OUTCOMES, row.lines)} />,
              },
              ...OUTCOMES.map(({ name }, index) =>
                figures<Prefetch>(name, (row) => row.lines[index]),
              ),
            ]}
          />
        )}
      </Card>
    </div>
  );
}
