import type { VNode } from "preact";
import { capitalised, countName } from "../lib/format";
import { adjust, go } from "../lib/route";

export type Option = readonly [value: string, title: string];

interface Props {
  label: string;
  /** The parameter of the address that it sets. */
  param: string;
  value: string;
  options: readonly Option[];
}

export const countOptions = (keys: string[]): Option[] =>
  keys.map((key) => [key, capitalised(countName(key))]);

/** Shows nothing if there is nothing to choose. */
export function Choice({ label, param, value, options }: Props): VNode | null {
  return options.length < 2 ? null : (
    <label class="choice">
      {label}
      <select
        aria-label={label}
        value={value}
        onChange={(event) => go({ [param]: event.currentTarget.value || null })}
      >
        {options.map(([value, title]) => (
          <option value={value}>{title}</option>
        ))}
      </select>
    </label>
  );
}

export function Segments({ label, param, value, options }: Props): VNode {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([option, title]) => (
        <button aria-pressed={option === value} onClick={() => go({ [param]: option })}>
          {title}
        </button>
      ))}
    </div>
  );
}

/** Sets the parameter `search`. */
export function Search({ label, value }: { label: string; value: string }): VNode {
  return (
    <input
      type="search"
      value={value}
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      onInput={(event) => adjust({ search: event.currentTarget.value || null })}
      onKeyDown={(event) => {
        if (event.key === "Enter")
          document.querySelector<HTMLElement>(".results [tabindex]")?.focus();
      }}
    />
  );
}

/** Whether any of `texts` has what the user searched for, in either letter case. */
export function matcher(search: string): (...texts: (string | null | undefined)[]) => boolean {
  const wanted = search.trim().toLowerCase();
  return (...texts) => texts.some((text) => text?.toLowerCase().includes(wanted));
}
