// Links from an address to the code browser and the timeline.

import type { VNode } from "preact";
import type { Place, Profile } from "../data/profile";
import { useProfile } from "../lib/context";
import { link } from "../lib/route";
import type { Column } from "./Grid";

export const codeLink = (place: Pick<Place, "function" | "address">): string =>
  link({ fn: place.function, at: place.address, line: null }, "code");

/** To its code, or to its row if it is the system's and has none. */
export const functionLink = (profile: Profile, fn: number): string =>
  profile.functions[fn]?.address
    ? link({ fn, at: null, line: null }, "code")
    : link({ fn }, "functions");

export const timelineLink = (fn: number): string => link({ within: fn }, "timeline");

export function openCode({ place }: { place: Place | null }): void {
  if (place && place.function !== null) location.hash = codeLink(place);
}

const functionName = (profile: Profile, place: Place): string | undefined =>
  profile.functions[place.function ?? -1]?.name;

export function PlaceLink({ place, isTraced }: { place: Place; isTraced?: boolean }): VNode {
  const profile = useProfile();
  const name = functionName(profile, place);
  const detail = place.source ?? place.address;
  return place.function === null ? (
    <span class="faint">{detail}</span>
  ) : (
    <span class="place" title={`${name} (${detail})`}>
      <a href={codeLink(place)}>{name}</a> <span class="faint">{detail}</span>
      {profile.system && !isTraced && (
        <a class="aside" href={timelineLink(place.function)}>
          timeline
        </a>
      )}
    </span>
  );
}

export function placeColumn<Row extends { place: Place }>(
  profile: Profile,
  title: string,
  isTraced = false,
): Column<Row> {
  return {
    title,
    width: 200,
    grow: 1,
    cell: ({ place }) => <PlaceLink place={place} isTraced={isTraced} />,
    order: ({ place }) => functionName(profile, place) ?? place.address,
  };
}
