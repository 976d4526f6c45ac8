// A cell for each set of a cache, darker for more demand.

import { greatestIndex, sum } from "d3-array";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Cache } from "../../data/caches";
import { bytes, counted, exact, figure, ratio } from "../../lib/format";
import { clamp } from "../../lib/size";

/** A larger cache has several sets to a cell. */
const MOST_CELLS = 4096;

export function SetMap({ cache, shows }: { cache: Cache; shows: "misses" | "accesses" }): VNode {
  const sets = cache.accesses.length;
  const each = Math.ceil(sets / MOST_CELLS);
  const cells = Math.ceil(sets / each);
  const columns = Math.min(sets, sets > 1024 ? 128 : 64);
  const { values, busiest, rects } = useMemo(() => {
    const values = Array.from({ length: cells }, (_, cell) =>
      sum(cache[shows].slice(cell * each, (cell + 1) * each)),
    );
    const busiest = greatestIndex(values)!;
    const rects = values.map((value, cell) => (
      <rect
        x={cell % columns}
        y={Math.floor(cell / columns)}
        width={0.9}
        height={0.9}
        fill-opacity={0.06 + 0.94 * ratio(value, values[busiest]!)}
      />
    ));
    return { values, busiest, rects };
  }, [cache, shows, cells, columns, each]);
  const [pointed, setPointed] = useState<number | null>(null);
  const cell = pointed ?? busiest;
  const point = (cell: number): void => setPointed(clamp(cell, 0, cells - 1));
  const first = cell * each;
  const total = (counts: number[]): string => exact(sum(counts.slice(first, first + each)));
  return (
    <figure class="sets">
      <figcaption>
        <b>{cache.name} cache</b>{" "}
        <span class="faint">
          {bytes(cache.bytes)}, {counted(sets, "set")} of {counted(cache.ways, "way")}
        </span>
      </figcaption>
      <svg
        viewBox={`0 0 ${Math.max(columns, 32)} ${Math.ceil(cells / columns)}`}
        role="img"
        aria-label={`Sets of the ${cache.name} cache`}
        tabindex={0}
        onPointerMove={({ target }) => {
          if (target instanceof SVGRectElement)
            point(target.y.baseVal.value * columns + target.x.baseVal.value);
        }}
        onPointerLeave={() => setPointed(null)}
        onKeyDown={(event) => {
          const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[
            event.key
          ];
          if (!step) return;
          point(cell + step);
          event.preventDefault();
        }}
      >
        <g>{rects}</g>
        <path d={`M${cell % columns} ${Math.floor(cell / columns)}h.9v.9h-.9z`} />
      </svg>
      <output>
        {pointed === null ? "The busiest, set" : "Set"}{" "}
        {each > 1 ? `${first} to ${first + each - 1}` : first}: {total(cache.misses)} misses in{" "}
        {total(cache.accesses)} accesses, {figure(ratio(values[cell]! * cells, sum(values)))} times
        the mean {shows}
      </output>
    </figure>
  );
}
