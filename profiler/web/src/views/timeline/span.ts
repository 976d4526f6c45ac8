// The stretch of time that is in sight.

import { useLayoutEffect, useState } from "preact/hooks";
import { adjust, numberIn } from "../../lib/route";
import { clamp } from "../../lib/size";

export type Span = [from: number, to: number];

/** The least time in sight, on the trace's clock. */
export const SHORTEST = 50;

/** The milliseconds for which the timeline must rest before its address follows it. */
const SETTLING = 250;

/** `span` scaled about the time that lies at `pivot` of its length. */
export function zoomed([from, to]: Span, factor: number, pivot = 0.5): Span {
  const fixed = from + pivot * (to - from);
  const length = (to - from) * factor;
  return [fixed - pivot * length, fixed + (1 - pivot) * length];
}

export const panned = ([from, to]: Span, share: number): Span => [
  from + share * (to - from),
  to + share * (to - from),
];

function fitted([from, to]: Span, whole: Span): Span {
  const length = Math.round(clamp(to - from, SHORTEST, whole[1] - whole[0]));
  const start = Math.round(clamp((from + to - length) / 2, whole[0], whole[1] - length));
  return [start, start + length];
}

/** It is what the address says, or else `usual`, unless the address has yet to follow a move. */
export function useSpan(
  params: URLSearchParams,
  whole: Span,
  usual: Span,
): [Span, (span: Span) => void] {
  const [moved, setMoved] = useState<Span | null>(null);
  const from = numberIn(params, "from");
  const to = numberIn(params, "to");
  // Back, or a link, ends a move. Layout effects, since the timer must not fire after that.
  useLayoutEffect(() => setMoved(null), [from, to]);
  useLayoutEffect(() => {
    if (!moved) return;
    const timer = setTimeout(() => {
      adjust({ from: moved[0], to: moved[1] });
      setMoved(null);
    }, SETTLING);
    return () => clearTimeout(timer);
  }, [moved]);
  const linked: Span | null = from !== null && to !== null ? [from, to] : null;
  return [fitted(moved ?? linked ?? usual, whole), (span) => setMoved(fitted(span, whole))];
}
