// Charts of the run from its start to its end. They share one cursor.

import { cumsum } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useBlock } from "../../data/blocks";
import type { Profile, Tree } from "../../data/profile";
import { countOf, isTimed, timeCount, useProfile } from "../../lib/context";
import {
  brief,
  capitalised,
  counted,
  countName,
  duration,
  exact,
  figure,
  trimmed,
} from "../../lib/format";
import { go, numberIn } from "../../lib/route";
import { type Axis, Chart, type Point, type Series, useCursor } from "../../parts/Chart";
import type { ViewProps } from "../../parts/Shell";
import { Card, Empty } from "../../parts/Text";
import { Stacks } from "./Stacks";

const MISSES = ["l1d_misses", "l2_misses", "l1i_misses", "tlb_misses"];

function seriesOf(
  profile: Profile,
): Record<"ipc" | "misses" | "mispredicts" | "bus" | "depth", Series[]> {
  const lengths = profile.slices.map((slice) => countOf(profile, slice, timeCount(profile)));
  const ends = cumsum(lengths);
  const rate = (name: string, key: string, per: string, scale: number): Series => ({
    name,
    points: profile.slices.map((slice, index): Point => {
      const whole = countOf(profile, slice, per);
      return [
        ends[index]! - lengths[index]! / 2,
        whole > 0 ? (scale * countOf(profile, slice, key)) / whole : null,
      ];
    }),
  });
  const perThousand = (key: string): Series =>
    rate(capitalised(countName(key)), key, "instructions", 1000);
  const { megahertz } = profile.machine;
  const depths = profile.samples.map((it): Point => [
    isTimed(profile) ? it.cycles : it.instructions,
    it.depth,
  ]);
  return {
    ipc: [rate("IPC", "instructions", "cycles", 1)],
    misses: MISSES.map(perThousand),
    mispredicts: [perThousand("branch_mispredicts")],
    bus: [
      rate("Read", "bus_read_bytes", "cycles", megahertz),
      rate("Written", "bus_write_bytes", "cycles", megahertz),
    ],
    depth: [{ name: "Frames", points: depths }],
  };
}

export function OverTime({ params }: ViewProps): VNode {
  const profile = useProfile();
  const tree = useBlock<Tree>("tree-run");
  const cursor = useCursor();
  const series = useMemo(() => seriesOf(profile), [profile]);
  const { megahertz, busPeak } = profile.machine;
  const unit = isTimed(profile) ? megahertz : 1;
  const to = countOf(profile, profile.whole.counts, timeCount(profile));
  const write = (time: number): string =>
    trimmed(isTimed(profile) && time > 0 ? duration(time, megahertz) : brief(time));
  const x: Axis = { from: 0, to, write, unit };
  const chart = (title: string, lines: Series[], needs: string, more = {}): VNode => (
    <Card title={title} isWide>
      {profile.counts.includes(needs) ? (
        <Chart
          label={title}
          series={lines}
          x={x}
          cursor={cursor}
          writeY={(it) => trimmed(figure(it))}
          height={124}
          {...more}
        />
      ) : (
        <Empty title={`This run has no ${countName(needs)}`}>
          {`Record it with \`--fidelity ${needs === "cycles" ? "cycle" : "cache"}\`.`}
        </Empty>
      )}
    </Card>
  );
  const fn = numberIn(params, "fn");
  const chosen = profile.functions[fn ?? -1];
  const peak = { y: busPeak, label: `Peak, ${exact(busPeak)} MB/s` };
  return (
    <div class="cards close">
      <p class="about wide">
        {profile.mode === "marked" && "These are of all the code, marked or not. "}
        {isTimed(profile)
          ? `Time is CPU time: waits are left out, and that of several CPUs is added up. The bus's peak is ${exact(busPeak)} MB/s.`
          : "The run was not timed, so the charts count its instructions from left to right."}
      </p>
      {chart("Instructions per cycle", series.ipc, "cycles")}
      {chart("Misses per 1,000 instructions", series.misses, "l2_misses")}
      {chart("Bus traffic in MB/s", series.bus, "cycles", { rules: [peak] })}
      <Card
        title="Stack depth"
        tools={
          chosen && (
            <button class="chip" onClick={() => go({ fn: null })}>
              Lit: <b>{chosen.name}</b> ×
            </button>
          )
        }
        isWide
      >
        {profile.samples.length > 0 ? (
          <>
            <Chart
              label="Stack depth"
              series={series.depth}
              x={x}
              cursor={cursor}
              writeY={exact}
              height={124}
              isWhole
            />
            {tree && <Stacks tree={tree} x={x} cursor={cursor} fn={chosen ? fn : null} />}
            <p class="about">
              From {counted(profile.samples.length, "sample")}, evenly spaced in instructions. The
              depth counts recursion in full, and the boxes fold it.
            </p>
          </>
        ) : (
          <Empty title="This profile has no samples of the stack">
            A merged profile has none, and nor has a run of under 64 instructions. Record one run
            with `--html FILE`.
          </Empty>
        )}
      </Card>
      {chart("Mispredicts per 1,000 instructions", series.mispredicts, "branch_mispredicts")}
    </div>
  );
}
