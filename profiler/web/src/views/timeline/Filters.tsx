import { range } from "d3-array";
import type { VNode } from "preact";
import type { System } from "../../data/trace";
import { useProfile } from "../../lib/context";
import { go } from "../../lib/route";
import { Choice, type Option, Search } from "../../parts/Controls";
import { type Filter, KINDS, type Records } from "./model";

interface Props {
  filter: Filter;
  system: System;
  records: Records;
}

export function Filters({ filter, system, records }: Props): VNode {
  const { hidden, search, thread, cpu, within } = filter;
  const name = useProfile().functions[within ?? -1]?.name;
  const numbered = (noun: string, ids: number[]): Option[] =>
    ids.length < 2 ? [] : [["", "All"], ...ids.map((id): Option => [String(id), `${noun} ${id}`])];
  return (
    <>
      <Search label="Search names and lines" value={search} />
      <div class="segments" role="group" aria-label="Kinds">
        {KINDS.filter(({ kind }) => records.origins.some((it) => it.kind === kind)).map(
          ({ kind, title, icon, colour }) => (
            <button
              aria-pressed={!hidden.includes(kind)}
              onClick={() =>
                go({
                  hide: hidden.includes(kind)
                    ? hidden.filter((it) => it !== kind)
                    : [...hidden, kind],
                })
              }
            >
              <span class={`icon ${colour}`} aria-hidden="true">
                {icon}
              </span>{" "}
              {title}
            </button>
          ),
        )}
      </div>
      <Choice
        label="Thread"
        param="thread"
        value={String(thread ?? "")}
        options={numbered(
          "Thread",
          system.threads.map((it) => it.id),
        )}
      />
      <Choice
        label="CPU"
        param="cpu"
        value={String(cpu ?? "")}
        options={numbered("CPU", range(system.cpus))}
      />
      {name && (
        <button class="chip" onClick={() => go({ within: null })}>
          Under <b>{name}</b> ×
        </button>
      )}
    </>
  );
}
