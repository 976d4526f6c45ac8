import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Cause } from "../data/common";
import type { Cost, Counts, Profile } from "../data/profile";

export const CausesContext = createContext<Cause[]>([]);
export const ProfileContext = createContext<Profile | null>(null);

/** A canvas must be drawn again when this changes. */
export const ThemeContext = createContext("light");

export const useProfile = (): Profile => useContext(ProfileContext)!;

/** Zero if the run lacks that count, so check `Profile.counts` before showing it. */
export const countOf = (profile: Profile, counts: Counts, key: string): number =>
  counts[profile.counts.indexOf(key)] ?? 0;

export const isTimed = (profile: Profile): boolean => profile.counts.includes("cycles");

export const timeCount = (profile: Profile): string =>
  isTimed(profile) ? "cycles" : "instructions";

/** The count that the profile's mode ranks by. */
export const usualCount = (profile: Profile): string =>
  ({ "l2-miss": "l2_misses", bandwidth: "bus_read_bytes" })[profile.mode] ?? timeCount(profile);

/** The part of the run that advice, listings and loops cover. */
export const covered = (profile: Profile): Cost =>
  profile.mode !== "marked"
    ? profile.whole
    : (profile.marks?.[1] ?? { counts: profile.counts.map(() => 0), causes: [] });
