import type { VNode } from "preact";
import type { Diagram as Data, HotLoop } from "../../data/pipelines";
import { cyclesOf } from "../../lib/causes";
import { countOf, covered, isTimed, useProfile } from "../../lib/context";
import { capitalised, figure, percent, quoted, ratio, trimmed } from "../../lib/format";
import { go, numberIn } from "../../lib/route";
import { CauseGauges, Gauges } from "../../parts/Bars";
import { Grid } from "../../parts/Grid";
import { PlaceLink } from "../../parts/Places";
import type { ViewProps } from "../../parts/Shell";
import { Card, Empty, Prose } from "../../parts/Text";
import { Diagram } from "./Diagram";

/** A stretch that is so many times faster or slower than its loop's mean gets a warning. */
const UNUSUAL = 1.3;

function Loop({ loop, diagram }: { loop: HotLoop; diagram: Data }): VNode {
  const each = (total: number): number => total / (diagram.iterations ?? 1);
  const cycles = cyclesOf(diagram.causes);
  const unit = diagram.iterations ? "cycles per iteration" : "cycles";
  const limits = diagram.limits.map(({ cycles, label, isBottleneck }) => ({
    label: isBottleneck ? <b>{capitalised(label)}</b> : capitalised(label),
    colour: isBottleneck ? "red" : "blue",
    value: cycles,
    figures: [figure(cycles)],
  }));
  const mean = ratio(cyclesOf(loop.causes), loop.iterations);
  // The stretch includes what the loop calls, and the mean does not.
  const calls = diagram.rows.some((row) => row.function !== loop.place.function);
  const isUnusual =
    diagram.iterations !== null &&
    (mean > UNUSUAL * each(cycles) || (!calls && each(cycles) > UNUSUAL * mean));
  const size = `${trimmed(figure(each(diagram.instructions)))} instructions`;
  return (
    <div class="cards">
      <Card
        title={`${figure(each(cycles))} ${unit}: ${size}, ${figure(ratio(diagram.instructions, cycles))} per cycle`}
        tools={<PlaceLink place={loop.place} />}
        about={diagram.about}
        isWide
      >
        <p class="callout">
          <b>Bottleneck: </b>
          <Prose>{diagram.bottleneck}</Prose>
        </p>
        {isUnusual && (
          <p class="callout bad">
            <b>This stretch is not like the rest of the run,</b> where an iteration took{" "}
            {figure(mean)} cycles. Shorter visits, other paths and rare misses are not drawn:
            compare the causes below.
          </p>
        )}
        <Diagram rows={diagram.rows} />
      </Card>
      <Card title="Causes in this stretch" about={`In ${unit}.`}>
        <CauseGauges causes={diagram.causes} write={(it) => figure(each(it))} />
      </Card>
      <Card
        title="Causes in the whole run"
        about="In cycles per iteration, without what it called."
      >
        <CauseGauges causes={loop.causes} write={(it) => figure(ratio(it, loop.iterations))} />
      </Card>
      <Card title="Each limit by itself" about={`In this stretch, in ${unit}.`}>
        <Gauges rows={limits} of={each(cycles)} />
      </Card>
    </div>
  );
}

export function Pipelines({ params }: ViewProps): VNode {
  const profile = useProfile();
  const loops = profile.pipelines;
  if (!loops) {
    return isTimed(profile) ? (
      <Empty title="This profile has no pipeline samples">
        Record it again with `--html FILE` or `-o FILE`.
      </Empty>
    ) : (
      <Empty title="This run was not timed">Record it with `--fidelity cycle`.</Empty>
    );
  }
  const drawn = loops.filter((it) => it.diagram);
  const loop =
    loops[numberIn(params, "loop") ?? -1] ??
    drawn.find((it) => it.place.function === (numberIn(params, "fn") ?? -1)) ??
    drawn[0] ??
    loops[0];
  if (!loop) {
    return (
      <Empty title="No loop took 1% of the cycles">
        `porbeagle pipeline --function NAME -- PROGRAM` draws a call of any function.
      </Empty>
    );
  }
  const whole = countOf(profile, covered(profile).counts, "cycles");
  const name = ({ place }: HotLoop): string => profile.functions[place.function ?? -1]?.name ?? "";
  return (
    <div class="split">
      <div class="sidebar broad">
        <Grid
          label="Hot loops"
          rows={loops}
          selected={loops.indexOf(loop)}
          onSelect={(index) => go({ loop: index, fn: loops[index]!.place.function })}
          columns={[
            {
              title: "Self",
              hint: "Without the loops within it",
              width: 64,
              kind: "figure",
              cell: (it) => percent(it.cycles, whole),
            },
            {
              title: "Loop",
              width: 80,
              grow: 1,
              cell: (it) => (
                <span
                  class="place"
                  title={`${name(it)} ${it.place.source ?? ""} ${it.place.address}`}
                >
                  <span>{name(it)}</span>{" "}
                  <span class="faint">{it.place.source ?? it.place.address}</span>
                </span>
              ),
            },
          ]}
        />
      </div>
      {loop.diagram ? (
        <Loop key={loop.place.address} loop={loop} diagram={loop.diagram} />
      ) : (
        <Empty title="No sample met this loop">
          {`\`porbeagle pipeline --function ${quoted(name(loop))} --loop ${loop.place.address} -- PROGRAM\` draws it.`}
        </Empty>
      )}
    </div>
  );
}
