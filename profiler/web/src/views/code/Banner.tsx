// The rows of a listing that are not code.

import type { VNode } from "preact";
import type { Code } from "../../data/code";
import type { Advisory } from "../../data/profile";
import { countOf, covered, timeCount, useProfile } from "../../lib/context";
import { baseName, brief, counted, countName, figure, percent, ratio } from "../../lib/format";
import { link } from "../../lib/route";
import { Advice } from "../../parts/Advice";
import { ROW_HEIGHT } from "../../parts/Grid";
import { functionLink } from "../../parts/Places";
import { Prose } from "../../parts/Text";
import type { Row } from "./rows";

const LINE_HEIGHT = 18;
const CHARACTER_WIDTH = 6.5;

function adviceHeight({ finding, remedy, measured }: Advisory, width: number): number {
  const lines = (text: string): number =>
    Math.ceil(((text.length + 10) * CHARACTER_WIDTH) / (width - 60));
  const paragraphs = [finding, remedy, ...(measured ? [measured.text] : [])];
  return paragraphs.reduce((sum, text) => sum + LINE_HEIGHT * lines(text) + 3, 38);
}

/** In a pane of this `width`. */
export const heightOf = (row: Row, width: number): number =>
  row.kind === "advice" ? adviceHeight(row.advisory, Math.max(width, 300)) : ROW_HEIGHT;

export function Banner({ row, code, by }: { row: Row; code: Code; by: string }): VNode | null {
  const profile = useProfile();
  const whole = countOf(profile, covered(profile).counts, by);
  switch (row.kind) {
    case "loop": {
      const { counts, iterations } = row.loop;
      const time = timeCount(profile);
      const drawn =
        profile.pipelines?.findIndex((it) => it.diagram && it.place.address === row.start) ?? -1;
      return (
        <span>
          <b>↻ Loop, {percent(countOf(profile, counts, by), whole)}</b>{" "}
          {counted(iterations, "iteration", brief)} of{" "}
          {figure(ratio(countOf(profile, counts, time), iterations))} {time}
          {drawn >= 0 && (
            <a class="aside" href={link({ loop: drawn }, "pipeline")}>
              pipeline
            </a>
          )}
        </span>
      );
    }
    case "call": {
      const { function: fn, calls, recursiveCalls, counts, isExact } = row.call;
      const callee = profile.functions[fn]!;
      const cost = countOf(profile, counts, by);
      const hedge = !callee.address ? "an estimated " : isExact ? "" : "about ";
      const parts = [
        cost > 0 && `${hedge}${brief(cost)} ${countName(by)} (${percent(cost, whole)})`,
        calls > 0 && counted(calls, "call", brief),
        recursiveCalls > 0 && counted(recursiveCalls, "recursive call", brief),
      ];
      return (
        <span>
          → {callee.address ? <a href={functionLink(profile, fn)}>{callee.name}</a> : callee.name}
          {": " + parts.filter(Boolean).join(", ")}
        </span>
      );
    }
    case "section": {
      const { inlined, file, problem } = row.section;
      const path = code.files[file]!;
      const why = problem && ` ${problem}. \`--source-path DIR\` says where to look.`;
      return (
        <span title={path + (why ?? "")}>
          {inlined && <b>{inlined}, inlined from </b>}
          <b>{baseName(path)}</b>
          {why && <Prose>{why}</Prose>}
        </span>
      );
    }
    case "advice":
      return <Advice advisory={row.advisory} isPlaced />;
    case "fold":
      return <span>⋮ {counted(row.count, row.noun)} that never ran</span>;
    default:
      return null;
  }
}
