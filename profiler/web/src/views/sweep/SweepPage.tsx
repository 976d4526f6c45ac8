import { groups, min, range } from "d3-array";
import type { VNode } from "preact";
import type { Combination, Sweep } from "../../data/comparisons";
import {
  brief,
  capitalised,
  counted,
  countName,
  duration,
  exact,
  figure,
  signedPercent,
  trimmed,
} from "../../lib/format";
import { choiceIn, numberIn } from "../../lib/route";
import { StackedBar } from "../../parts/Bars";
import { Chart, MOST_SERIES, type Point, type Series } from "../../parts/Chart";
import { Choice, type Option } from "../../parts/Controls";
import type { Column } from "../../parts/Grid";
import { Shell, type ViewProps } from "../../parts/Shell";
import { figures, names, Table } from "../../parts/Table";
import { Card, Prose } from "../../parts/Text";

const BESIDE = ["cycles", "instructions", "l1d_misses", "l2_misses", "branch_mispredicts"];
const MOST_TICKS = 12;

/** The table has the reason for any more. */
const MOST_FAILURES = 3;

/** What rows are compared by. */
interface Measure {
  key: string;
  title: string;
  value: (row: Combination) => number | null;
  write: (value: number) => string;
}

const countIn = (row: Combination, key: string): number | null =>
  row.error === null ? (row.totals?.[key] ?? null) : null;

const settingsOf = (row: Combination, except?: string): string =>
  Object.entries(row.settings)
    .filter(([key]) => key !== except)
    .map(([key, value]) => `${key}=${value}`)
    .join(" ");

function measuresOf(rows: Combination[]): Measure[] {
  const keys = Object.keys(rows.find((row) => row.totals)?.totals ?? {});
  const counted = keys.filter((key) =>
    rows.some((row) => (countIn(row, key) ?? -1) >= (key.startsWith("marked") ? 1 : 0)),
  );
  // Clocks may differ, so cycles are also offered as time, in microseconds.
  const times = counted
    .filter((key) => key.endsWith("cycles"))
    .map((key): Measure => ({
      key: key.replace("cycles", "time"),
      title: capitalised(countName(key.replace("cycles", "time"))),
      value: (row) => (countIn(row, key) === null ? null : countIn(row, key)! / row.clock_mhz),
      write: (time) => duration(time, 1),
    }));
  const counts = counted.map((key): Measure => ({
    key,
    title: capitalised(countName(key)),
    value: (row) => countIn(row, key),
    write: (count) => (Number.isInteger(count) ? brief(count) : figure(count)),
  }));
  return [...times, ...counts];
}

interface Props {
  rows: Combination[];
  measure: Measure;
}

function Plot({ rows, measure, params }: Props & ViewProps): VNode | null {
  const keys = Object.keys(rows[0]!.settings);
  const valuesOf = (key: string): string[] => [...new Set(rows.map((row) => row.settings[key]!))];
  if (keys.length === 0 || rows.every((row) => measure.value(row) === null)) return null;
  const along = choiceIn(
    params,
    "along",
    keys,
    keys.toSorted((a, b) => valuesOf(b).length - valuesOf(a).length)[0],
  );
  const stops = valuesOf(along);
  const series = groups(rows, (row) => settingsOf(row, along)).map(([name, members]): Series => ({
    name: name || measure.title,
    points: stops.map((stop, index): Point => {
      const row = members.find((it) => it.settings[along] === stop);
      return [index, row ? measure.value(row) : null];
    }),
  }));
  const first = Math.min(numberIn(params, "lines") ?? 0, series.length - 1);
  const pages = range(0, series.length, MOST_SERIES).map((from): Option => [
    String(from),
    `${from + 1} to ${Math.min(from + MOST_SERIES, series.length)}`,
  ]);
  const ticks = range(0, stops.length, Math.ceil(stops.length / MOST_TICKS));
  return (
    <Card
      title={`${measure.title} against ${along}`}
      tools={[
        <Choice
          label="Along"
          param="along"
          value={along}
          options={keys.map((key) => [key, key])}
        />,
        <Choice label="Lines" param="lines" value={String(first)} options={pages} />,
      ]}
      isWide
    >
      <Chart
        label="Plot"
        series={series.slice(first, first + MOST_SERIES)}
        x={{ from: -0.3, to: stops.length - 0.7, ticks, write: (index) => stops[index] ?? "" }}
        writeY={(value) => trimmed(measure.write(value))}
        height={320}
        hasDots
        isWhole={!measure.key.endsWith("time")}
      />
    </Card>
  );
}

