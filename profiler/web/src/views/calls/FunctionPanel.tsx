// The selected function, and what can be done with it.

import type { VNode } from "preact";
import type { FunctionRow } from "../../data/profile";
import { countOf, useProfile } from "../../lib/context";
import { capitalised, countName, exact } from "../../lib/format";
import { go, link, numberIn } from "../../lib/route";
import { CauseGauges } from "../../parts/Bars";
import { timelineLink } from "../../parts/Places";
import { type Fact, Facts } from "../../parts/Text";

export const OPERATIONS = [
  {
    param: "focus",
    title: "Focus",
    done: "Focus on",
    hint: "Keep the paths through it, from there down",
  },
  {
    param: "callers",
    title: "Focus callers",
    done: "Callers of",
    hint: "Keep the paths through it, from there up",
  },
  {
    param: "charge",
    title: "Charge to callers",
    done: "Charged",
    hint: "Hide it, and give its cost to its callers",
  },
  { param: "remove", title: "Remove stacks", done: "Removed", hint: "Drop every path through it" },
  {
    param: "charge-library",
    title: "Charge library",
    done: "Charged",
    hint: "Give the cost of its whole library to the callers",
    isOfLibrary: true,
  },
  {
    param: "flatten-library",
    title: "Flatten library",
    done: "Flattened",
    hint: "Keep only the functions by which its library is entered",
    isOfLibrary: true,
  },
];

export function FunctionPanel(props: { params: URLSearchParams; functions: FunctionRow[] }): VNode {
  const { params, functions } = props;
  const profile = useProfile();
  const fn = numberIn(params, "fn") ?? -1;
  const row = functions[fn];
  if (!row) {
    return (
      <aside class="panel" aria-label="Function">
        <p class="faint">
          Select a function to see why it is slow, open its code or mine the stacks.
        </p>
      </aside>
    );
  }
  // What is not simulated has only the few counts that are estimated for it.
  const counts = profile.counts.map((key): Fact => {
    const count = countOf(profile, row.own, key);
    return [capitalised(countName(key)), row.isSimulated || count > 0 ? exact(count) : "–"];
  });
  const isOfRun = fn < profile.functions.length;
  return (
    <aside class="panel" aria-label="Function">
      <h2 class="name">{row.fullName}</h2>
      <p class="faint">{[row.source, row.library, row.address].filter(Boolean).join(" · ")}</p>
      {isOfRun && !row.isSimulated && (
        <p class="callout">
          {row.address
            ? "It ran on the host, and its work is in no count."
            : "Work of the emulated system. Its cycles are estimates."}
        </p>
      )}
      {isOfRun && (
        <p class="links">
          {row.address && <a href={link({}, "code")}>Code</a>}
          {row.address && <a href={link({}, "time")}>Over time</a>}
          {profile.system && <a href={timelineLink(fn)}>Timeline</a>}
        </p>
      )}
      {!isOfRun && profile.system && (
        <p class="links">
          <a href={link({ search: row.name.slice(1, -1).replace("waiting: ", "") }, "timeline")}>
            Timeline
          </a>
        </p>
      )}
      <div class="actions">
        {OPERATIONS.map(({ param, title, hint, isOfLibrary }) => {
          const value = isOfLibrary ? row.library : String(fn);
          const others = params.getAll(param);
          const kept = param === "focus" || param === "callers" ? [] : others;
          return (
            <button
              title={hint}
              disabled={others.includes(value)}
              onClick={() => go({ [param]: [...kept, value] })}
            >
              {title}
            </button>
          );
        })}
      </div>
      {isOfRun && (
        <>
          <h3>Its own cost in the {profile.mode === "marked" ? "marked code" : "whole run"}</h3>
          <CauseGauges causes={row.causes} isBrief />
          <div class="ledger">
            <Facts of={[["Calls", exact(row.calls)], ...counts]} />
          </div>
        </>
      )}
    </aside>
  );
}
