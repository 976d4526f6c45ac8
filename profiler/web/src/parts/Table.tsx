import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { exact } from "../lib/format";
import { type Column, comparer, Grid, type GridProps, type Sort } from "./Grid";

interface Props<Row> extends Pick<GridProps<Row>, "label" | "columns" | "onOpen" | "look" | "fit"> {
  rows: Row[];
  onPick?: (row: Row) => void;
}

/** A grid that keeps its own order and selection. */
export function Table<Row>({ rows, onPick, ...rest }: Props<Row>): VNode {
  const [sort, setSort] = useState<Sort | null>(null);
  const [picked, setPicked] = useState<Row | null>(null);
  const { columns } = rest;
  const sorted = useMemo(() => rows.toSorted(comparer(columns, sort)), [rows, columns, sort]);
  const onSelect = (index: number): void => {
    setPicked(sorted[index]!);
    onPick?.(sorted[index]!);
  };
  const selected = sorted.indexOf(picked!);
  return (
    <Grid
      {...rest}
      sort={sort}
      selected={selected}
      onSelect={onSelect}
      rows={sorted}
      onSort={setSort}
    />
  );
}

/** What is not known or not modelled is a dash. */
export function figures<Row>(
  title: string,
  value: (row: Row) => number | null | undefined,
  write: (value: number) => string = exact,
  width = 104,
): Column<Row> {
  const cell = (row: Row): string => {
    const known = value(row) ?? null;
    return known === null ? "–" : write(known);
  };
  return { title, width, kind: "figure", cell, order: (row) => value(row) ?? -Infinity };
}

export function names<Row>(title: string, name: (row: Row) => string, width = 140): Column<Row> {
  const cell = (row: Row): VNode => <span title={name(row)}>{name(row)}</span>;
  return { title, width, grow: 1, cell, order: name };
}
