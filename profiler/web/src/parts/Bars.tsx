import { sum } from "d3-array";
import type { ComponentChildren, VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Causes } from "../data/common";
import { byFamily, cyclesOf, familyOf, ranked } from "../lib/causes";
import { CausesContext } from "../lib/context";
import { brief, capitalised, exact, percent, ratio } from "../lib/format";

export interface Part {
  name: string;
  colour: string;
  value: number;
}

export const fraction = (part: number, whole: number): string =>
  `${100 * Math.min(1, ratio(part, whole))}%`;

export function StackedBar({ parts, of }: { parts: Part[]; of?: number }): VNode {
  const whole = sum(parts, (part) => part.value);
  const shown = parts.filter((part) => part.value > 0);
  const text = shown.map((part) => `${part.name} ${percent(part.value, whole)}`).join(", ");
  return (
    <span class="stacked" role="img" aria-label={text} title={text}>
      {shown.map((part) => (
        <span class={part.colour} style={{ width: fraction(part.value, of ?? whole) }} />
      ))}
    </span>
  );
}

export function Legend({ parts }: { parts: { name: string; colour: string }[] }): VNode {
  return (
    <ul class="legend">
      {parts.map((part) => (
        <li>
          <i class={`swatch ${part.colour}`} />
          {part.name}
        </li>
      ))}
    </ul>
  );
}

/** A count and its share, over a bar of that length. */
export function Share({ part, whole }: { part: number; whole: number }): VNode | null {
  return part === 0 ? null : (
    <span class="share" style={{ "--share": fraction(part, whole) }} title={exact(part)}>
      <span>{brief(part)}</span>
      <b>{percent(part, whole)}</b>
    </span>
  );
}

export interface Gauge {
  label: ComponentChildren;
  colour: string;
  value: number;
  figures: string[];
}

/** A labelled bar for each row. A full one stands for `of`. */
export function Gauges({ rows, of }: { rows: Gauge[]; of: number }): VNode {
  return (
    <table class="gauges">
      {rows.map((row) => (
        <tr>
          <th scope="row">{row.label}</th>
          <td class="track">
            <span class={row.colour} style={{ width: fraction(row.value, of) }} />
          </td>
          {row.figures.map((figure) => (
            <td>{figure}</td>
          ))}
        </tr>
      ))}
    </table>
  );
}

export function CauseBar({ causes }: { causes: Causes }): VNode {
  return <StackedBar parts={byFamily(useContext(CausesContext), causes)} />;
}

/** The bar, and the name of the greatest cause. */
export function Why({ causes }: { causes: Causes }): VNode | null {
  const [main] = ranked(causes);
  const cause = useContext(CausesContext)[main?.[0] ?? -1];
  return !cause ? null : (
    <span class="why" title={cause.label}>
      <CauseBar causes={causes} />
      {cause.name}
    </span>
  );
}

interface CauseProps {
  causes: Causes;
  isBrief?: boolean;
  write?: (cycles: number) => string;
}

export function CauseGauges({ causes, isBrief, write = brief }: CauseProps): VNode {
  const all = useContext(CausesContext);
  const whole = cyclesOf(causes);
  const sorted = ranked(causes);
  const rows = sorted.slice(0, isBrief ? 5 : undefined).map(([number, value]) => {
    const cause = all[number]!;
    const label = (
      <span title={cause.label}>{capitalised(isBrief ? cause.name : cause.label)}</span>
    );
    const figures = [write(value), percent(value, whole)];
    return { label, colour: familyOf(cause).colour, value, figures };
  });
  return <Gauges rows={rows} of={sorted[0]?.[1] ?? 0} />;
}
