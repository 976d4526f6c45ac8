// The code browser: a list of functions, and one's source beside its assembly.

import { greatest } from "d3-array";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { useBlock } from "../../data/blocks";
import type { Code, Instruction, Listing } from "../../data/code";
import { countOf, covered, useProfile, usualCount } from "../../lib/context";
import { counted, countName, percent } from "../../lib/format";
import { adjust, choiceIn, go, numberIn } from "../../lib/route";
import { Choice, countOptions, matcher, Search, Segments } from "../../parts/Controls";
import { Grid } from "../../parts/Grid";
import { timelineLink } from "../../parts/Places";
import type { ViewProps } from "../../parts/Shell";
import { Empty, Unpacking } from "../../parts/Text";
import { Inspector } from "./Inspector";
import { Pane } from "./Pane";
import { assemblyRows, hasRun, lineKey, type Row, sourceRows } from "./rows";

const PANES = [
  ["both", "Both"],
  ["source", "Source"],
  ["assembly", "Assembly"],
] as const;

interface Props extends ViewProps {
  code: Code;
  listing: Listing;
  by: string;
  show: string;
}

/** The selection is an address or a line. The other pane follows it. */
function Browser({ params, code, listing, by, show }: Props): VNode {
  const profile = useProfile();
  const [key, showsAll] = [params.get("line"), params.has("all")];
  const hottest = (all: Instruction[]): Instruction | undefined =>
    greatest(all, (it) => countOf(profile, it.counts, by));
  const isOfLine = (it: Instruction): boolean => it.lines.some((line) => lineKey(line) === key);
  const { instructions } = listing;
  const instruction = key
    ? hottest(instructions.filter(isOfLine))
    : (instructions.find((it) => it.address === params.get("at")) ?? hottest(instructions));
  const keys = key ? [key] : (instruction?.lines.map(lineKey) ?? []);

  const kept = instruction && !hasRun(instruction) ? instruction.address : null;
  const shown = useMemo(
    () => ({ listing, advice: profile.advice, showsAll }),
    [listing, profile, showsAll],
  );
  const assembly = useMemo(() => assemblyRows(shown, kept), [shown, kept]);
  const source = useMemo(() => sourceRows(shown, show === "source"), [shown, show]);

  // Remarks have no place in the address, and a line may stand in several sections.
  const [picked, setPicked] = useState<{ row: Row; under: string } | null>(null);
  const identity = key ?? instruction?.address ?? "";
  const pane = (
    rows: Row[],
    usual: number,
  ): { rows: Row[]; selected: number; onSelect: (index: number) => void } => {
    const index = picked?.under === identity ? rows.indexOf(picked.row) : -1;
    const onSelect = (index: number): void => {
      const row = rows[index]!;
      const under =
        row.kind === "line" ? row.key : row.kind === "instruction" ? row.cost.address : identity;
      setPicked({ row, under });
      if (row.kind === "line") adjust({ line: row.key, at: null });
      if (row.kind === "instruction") adjust({ at: row.cost.address, line: null });
    };
    return { rows, selected: index >= 0 ? index : usual, onSelect };
  };
  const lines = keys.map((key) =>
    source.findIndex((row) => row.kind === "line" && row.key === key),
  );
  const sourcePane = pane(source, lines.find((index) => index >= 0) ?? -1);
  const line = source[sourcePane.selected];
  return (
    <>
      <div class="split panes">
        {show !== "assembly" && (
          <Pane
            code={code}
            by={by}
            {...sourcePane}
            isSource
            isLinked={(row) => row.kind === "line" && keys.includes(row.key)}
          />
        )}
        {show !== "source" && (
          <Pane
            code={code}
            by={by}
            isSource={false}
            {...pane(
              assembly,
              assembly.findIndex((row) => "cost" in row && row.cost === instruction),
            )}
            isLinked={(row) =>
              row.kind === "instruction" && row.cost.lines.some((it) => lineKey(it) === keys[0])
            }
          />
        )}
      </div>
      <Inspector
        code={code}
        instruction={instruction}
        line={key && line?.kind === "line" ? line.cost : undefined}
      />
    </>
  );
}

function whyNoSource(listing: Listing): string | null {
  if (listing.sections.length === 0)
    return "No line numbers: build with -g, or give --symbols FILE.";
  const isKnown = listing.sections.some(
    (it) => it.problem ?? it.lines.some((line) => line.text !== null),
  );
  return isKnown ? null : "No source text was kept: give --source-path DIR.";
}

export function CodeView({ params }: ViewProps): VNode {
  const profile = useProfile();
  const code = useBlock<Code>("code");
  const by = choiceIn(params, "by", profile.counts, usualCount(profile));
  const search = params.get("search") ?? "";
  const ranked = useMemo(() => {
    const all = profile.functions.map((row, fn) => ({
      row,
      fn,
      cost: countOf(profile, row.own, by),
    }));
    return all.filter(({ row }) => row.address).sort((a, b) => b.cost - a.cost);
  }, [profile, by]);
  const found = useMemo(
    () => ranked.filter(({ row }) => matcher(search)(row.fullName, row.source)),
    [ranked, search],
  );
  const current = ranked.find(({ fn }) => fn === numberIn(params, "fn")) ?? ranked[0];
  if (!current) return <Empty title="No code ran">Check `--skip` and `--start-at`.</Empty>;
  if (!code) return <Unpacking />;

  const { row, fn, cost } = current;
  const listing = code.listings[fn];
  const whole = countOf(profile, covered(profile).counts, by);
  const show = listing?.sections.length
    ? choiceIn(
        params,
        "show",
        PANES.map(([name]) => name),
      )
    : "assembly";
  return (
    <div class="screen">
      <div class="toolbar">
        <Search label="Search functions" value={search} />
        <h2 class="name" title={row.fullName}>
          {row.name}
        </h2>
        <span class="faint">
          {row.isSimulated
            ? `${percent(cost, whole)} of ${profile.mode === "marked" ? "marked " : ""}${countName(by)}`
            : "Not simulated"}
          , {counted(row.calls, "call")}. {listing && whyNoSource(listing)}
        </span>
        {profile.system && <a href={timelineLink(fn)}>Timeline</a>}
        <span class="end" />
        <Choice label="Count" param="by" value={by} options={countOptions(profile.counts)} />
        <label class="choice">
          <input
            type="checkbox"
            checked={params.has("all")}
            onChange={() => go({ all: params.has("all") ? null : 1 })}
          />
          Code that never ran
        </label>
        {!!listing?.sections.length && (
          <Segments label="Panes" param="show" value={show} options={PANES} />
        )}
      </div>
      <div class="split">
        <div class="sidebar results">
          <Grid
            label="Functions"
            rows={found}
            selected={found.indexOf(current)}
            onSelect={(index) => go({ fn: found[index]!.fn, at: null, line: null })}
            columns={[
              {
                title: "Self",
                width: 64,
                kind: "figure",
                cell: (it) => (it.row.isSimulated ? percent(it.cost, whole) : "–"),
              },
              {
                title: "Function",
                width: 80,
                grow: 1,
                cell: (it) => <span title={it.row.fullName}>{it.row.name}</span>,
              },
            ]}
          />
        </div>
        <div class="pane">
          {listing ? (
            <Browser key={fn} params={params} code={code} listing={listing} by={by} show={show} />
          ) : (
            <Empty title="This function is not in the page">
              {`A page holds the code of the hottest functions. \`porbeagle annotate PROFILE ${row.address}\` lists this one.`}
            </Empty>
          )}
        </div>
      </div>
    </div>
  );
}