function Rows({ rows, measure }: Props): VNode {
  const values = rows.flatMap((row) => measure.value(row) ?? []);
  const first = values[0];
  const least = min(values);
  const most = values.reduce((most, it) => Math.max(most, it), 0);
  const change = (row: Combination): number | null => {
    const value = measure.value(row);
    return value === null || !first ? null : 100 * (value / first - 1);
  };
  const isBest = (row: Combination): boolean => measure.value(row) === least && least < most;
  const verdict = (row: Combination): string =>
    row.error ??
    [isBest(row) && "best", row.exit_status !== 0 && `exit status ${row.exit_status}`]
      .filter(Boolean)
      .join(", ");
  const columns: Column<Combination>[] = [
    ...Object.keys(rows[0]!.settings).map((key) => ({
      ...names<Combination>(key, (row) => row.settings[key]!, Math.max(100, 8 * key.length + 30)),
      grow: 0,
    })),
    figures(
      measure.title,
      measure.value,
      measure.key.endsWith("time") ? measure.write : exact,
      130,
    ),
    { ...figures("Change", change, signedPercent, 84), hint: "From the first row that ran" },
    {
      title: "",
      width: 100,
      grow: 1,
      cell: (row) => (
        <StackedBar
          parts={[
            {
              name: measure.title,
              colour: isBest(row) ? "green" : "blue",
              value: measure.value(row) ?? 0,
            },
          ]}
          of={most}
        />
      ),
    },
    names("Remark", verdict, 90),
    ...BESIDE.filter(
      (key) => key !== measure.key && rows.some((row) => countIn(row, key) !== null),
    ).map((key) =>
      figures<Combination>(capitalised(countName(key)), (row) => countIn(row, key), exact, 116),
    ),
  ];
  return <Table label="Combinations" rows={rows} columns={columns} fit={30} />;
}

function Results({ sweep, params }: ViewProps & { sweep: Sweep }): VNode {
  const { rows } = sweep;
  const { count, is_time } = sweep.measure;
  const measures = measuresOf(rows);
  const by = choiceIn(
    params,
    "by",
    measures.map((it) => it.key),
    is_time ? count.replace("cycles", "time") : count,
  );
  const measure = measures.find((it) => it.key === by) ?? {
    key: count,
    title: capitalised(countName(count)),
    value: () => null,
    write: exact,
  };
  return (
    <div class="screen">
      <div class="toolbar">
        <Choice
          label="Compare by"
          param="by"
          value={by}
          options={measures.map((it) => [it.key, it.title])}
        />
      </div>
      <div class="cards">
        {rows
          .filter((row) => row.error !== null)
          .slice(0, MOST_FAILURES)
          .map((row) => (
            <p class="callout bad wide" role="alert">
              <b>{settingsOf(row)} failed:</b> <Prose>{row.error!}</Prose>
            </p>
          ))}
        <Plot rows={rows} measure={measure} params={params} />
        <Card title="Combinations" isWide>
          <Rows rows={rows} measure={measure} />
        </Card>
      </div>
    </div>
  );
}

export function SweepPage({ sweep }: { sweep: Sweep }): VNode {
  const { program, fidelity } = sweep.rows[0]!;
  const subtitle = `in ${counted(sweep.rows.length, "combination")}, at ${fidelity} fidelity`;
  const tabs = [
    {
      name: "sweep",
      title: "Sweep",
      View: ({ params }: ViewProps) => <Results sweep={sweep} params={params} />,
    },
  ];
  return <Shell title={program} subtitle={subtitle} version={sweep.version} tabs={tabs} />;
}
