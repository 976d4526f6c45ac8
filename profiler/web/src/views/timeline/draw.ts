// Paints the timeline. The work follows the pixels in sight, however many records there are.

import { bisectLeft, tickStep, ticks } from "d3-array";
import type { Kind } from "../../data/trace";
import {
  cpuColour,
  type Lane,
  LANE_HEIGHT,
  lookOf,
  originOf,
  type Records,
  ROW_PADDING,
  type Track,
} from "./model";
import type { Span } from "./span";

export const GUTTER = 168;
export const RULER = 26;
const ICON = 4.5;

/** In pixels, the least room for a label. */
const LABELLED = 16;

export interface Scene {
  records: Records;
  tracks: Track[];
  span: Span;
  selected: number | null;
  /** The cycles in a microsecond, or null if the clock counts instructions. */
  megahertz: number | null;
  width: number;
  height: number;
  scrolled: number;
  colour: (name: string) => string;
}

/** With as many digits as tell apart times that are `step` apart. */
export function writeTime(time: number, step: number, megahertz: number | null): string {
  if (megahertz === null) return Math.round(time).toLocaleString("en-US");
  const [scale, unit] =
    time >= megahertz * 1e6 ? [1e6, "s"] : time >= megahertz * 1e3 ? [1e3, "ms"] : [1, "µs"];
  const digits = Math.ceil(-Math.log10(step / megahertz / scale) - 1e-9);
  return `${(time / megahertz / scale).toFixed(time === 0 ? 0 : Math.min(Math.max(digits, 0), 10))} ${unit}`;
}

function icon(pen: CanvasRenderingContext2D, kind: Kind, x: number, y: number): void {
  const corners = {
    fault: [
      [0, -1.2],
      [1.1, 0],
      [0, 1.2],
      [-1.1, 0],
    ],
    interrupt: [
      [0, -1.1],
      [1.1, 1],
      [-1.1, 1],
    ],
    "sign-post": [
      [-0.2, 1.6],
      [-0.2, -1.6],
      [1.8, -0.7],
      [0.2, 0.1],
      [0.2, 1.6],
    ],
  }[kind as string];
  pen.beginPath();
  if (corners)
    corners.forEach(([across, down]) => pen.lineTo(x + across! * ICON, y + down! * ICON));
  else pen.arc(x, y, ICON - 0.5, 0, 2 * Math.PI);
  pen.closePath();
  pen.stroke();
  pen.fill();
}

function drawLane(pen: CanvasRenderingContext2D, scene: Scene, lane: Lane, top: number): void {
  const { records, selected, width, colour } = scene;
  const [from, to] = scene.span;
  const scale = (width - GUTTER) / (to - from);
  const across = (time: number): number => GUTTER + (time - from) * scale;
  const edges = (index: number): Span => {
    const left = Math.max(GUTTER - 20, across(records.start[index]!));
    return [left, Math.max(left + 1, Math.min(width + 20, across(records.end[index]!)))];
  };
  const isRun = lane.kind === "interval";
  const own = colour(lookOf(lane.kind).colour);
  const icons: number[] = [];
  let place = Math.max(0, bisectLeft(lane.starts, from) - 1);
  while (place < lane.records.length && lane.starts[place]! <= to) {
    const index = lane.records[place]!;
    const [left, right] = edges(index);
    const waits = records.waitTime[index]! > records.cpuTime[index]!;
    pen.fillStyle = isRun ? colour(cpuColour(records.cpu[index]!)) : own;
    // A box is pale to carry its label. A sliver needs its full colour to be told from the others.
    pen.globalAlpha = isRun && right - left < LABELLED ? 1 : waits ? 0.2 : 0.5;
    pen.fillRect(left, top + 2, right - left - (right - left > 3 ? 1 : 0), LANE_HEIGHT - 4);
    pen.globalAlpha = 1;
    if (isRun) pen.fillRect(left, top + LANE_HEIGHT - 5, right - left, 3);
    else if (left >= (icons.at(-1) ?? -Infinity) + 3 * ICON) icons.push(left);
    const inset = Math.max(left, GUTTER) + (isRun ? 4 : 11);
    const label = isRun ? `CPU ${records.cpu[index]}` : originOf(records, index).name;
    if (right - inset > LABELLED && right - inset > pen.measureText(label).width) {
      pen.fillStyle = colour("text");
      pen.fillText(label, inset, top + LANE_HEIGHT / 2);
    }
    // Of the records that begin in one pixel, only the last can reach beyond it.
    const next = bisectLeft(
      lane.starts,
      from + (Math.floor(across(lane.starts[place]!)) + 1 - GUTTER) / scale,
      place + 1,
    );
    place = Math.max(place + 1, next - 1);
  }
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [own, colour("surface"), 1.5];
  icons.forEach((x) => icon(pen, lane.kind, x, top + LANE_HEIGHT / 2));

  if (selected !== null && lane.records[bisectLeft(lane.records, selected)] === selected) {
    const [left, right] = edges(selected);
    [pen.strokeStyle, pen.lineWidth] = [colour("text"), 2];
    const margin = isRun ? 0 : ICON + 2;
    pen.strokeRect(
      left - margin,
      top + 1,
      Math.max(right - left, 2 * margin) + margin,
      LANE_HEIGHT - 2,
    );
  }
}

export function draw(pen: CanvasRenderingContext2D, scene: Scene): void {
  const { tracks, megahertz, width, height, scrolled, colour } = scene;
  const [from, to] = scene.span;
  const fill = (name: string, ...box: [number, number, number, number]): void => {
    pen.fillStyle = colour(name);
    pen.fillRect(...box);
  };
  const write = (name: string, text: string, x: number, y: number): void => {
    pen.fillStyle = colour(name);
    pen.fillText(text, x, y);
  };
  const [unit, count] = [megahertz ?? 1, (width - GUTTER) / 130];
  const step = tickStep(from / unit, to / unit, count) * unit;
  const marks = ticks(from / unit, to / unit, count).map((it) => ({
    x: Math.round(GUTTER + ((it * unit - from) / (to - from)) * (width - GUTTER)),
    text: writeTime(it * unit, step, megahertz),
  }));
  [pen.font, pen.textBaseline] = [`11.5px ${getComputedStyle(pen.canvas).fontFamily}`, "middle"];
  fill("surface", 0, 0, width, height);
  marks.forEach(({ x }) => fill("grid", x, 0, 1, height));
  for (const { thread, lanes, ...track } of tracks) {
    const top = RULER + track.top - scrolled;
    if (top > height || top + track.height < RULER) continue;
    lanes.forEach((lane, index) =>
      drawLane(pen, scene, lane, top + ROW_PADDING + index * LANE_HEIGHT),
    );
    fill("backdrop", 0, top, GUTTER, track.height);
    fill("border", 0, top + track.height - 1, width, 1);
    write("text", `Thread ${thread.id}`, 12, top + 14);
    const about = [thread.name.slice(0, 15), `pid ${thread.process}`];
    write("faint", about.filter(Boolean).join(" · "), 12, top + 29);
  }
  fill("backdrop", 0, 0, width, RULER);
  fill("border", 0, RULER - 1, width, 1);
  fill("border", GUTTER - 1, 0, 1, height);
  marks.forEach(({ x, text }) => {
    fill("border", x, 6, 1, RULER - 6);
    write("faint", text, x + 5, RULER / 2);
  });
}
