// How a count changed, as columns and as a bar on either side of a centre line.

import type { VNode } from "preact";
import type { Change } from "../../data/comparisons";
import { exact, signed, signedPercent } from "../../lib/format";
import { fraction } from "../../parts/Bars";
import type { Column } from "../../parts/Grid";
import { figures } from "../../parts/Table";

/** A fall is blue and to the left, and a rise red and to the right. */
function Swing({ change, most }: { change: number; most: number }): VNode {
  return (
    <span
      class="swing"
      role="img"
      aria-label={change > 0 ? "rose" : change < 0 ? "fell" : "the same"}
    >
      {change !== 0 && (
        <span
          class={change > 0 ? "red" : "blue fall"}
          style={{ width: fraction(Math.abs(change), 2 * most) }}
        />
      )}
    </span>
  );
}

/** With `isRelative`, the bars show percentages, for counts whose units differ. */
export function changeColumns<Row>(
  rows: Row[],
  of: (row: Row) => Change,
  isRelative = false,
): Column<Row>[] {
  const size = (row: Row): number =>
    isRelative ? Math.min(of(row).percent ?? 100, 100) : of(row).change;
  const most = rows.reduce((most, row) => Math.max(most, Math.abs(size(row))), 0);
  return [
    figures("Old", (row) => of(row).old, exact, 124),
    figures("New", (row) => of(row).new, exact, 124),
    figures("Change", (row) => of(row).change, signed, 124),
    {
      ...figures<Row>("%", (row) => of(row).percent ?? Infinity, String, 84),
      cell: (row) => signedPercent(of(row).percent),
    },
    {
      title: isRelative ? "Fell or rose, in %" : "Fell or rose",
      width: 160,
      grow: 1,
      cell: (row) => <Swing change={size(row)} most={most} />,
    },
  ];
}
