import { greatest } from "d3-array";
import { useContext, useMemo } from "preact/hooks";
import { byFamily } from "../../lib/causes";
import { CausesContext, countOf, covered, timeCount, useProfile } from "../../lib/context";

/** A function with less than this share of the time mostly leads to others. */
const SLIGHT = 0.002;

/** For each function, that of the family of causes that took most of its own cycles. */
export function useColours(): string[] {
  const profile = useProfile();
  const causes = useContext(CausesContext);
  return useMemo(() => {
    const time = (counts: number[]): number => countOf(profile, counts, timeCount(profile));
    return profile.functions.map((row) => {
      if (!row.isSimulated) return "grey";
      if (time(row.own) < SLIGHT * time(covered(profile).counts)) return "neutral";
      const main = greatest(byFamily(causes, row.causes), (family) => family.value);
      return main?.value ? main.colour : "sky";
    });
  }, [profile, causes]);
}
