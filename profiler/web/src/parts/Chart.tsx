// A line chart whose legend reads out the values under a cursor.

import { least, max, nice, ticks } from "d3-array";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { clamp, useSize } from "../lib/size";

export const MARGIN = { left: 64, right: 28, top: 16, bottom: 22 };

/** A gap has no `y`. */
export type Point = [x: number, y: number | null];

export interface Series {
  name: string;
  points: Point[];
}

export interface Axis {
  from: number;
  to: number;
  write: (value: number) => string;
  ticks?: number[];
  /** Otherwise ticks fall on round multiples of this. */
  unit?: number;
}

export interface Cursor {
  at: number | null;
  move: (x: number | null) => void;
}

interface Props {
  label: string;
  series: Series[];
  x: Axis;
  writeY: (value: number) => string;
  height?: number;
  /** Lines across the chart, at one `x` or one `y`. */
  rules?: { x?: number; y?: number; label: string }[];
  hasDots?: boolean;
  isWhole?: boolean;
  /** To share one with other charts. */
  cursor?: Cursor;
}

/** Each series differs in its dashes as well as its colour. */
const COLOURS = ["blue", "orange", "green", "pink", "sky", "red", "grey", "yellow"];
const DASHES = ["", "", "6 3", "2 3", "9 3 2 3", "4 4", "1 3", "12 4"];
export const MOST_SERIES = COLOURS.length;

export function useCursor(): Cursor {
  const [at, move] = useState<number | null>(null);
  return { at, move };
}

export function Chart(props: Props): VNode {
  const { label, series, x, writeY, height = 150, rules = [], hasDots, isWhole } = props;
  const [box, { width }] = useSize();
  const own = useCursor();
  const cursor = props.cursor ?? own;
  const highest = max(series, (it) => max(it.points, ([, y]) => y)) || 1;
  const unit = x.unit ?? 1;
  const [, top] = nice(0, highest, 4);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const scale = (right - MARGIN.left) / (x.to - x.from || 1);
  const across = (value: number): number => MARGIN.left + (value - x.from) * scale;
  const up = (value: number): number => bottom - (value / top) * (bottom - MARGIN.top);
  const path = (points: Point[]): string =>
    points
      .map(([at, y], index) => {
        const pen = (points[index - 1]?.[1] ?? null) === null ? "M" : "L";
        return y === null ? "" : `${pen}${across(at).toFixed(1)} ${up(y).toFixed(1)}`;
      })
      .join("");

  const stops = series[0]?.points.map(([at]) => at) ?? [];
  const at = cursor.at === null ? undefined : least(stops, (it) => Math.abs(it - cursor.at!));
  const valueOf = ({ points }: Series): number | null =>
    points.find(([it]) => it === at)?.[1] ?? null;
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    cursor.move(stops[clamp(stops.indexOf(at!) + step, 0, stops.length - 1)] ?? null);
    event.preventDefault();
  };
  return (
    <div class="chart-box" ref={box}>
      <ul class="legend readout">
        {series.map((it, index) => (
          <li>
            <svg class={`line ${COLOURS[index]}`} width="20" height="8">
              <path d="M0 4H20" stroke-dasharray={DASHES[index]} />
            </svg>
            {it.name}
            {at !== undefined && <b>{valueOf(it) === null ? "–" : writeY(valueOf(it)!)}</b>}
          </li>
        ))}
        {at !== undefined && <li class="faint">at {x.write(at)}</li>}
      </ul>
      <svg
        width={width}
        height={height}
        onKeyDown={onKeyDown}
        role="img"
        aria-label={label}
        tabindex={0}
        onPointerMove={({ clientX, currentTarget }) =>
          cursor.move(
            x.from + (clientX - currentTarget.getBoundingClientRect().x - MARGIN.left) / scale,
          )
        }
      >
        {ticks(0, top, 4)
          .filter((value) => !isWhole || Number.isInteger(value))
          .map((value) => (
            <g class="tick">
              <line x1={MARGIN.left} x2={right} y1={up(value)} y2={up(value)} />
              <text x={MARGIN.left - 8} y={up(value) + 4} text-anchor="end">
                {writeY(value)}
              </text>
            </g>
          ))}
        {(x.ticks ?? ticks(x.from / unit, x.to / unit, width / 130).map((it) => it * unit)).map(
          (value) => (
            <text class="tick" x={across(value)} y={height - 5} text-anchor="middle">
              {x.write(value)}
            </text>
          ),
        )}
        {rules.map(({ x: at, y, label }) =>
          at !== undefined ? (
            <g class="rule">
              <line x1={across(at)} x2={across(at)} y1={4} y2={bottom} />
              <text x={across(at) - 5} y={12} text-anchor="end">
                {label}
              </text>
            </g>
          ) : (
            y! <= top && (
              <g class="rule">
                <line x1={MARGIN.left} x2={right} y1={up(y!)} y2={up(y!)} />
                <text x={right} y={up(y!) - 4} text-anchor="end">
                  {label}
                </text>
              </g>
            )
          ),
        )}
        {at !== undefined && <line class="cursor" x1={across(at)} x2={across(at)} y2={bottom} />}
        {series.map((it, index) => (
          <g class={`line ${COLOURS[index]}`}>
            <path d={path(it.points)} stroke-dasharray={DASHES[index]} />
            {it.points.map(
              ([stop, y]) =>
                y !== null &&
                (hasDots || stop === at) && <circle cx={across(stop)} cy={up(y)} r={3} />,
            )}
          </g>
        ))}
      </svg>
    </div>
  );
}
