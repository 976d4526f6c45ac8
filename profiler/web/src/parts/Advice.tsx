import type { VNode } from "preact";
import type { Advisory } from "../data/profile";
import { countOf, covered, useProfile } from "../lib/context";
import { brief, capitalised, percent } from "../lib/format";
import { PlaceLink } from "./Places";
import { Prose } from "./Text";

export function Advice({ advisory, isPlaced }: { advisory: Advisory; isPlaced?: boolean }): VNode {
  const { rule, place, finding, remedy, cycles, measured } = advisory;
  const profile = useProfile();
  const share = (part: number): string =>
    percent(part, countOf(profile, covered(profile).counts, "cycles"));
  return (
    <article class="advice" aria-label={rule}>
      <header>
        <strong>{rule}</strong>
        {place && !isPlaced && <PlaceLink place={place} />}
        <span class="stake">
          {cycles ? `${brief(cycles)} cycles at stake (${share(cycles)})` : ""}
        </span>
        {measured && measured.gain > 0 && (
          <span class="badge good">
            saves {measured.isUpperBound && "up to "}
            {share(measured.gain)}
          </span>
        )}
      </header>
      <p>
        <Prose>{finding}</Prose>
      </p>
      <p>
        <b>Fix</b> <Prose>{remedy}</Prose>
      </p>
      {measured && (
        <p>
          <b>Measured</b> <Prose>{capitalised(measured.text)}</Prose>
        </p>
      )}
    </article>
  );
}
