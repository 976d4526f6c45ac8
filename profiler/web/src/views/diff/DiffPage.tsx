import { greatest } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Change, Diff, FunctionChange } from "../../data/comparisons";
import { familyOf } from "../../lib/causes";
import {
  baseName,
  brief,
  capitalised,
  counted,
  countName,
  exact,
  signed,
  signedPercent,
} from "../../lib/format";
import { choiceIn, link } from "../../lib/route";
import { Choice, countOptions, matcher, Search, Segments } from "../../parts/Controls";
import type { Column } from "../../parts/Grid";
import { Shell, type Tab, type ViewProps } from "../../parts/Shell";
import { figures, names, Table } from "../../parts/Table";
import { Card, Empty, Facts, Prose, Stat } from "../../parts/Text";
import { changeColumns } from "./Changes";

const TOP_FUNCTIONS = 10;
const HEADLINES = [
  "cycles",
  "marked_cycles",
  "instructions",
  "l1d_misses",
  "l2_misses",
  "branch_mispredicts",
];

interface Named {
  name: string;
  value: Change;
  colour?: string;
}

/** The counts that both runs have, without marked ones if neither marked anything. */
const totalsOf = ({ report }: Diff): [string, Change][] =>
  Object.entries(report.totals).flatMap(([key, value]) =>
    value && (!key.startsWith("marked") || value.old + value.new > 0) ? [[key, value]] : [],
  );

interface CardProps {
  title: string;
  rows: Named[];
  isRelative?: boolean;
}

function ChangeCard({ title, rows, isRelative }: CardProps): VNode | null {
  const name: Column<Named> = {
    ...names<Named>("Of", (row) => row.name, 280),
    cell: (row) => (
      <>
        {row.colour && <i class={`swatch ${row.colour}`} />} {row.name}
      </>
    ),
  };
  return rows.length === 0 ? null : (
    <Card title={title} isWide>
      <Table
        label={title}
        rows={rows}
        columns={[name, ...changeColumns(rows, (row) => row.value, isRelative)]}
        fit={20}
      />
    </Card>
  );
}

function FunctionTable(props: {
  diff: Diff;
  by: string;
  part: "self" | "total";
  search?: string;
  top?: number;
}): VNode {
  const { diff, by, part, search = "", top } = props;
  const of = (row: FunctionChange): Change => row[part][by]!;
  const rows = useMemo(() => {
    const size = (row: FunctionChange): number => Math.abs(row[part][by]!.change);
    const changed = diff.report.functions.filter(
      (row) => size(row) > 0 && matcher(search)(row.name),
    );
    return changed.sort((a, b) => size(b) - size(a)).slice(0, top);
  }, [diff, by, part, search, top]);
  const remark = (row: FunctionChange): string => {
    if (!row.in_old || !row.in_new) return row.in_new ? "new" : "gone";
    const direction = by === "cycles" && part === "self" ? Math.sign(of(row).change) : 0;
    const [key, main] =
      greatest(Object.entries(row.causes ?? {}), ([, it]) => it.change * direction) ?? [];
    return main && direction
      ? `${signed(main.change, brief)} ${diff.causes.find((it) => it.key === key)?.name}`
      : "";
  };
  const columns = [
    names<FunctionChange>("Function", (row) => row.name, 200),
    ...changeColumns(rows, of),
    figures<FunctionChange>("More calls", (row) => row.calls.change, signed, 96),
    { ...names("Mostly", remark, 150), grow: 0 },
  ];
  return rows.length === 0 ? (
    <Empty title="No function differs">{`None ${search && "that matches "}changed in ${countName(by)}.`}</Empty>
  ) : (
    <Table label="Functions" rows={rows} columns={columns} fit={top} />
  );
}

function Summary({ diff }: { diff: Diff }): VNode {
  const { notes, gates, causes, system } = diff.report;
  const totals = totalsOf(diff);
  const byCause = Object.entries(causes ?? {}).map(([key, value]) => {
    const cause = diff.causes.find((it) => it.key === key);
    return { name: capitalised(cause?.label ?? key), colour: familyOf(cause).colour, value };
  });
  const traced = (system ?? []).map((it) => ({
    name: `${it.class} ${it.name}: ${countName(it.figure)}`,
    value: it.value,
  }));
  return (
    <div class="cards">
      {notes.map((note) => (
        <p class="callout wide">
          <Prose>{note}</Prose>
        </p>
      ))}
      <div class="stats wide">
        {HEADLINES.flatMap((key) => totals.filter(([it]) => it === key)).map(([key, it]) => (
          <Stat
            name={capitalised(countName(key))}
            value={signedPercent(it.percent)}
            remark={`${brief(it.old)} → ${brief(it.new)}`}
          />
        ))}
      </div>
      <Card title="Runs" isWide={gates.length === 0}>
        <Facts
          of={["Old", "New"].map((side, index) => [
            side,
            <>
              <b>{diff.labels[index]}</b> {diff.descriptions[index]}
            </>,
          ])}
        />
      </Card>
      {gates.length > 0 && (
        <Card title="Gates">
          {gates.map((gate) => (
            <p>
              <span class={gate.passed ? "badge good" : "badge bad"}>
                {gate.passed ? "✓ passed" : "✗ failed"}
              </span>{" "}
              <code>
                {gate.function && `${gate.function}:`}
                {gate.count}={gate.limit}
              </code>{" "}
              {exact(gate.value.old)} → {exact(gate.value.new)} ({signedPercent(gate.value.percent)}
              )
            </p>
          ))}
        </Card>
      )}
      <ChangeCard title="Cycles by cause" rows={byCause} />
      <Card
        title={`Functions by change in their own ${countName(diff.by)}`}
        tools={<a href={link({}, "functions")}>All functions</a>}
        isWide
      >
        <FunctionTable diff={diff} by={diff.by} part="self" top={TOP_FUNCTIONS} />
      </Card>
      <ChangeCard
        title="Totals"
        rows={totals.map(([key, value]) => ({ name: capitalised(countName(key)), value }))}
        isRelative
      />
      <ChangeCard title="System trace" rows={traced} isRelative />
    </div>
  );
}

function Functions({ diff, params }: ViewProps & { diff: Diff }): VNode {
  const keys = totalsOf(diff).map(([key]) => key);
  const by = choiceIn(params, "by", keys, diff.by);
  const part = choiceIn(params, "part", ["self", "total"]);
  const search = params.get("search") ?? "";
  return (
    <div class="screen">
      <div class="toolbar">
        <Segments
          label="Part"
          param="part"
          value={part}
          options={[
            ["self", "Self"],
            ["total", "Total"],
          ]}
        />
        <Search label="Search functions" value={search} />
        <Choice label="Count" param="by" value={by} options={countOptions(keys)} />
        <output class="end">
          {counted(diff.report.functions.length, "function")} changed in some count
        </output>
      </div>
      <div class="pane results">
        <FunctionTable diff={diff} by={by} part={part} search={search} />
      </div>
    </div>
  );
}

export function DiffPage({ diff }: { diff: Diff }): VNode {
  const tabs: Tab[] = [
    { name: "summary", title: "Summary", View: () => <Summary diff={diff} /> },
    {
      name: "functions",
      title: "Functions",
      View: ({ params }) => <Functions diff={diff} params={params} />,
    },
  ];
  return (
    <Shell
      title={diff.labels.map(baseName).join(" → ")}
      subtitle={diff.descriptions[1]}
      version={diff.version}
      tabs={tabs}
    />
  );
}
