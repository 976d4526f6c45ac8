import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Profile } from "../../data/profile";
import { byFamily } from "../../lib/causes";
import {
  CausesContext,
  countOf,
  covered,
  isTimed,
  useProfile,
  usualCount,
} from "../../lib/context";
import {
  brief,
  bytes,
  capitalised,
  countName,
  duration,
  exact,
  figure,
  percent,
  ratio,
} from "../../lib/format";
import { go, link } from "../../lib/route";
import { Advice } from "../../parts/Advice";
import { CauseBar, CauseGauges, Gauges, Legend } from "../../parts/Bars";
import { functionLink, PlaceLink } from "../../parts/Places";
import type { ViewProps } from "../../parts/Shell";
import { Card, Empty, Prose, Stat } from "../../parts/Text";
import { useColours } from "../calls/colours";
import { Allocations, Machine, Marks, ReplayCards, Unsimulated } from "./Cards";

const TOP_ADVICE = 4;
const TOP_FUNCTIONS = 10;
const MISHAPS = ["l1d_misses", "l2_misses", "l1i_misses", "tlb_misses", "branch_mispredicts"];

function Totals({ profile }: { profile: Profile }): VNode {
  const count = (key: string): number => countOf(profile, covered(profile).counts, key);
  const [cycles, instructions] = [count("cycles"), count("instructions")];
  const read = count("bus_read_bytes");
  const written = count("bus_write_bytes");
  return (
    <div class="stats wide">
      {isTimed(profile) && (
        <Stat
          name="Cycles"
          value={exact(cycles)}
          remark={`${duration(cycles, profile.machine.megahertz)} of simulated time`}
        />
      )}
      <Stat
        name="Instructions"
        value={exact(instructions)}
        remark={cycles > 0 ? `${figure(instructions / cycles)} per cycle (IPC)` : ""}
      />
      {MISHAPS.filter((key) => profile.counts.includes(key)).map((key) => (
        <Stat
          name={capitalised(countName(key))}
          value={exact(count(key))}
          remark={`${figure(1000 * ratio(count(key), instructions))} per 1,000 instr.`}
        />
      ))}
      {profile.caches && (
        <Stat
          name="Bus traffic"
          value={bytes(read + written)}
          remark={`${bytes(written)} of it written`}
        />
      )}
    </div>
  );
}

function Causes({ profile }: { profile: Profile }): VNode {
  const { causes } = covered(profile);
  const families = byFamily(useContext(CausesContext), causes).filter((it) => it.value > 0);
  return (
    <Card title="Where the cycles went">
      {isTimed(profile) ? (
        <>
          <div class="tall">
            <CauseBar causes={causes} />
          </div>
          <Legend parts={families} />
          <CauseGauges causes={causes} />
        </>
      ) : (
        <Empty title="This run was not timed">Record it with `--fidelity cycle`.</Empty>
      )}
    </Card>
  );
}

function Hottest({ profile }: { profile: Profile }): VNode {
  const by = usualCount(profile);
  const colours = useColours();
  const whole = countOf(profile, covered(profile).counts, by);
  const rows = profile.functions
    .map((row, fn) => ({ row, fn, value: countOf(profile, row.own, by) }))
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, TOP_FUNCTIONS)
    .map(({ row, fn, value }) => ({
      label: (
        <>
          <a href={functionLink(profile, fn)} title={row.fullName}>
            {row.name}
          </a>
          {!row.isSimulated && <span class="estimated"> estimate</span>}
        </>
      ),
      colour: colours[fn]!,
      value,
      figures: [brief(value), percent(value, whole)],
    }));
  return (
    <Card
      title={`Functions by their own ${countName(by)}`}
      tools={<a href={link({ of: "run", by }, "functions")}>All functions</a>}
    >
      <Gauges rows={rows} of={rows[0]?.value ?? 0} />
    </Card>
  );
}

function TopAdvice({ profile, showsAll }: { profile: Profile; showsAll: boolean }): VNode {
  const { advice } = profile;
  const isUnmeasured = advice.some((it) => it.canBeMeasured) && !advice.some((it) => it.measured);
  const canMeasure = isUnmeasured && isTimed(profile);
  return (
    <Card
      title="Advice"
      about={
        canMeasure ? "Record with `--what-if` to measure what each fix would gain." : undefined
      }
      tools={
        advice.length > TOP_ADVICE && (
          <button onClick={() => go({ advice: showsAll ? null : "all" })}>
            {showsAll ? `Show the top ${TOP_ADVICE}` : `Show all ${advice.length}`}
          </button>
        )
      }
    >
      {advice.slice(0, showsAll ? undefined : TOP_ADVICE).map((advisory) => (
        <Advice advisory={advisory} />
      ))}
      {advice.length === 0 && <p class="faint">No rule found anything to say about this run.</p>}
    </Card>
  );
}

export function Overview({ params }: ViewProps): VNode {
  const profile = useProfile();
  const scope = profile.mode === "marked" ? ["The figures are those of the marked code."] : [];
  const hasRun = covered(profile).counts.some((count) => count > 0);
  const remarks = [...scope, ...profile.remarks];
  return (
    <div class="cards">
      {profile.ending && (
        <pre class="callout bad wide" role="alert">
          {profile.ending}
        </pre>
      )}
      {remarks.length > 0 && <p class="callout wide">{remarks.join(" ")}</p>}
      {hasRun && <Totals profile={profile} />}
      <div class="stack">
        {hasRun ? (
          <>
            <Causes profile={profile} />
            <Hottest profile={profile} />
          </>
        ) : (
          <Card title="Totals">
            <Empty title="No instruction was recorded">
              Check `--mode marked`, `--skip`, `--start-at` and `--remote`, which each leave some
              out.
            </Empty>
          </Card>
        )}
        <Marks profile={profile} />
      </div>
      <div class="stack">
        <TopAdvice profile={profile} showsAll={params.has("advice")} />
        {profile.notes.length > 0 && (
          <Card title="Notes">
            {profile.notes.map(({ message, place }) => (
              <p>
                <Prose>{message}</Prose> {place && <PlaceLink place={place} />}
              </p>
            ))}
          </Card>
        )}
        <Machine profile={profile} />
      </div>
      <ReplayCards profile={profile} />
      <Allocations profile={profile} />
      <Unsimulated profile={profile} />
    </div>
  );
}
