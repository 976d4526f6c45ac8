// The canvas of the timeline, and how the pointer and the keys move it.

import type { VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { ThemeContext } from "../../lib/context";
import { px, useSize } from "../../lib/size";
import { draw, GUTTER, RULER, type Scene } from "./draw";
import { LANE_HEIGHT, nearest, originOf, ROW_PADDING } from "./model";
import { panned, type Span, zoomed } from "./span";

/** In pixels: how near a click must be to a record, and how far the pointer moves before it drags. */
const REACH = 7;
const DRAG = 4;

/** Resolves the style sheet's colours, which differ with the theme. */
function palette(element: HTMLElement): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => {
    if (!known.has(name)) {
      element.style.color = `var(--${name})`;
      known.set(name, getComputedStyle(element).color);
    }
    return known.get(name)!;
  };
}

/** How things stood when the pointer went down. */
interface Drag {
  x: number;
  y: number;
  span: Span;
  scrolled: number;
  hasMoved: boolean;
}

interface Props extends Pick<Scene, "records" | "tracks" | "span" | "selected" | "megahertz"> {
  onMove: (span: Span) => void;
  onFit: () => void;
  onSelect: (index: number | null) => void;
  onStep: (step: number) => void;
}

export function Tracks({ onMove, onFit, onSelect, onStep, ...scene }: Props): VNode {
  const { records, tracks, span, selected } = scene;
  const [box, { width, height }] = useSize();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const drag = useRef<Drag | null>(null);
  useContext(ThemeContext);
  useEffect(() => {
    const element = canvas.current!;
    [element.width, element.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = element.getContext("2d")!;
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (width > GUTTER) draw(pen, { ...scene, width, height, scrolled, colour: palette(element) });
  });
  useEffect(() => {
    const track =
      selected !== null && tracks.find((it) => it.thread.id === originOf(records, selected).thread);
    const element = box.current!;
    const isInSight =
      track &&
      track.top >= element.scrollTop &&
      track.top + 2 * RULER < element.scrollTop + element.clientHeight;
    if (track && !isInSight) element.scrollTop = track.top;
  }, [box, records, tracks, selected]);

  const room = width - GUTTER;
  const recordAt = ({ offsetX, offsetY }: MouseEvent): number | null => {
    const y = offsetY - RULER + scrolled;
    const track = tracks.find((it) => it.top <= y && y < it.top + it.height);
    const lane = track?.lanes[Math.floor((y - track.top - ROW_PADDING) / LANE_HEIGHT)];
    const perPixel = (span[1] - span[0]) / room;
    const isOnTracks = lane && offsetX > GUTTER - REACH && offsetY > RULER;
    return isOnTracks
      ? nearest(records, lane, span[0] + (offsetX - GUTTER) * perPixel, REACH * perPixel)
      : null;
  };
  const onWheel = (event: WheelEvent): void => {
    if (event.offsetX < GUTTER) return;
    event.preventDefault();
    const { deltaX, deltaY, offsetX } = event;
    if (Math.abs(deltaX) > Math.abs(deltaY)) onMove(panned(span, deltaX / room));
    else onMove(zoomed(span, 2 ** (deltaY / 240), (offsetX - GUTTER) / room));
  };
  const onPointerMove = (event: PointerEvent): void => {
    const [start, element] = [drag.current, canvas.current!];
    if (!start) {
      const index = recordAt(event);
      element.title = index === null ? "" : originOf(records, index).name;
      element.style.cursor = index === null ? "grab" : "pointer";
    } else if (
      (start.hasMoved ||= Math.hypot(event.clientX - start.x, event.clientY - start.y) > DRAG)
    ) {
      onMove(panned(start.span, (start.x - event.clientX) / room));
      box.current!.scrollTop = start.scrolled + start.y - event.clientY;
    }
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const actions: [string[], () => void][] = [
      [["+", "=", "w"], () => onMove(zoomed(span, 0.5))],
      [["-", "s"], () => onMove(zoomed(span, 2))],
      [["ArrowLeft", "a"], () => onMove(panned(span, -0.2))],
      [["ArrowRight", "d"], () => onMove(panned(span, 0.2))],
      [["0"], onFit],
      [[","], () => onStep(-1)],
      [["."], () => onStep(1)],
      [["Escape"], () => onSelect(null)],
    ];
    const action = actions.find(([keys]) => keys.includes(event.key))?.[1];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    action();
    event.preventDefault();
  };
  const last = tracks.at(-1);
  return (
    <div
      ref={box}
      class="tracks"
      role="application"
      aria-label="Timeline"
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <div style={{ height: px(2 * RULER + (last ? last.top + last.height : 0)) }}>
        <canvas
          ref={canvas}
          style={{ width: px(width), height: px(height) }}
          onWheel={onWheel}
          onPointerMove={onPointerMove}
          onPointerDown={(event) => {
            drag.current = { x: event.clientX, y: event.clientY, span, scrolled, hasMoved: false };
            event.currentTarget.setPointerCapture(event.pointerId);
          }}
          onPointerUp={(event) => {
            if (drag.current?.hasMoved === false) onSelect(recordAt(event));
            drag.current = null;
          }}
        />
      </div>
    </div>
  );
}
