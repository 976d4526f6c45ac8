// The sampled call stacks side by side, with the outermost function on top.

import { least } from "d3-array";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Tree } from "../../data/profile";
import { timeCount, useProfile } from "../../lib/context";
import { go } from "../../lib/route";
import { px, useSize } from "../../lib/size";
import { stackOf } from "../../lib/stack";
import { fraction } from "../../parts/Bars";
import { type Axis, type Cursor, MARGIN } from "../../parts/Chart";
import { functionLink } from "../../parts/Places";
import { useColours } from "../calls/colours";

const HEIGHT = 17;
const MOST_LEVELS = 48;

interface Run {
  fn: number;
  level: number;
  from: number;
  to: number;
}

/** Neighbouring samples share a box for as many levels as their stacks agree. */
function runsOf(tree: Tree, samples: { time: number; path: number }[]): Run[] {
  const runs: Run[] = [];
  const open: Run[] = [];
  samples.forEach(({ time, path }, index) => {
    const stack = stackOf(tree, path).slice(0, MOST_LEVELS);
    const parted = open.findIndex((run) => run.fn !== stack[run.level]);
    if (parted >= 0) open.length = parted;
    const from = samples[index - 1]?.time ?? 0;
    while (open.length < stack.length) {
      open.push({ fn: stack[open.length]!, level: open.length, from, to: time });
      runs.push(open.at(-1)!);
    }
    open.forEach((run) => (run.to = time));
  });
  return runs;
}

interface Props {
  tree: Tree;
  x: Axis;
  cursor: Cursor;
  /** The function to light up. */
  fn: number | null;
}

export function Stacks({ tree, x, cursor, fn }: Props): VNode {
  const profile = useProfile();
  const colours = useColours();
  const [box, { width }] = useSize();
  const samples = useMemo(
    () =>
      profile.samples.map((it) => ({
        path: it.path,
        time: timeCount(profile) === "cycles" ? it.cycles : it.instructions,
      })),
    [profile],
  );
  const { boxes, levels } = useMemo(() => {
    const runs = runsOf(tree, samples);
    const boxes = runs.map((run) => (
      <div
        class={`frame small ${fn === null ? colours[run.fn] : fn === run.fn ? "orange" : "dim"}`}
        title={profile.functions[run.fn]!.name}
        style={{
          left: fraction(run.from, x.to),
          width: fraction(run.to - run.from, x.to),
          top: px(run.level * HEIGHT),
        }}
        onClick={() => go({ fn: fn === run.fn ? null : run.fn })}
      >
        {((run.to - run.from) / x.to) * width > 28 && profile.functions[run.fn]!.name}
      </div>
    ));
    return {
      boxes: <>{boxes}</>,
      levels: runs.reduce((most, run) => Math.max(most, run.level + 1), 0),
    };
  }, [tree, samples, profile, colours, fn, x.to, width]);
  const sample =
    cursor.at === null ? undefined : least(samples, (it) => Math.abs(it.time - cursor.at!));
  return (
    <>
      <div
        ref={box}
        class="stacks"
        role="img"
        aria-label="Call stacks over time"
        style={{
          height: px(levels * HEIGHT),
          margin: `8px ${MARGIN.right}px 8px ${MARGIN.left}px`,
        }}
        onPointerMove={({ clientX, currentTarget }) =>
          cursor.move(((clientX - currentTarget.getBoundingClientRect().x) / width) * x.to)
        }
      >
        {boxes}
        {sample && <i class="cursor" style={{ left: fraction(sample.time, x.to) }} />}
      </div>
      <p class="trail">
        {stackOf(tree, sample?.path ?? null).map((fn) => (
          <a href={functionLink(profile, fn)}>{profile.functions[fn]!.name}</a>
        ))}
      </p>
    </>
  );
}
