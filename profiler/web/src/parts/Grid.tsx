// A table of any length, which draws only the rows in sight and works from the keyboard.

import { bisectRight, cumsum, range } from "d3-array";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { clamp, px, useSize } from "../lib/size";

export const ROW_HEIGHT = 24;
const HEAD_HEIGHT = 28;
const SPARE = 200;

export interface Column<Row> {
  title: string;
  /** Stands for the title on the screen. */
  head?: ComponentChildren;
  hint?: string;
  /** In pixels. With `grow`, it is the least. */
  width: number;
  grow?: number;
  kind?: "figure" | "code" | "code faint" | "faint" | "chart";
  cell: (row: Row) => ComponentChildren;
  /** If it has one, it can be sorted. Figures begin with the greatest. */
  order?: (row: Row) => number | string;
}

export interface Sort {
  title: string;
  isReversed: boolean;
}

export interface Look {
  class?: string;
  /** From 0 to 1. */
  heat?: number;
  /** Takes the place of all the cells. */
  banner?: ComponentChildren;
  level?: number;
  isOpen?: boolean;
}

export interface GridProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: ArrayLike<Row>;
  /** -1 for none. */
  selected: number;
  onSelect: (index: number) => void;
  onOpen?: (row: Row) => void;
  /** Returns whether it took the key. */
  onKey?: (key: string) => boolean;
  sort?: Sort | null;
  onSort?: (sort: Sort) => void;
  look?: (row: Row, index: number) => Look;
  heights?: number[];
  /** How far to scroll across when this row comes to the top. */
  across?: (row: Row) => number;
  /** The most rows in sight. Without it, the table fills its parent. */
  fit?: number;
}

export function comparer<Row>(
  columns: Column<Row>[],
  sort: Sort | null,
): (a: Row, b: Row) => number {
  const order = columns.find((column) => column.title === sort?.title)?.order ?? (() => 0);
  return (a, b) => {
    const [x, y] = sort?.isReversed ? [order(b), order(a)] : [order(a), order(b)];
    return typeof x === "number"
      ? Number(y) - x
      : x.localeCompare(String(y), "en", { numeric: true });
  };
}

function Head<Row>({ columns, sort, onSort }: GridProps<Row>): VNode {
  return (
    <div role="row" class="row head" aria-rowindex={1}>
      {columns.map(({ title, head, hint, kind, order }) => {
        const isSorted = sort?.title === title;
        const falls = (kind === "figure") !== sort?.isReversed;
        const next = { title, isReversed: isSorted && !sort.isReversed };
        return (
          <div
            role="columnheader"
            class={kind === "figure" || kind === "chart" ? kind : undefined}
            title={hint}
            aria-sort={isSorted ? (falls ? "descending" : "ascending") : undefined}
          >
            {order && onSort ? (
              <button onClick={() => onSort(next)}>{title}</button>
            ) : (
              (head ?? title)
            )}
          </div>
        );
      })}
    </div>
  );
}

export function Grid<Row>(props: GridProps<Row>): VNode {
  const { label, columns, rows, selected, onSelect, onOpen, onKey, look, heights, fit } = props;
  const [box, { height }] = useSize();
  const [scrolled, setScrolled] = useState(0);
  const id = useId();
  const tops = useMemo(() => heights && cumsum([0, ...heights]), [heights]);
  const top = (index: number): number => tops?.[index] ?? index * ROW_HEIGHT;
  const indexAt = (y: number): number =>
    clamp(tops ? bisectRight(tops, y) - 1 : Math.floor(y / ROW_HEIGHT), 0, rows.length);

  const [from, to] = selected < 0 ? [-1, -1] : [top(selected), top(selected + 1)];
  useLayoutEffect(() => {
    const element = box.current!;
    const now = element.scrollTop;
    const room = element.clientHeight - HEAD_HEIGHT;
    if (from < 0) return;
    const nearest = clamp(now, to - room, from);
    element.scrollTop = Math.abs(nearest - now) > 4 * ROW_HEIGHT ? from - room / 3 : nearest;
    setScrolled(element.scrollTop);
  }, [box, from, to]);

  const leading = rows[indexAt(scrolled)];
  const left = leading === undefined ? undefined : props.across?.(leading);
  useLayoutEffect(() => {
    if (left !== undefined) box.current!.scrollLeft = left;
  }, [box, left]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.target !== box.current || event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.floor(height / ROW_HEIGHT) - 2;
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    const row = rows[selected];
    if (move && rows.length > 0) onSelect(clamp(selected + move, 0, rows.length - 1));
    else if (event.key === "Enter" && row !== undefined) onOpen?.(row);
    else if (!onKey?.(event.key)) return;
    event.preventDefault();
  };

  const first = indexAt(scrolled - SPARE);
  const end = Math.min(rows.length, indexAt(scrolled + height + SPARE) + 1);
  const shown = range(first, end).map((index) => {
    const row = rows[index] as Row;
    return { index, row, ...look?.(row, index) };
  });
  const tracks = columns.map((it) =>
    it.grow ? `minmax(${it.width}px, ${it.grow}fr)` : px(it.width),
  );
  const least = columns.reduce((sum, column) => sum + column.width, 0);
  return (
    <div
      ref={box}
      class={fit ? "grid" : "grid fills"}
      role={shown[0]?.level ? "treegrid" : "grid"}
      tabIndex={0}
      aria-label={label}
      aria-rowcount={rows.length + 1}
      aria-activedescendant={selected >= first && selected < end ? `${id}-${selected}` : undefined}
      style={{
        "--columns": tracks.join(" "),
        "--least": px(least),
        maxHeight: fit && px(HEAD_HEIGHT + fit * ROW_HEIGHT),
      }}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
    >
      <Head {...props} />
      <div role="rowgroup" style={{ height: px(top(rows.length)), paddingTop: px(top(first)) }}>
        {shown.map(({ index, row, ...it }) => (
          <div
            key={index}
            id={`${id}-${index}`}
            role="row"
            class={`row ${it.class ?? ""}`}
            aria-rowindex={index + 2}
            aria-selected={index === selected}
            aria-level={it.level}
            aria-expanded={it.isOpen}
            style={{ height: px(top(index + 1) - top(index)), "--heat": it.heat ?? 0 }}
            onClick={(event) => (event.target as Element).closest("a") ?? onSelect(index)}
            onDblClick={() => onOpen?.(row)}
          >
            {it.banner ? (
              <div role="gridcell" class="banner">
                {it.banner}
              </div>
            ) : (
              columns.map((column) => (
                <div role="gridcell" class={column.kind}>
                  {column.cell(row)}
                </div>
              ))
            )}
          </div>
        ))}
      </div>
    </div>
  );
}
