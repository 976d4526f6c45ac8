// What the tables and the flame graph share: the selection in the address, and its controls.

import type { ComponentChildren, FunctionComponent, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useBlock } from "../../data/blocks";
import type { FunctionRow, Profile, Tree } from "../../data/profile";
import { useProfile, usualCount } from "../../lib/context";
import { countName, exact, percent } from "../../lib/format";
import { choiceIn, go, numberIn } from "../../lib/route";
import { Choice, countOptions, matcher, type Option, Search } from "../../parts/Controls";
import { Empty, Unpacking } from "../../parts/Text";
import { FunctionPanel, OPERATIONS } from "./FunctionPanel";
import { mine, type Mined, type Selection } from "./mine";

const SYSTEM = "[system]";

const TREES: Record<string, string> = {
  run: "The run",
  waits: "The run, with waiting",
  heap: "Allocations",
  syscalls: "System calls",
  faults: "Page faults",
  interrupts: "Interrupts",
  "sign-posts": "Sign posts",
};

export interface ContentProps {
  params: URLSearchParams;
  mined: Mined;
  functions: FunctionRow[];
  /** Null if nothing is searched for. */
  matches: ((fn: number) => boolean) | null;
  /** Whether the costs are those of the run, to which causes belong. */
  isRun: boolean;
}

function selectionOf(params: URLSearchParams, profile: Profile, tree: Tree, of: string): Selection {
  const numbers = (key: string): number[] => params.getAll(key).map(Number);
  const isRun = of === "run" || of === "waits";
  const scopes = profile.marks && isRun ? ["whole", "marked", "unmarked"] : ["whole"];
  return {
    by: choiceIn(params, "by", tree.counts, isRun ? usualCount(profile) : "total_cycles"),
    scope: choiceIn(params, "scope", scopes, profile.mode),
    thread: numberIn(params, "thread"),
    privilege: params.get("privilege"),
    focus: numbers("focus"),
    callers: numbers("callers"),
    charge: numbers("charge"),
    remove: numbers("remove"),
    // An allocation is a row of the system beneath the function that asked for it.
    chargeLibraries: [...params.getAll("charge-library"), ...(of === "heap" ? [SYSTEM] : [])],
    flattenLibraries: params.getAll("flatten-library"),
  };
}

function Chips({ params, functions }: Pick<ContentProps, "params" | "functions">): VNode {
  const chips = OPERATIONS.flatMap(({ param, done, isOfLibrary }) =>
    params.getAll(param).map((value) => (
      <button
        class="chip"
        title="Undo this"
        onClick={() => go({ [param]: params.getAll(param).filter((it) => it !== value) })}
      >
        {done} <b>{isOfLibrary ? value : functions[Number(value)]?.name}</b> ×
      </button>
    )),
  );
  const none = Object.fromEntries(OPERATIONS.map(({ param }) => [param, null]));
  return (
    <>
      {chips}
      {chips.length > 0 && <button onClick={() => go(none)}>Restore all</button>}
    </>
  );
}

interface Props {
  params: URLSearchParams;
  tools?: ComponentChildren;
  Content: FunctionComponent<ContentProps>;
}

function Weighed({ params, tools, Content, tree, of }: Props & { tree: Tree; of: string }): VNode {
  const profile = useProfile();
  const functions = useMemo(() => {
    const more = tree.moreFunctions.map((name): FunctionRow => ({
      library: SYSTEM,
      source: "",
      address: null,
      isSimulated: false,
      name,
      fullName: name,
      calls: 0,
      own: [],
      causes: [],
    }));
    return [...profile.functions, ...more];
  }, [profile, tree]);
  const selection = selectionOf(params, profile, tree, of);
  const key = JSON.stringify(selection);
  const search = params.get("search") ?? "";
  const mined = useMemo(
    () => mine(tree, JSON.parse(key) as Selection, (fn) => functions[fn]!.library),
    [tree, key, functions],
  );
  const matches = useMemo(() => {
    const has = matcher(search);
    const found = functions.map((it) => has(it.fullName, it.source));
    return search.trim() ? (fn: number) => found[fn] === true : null;
  }, [functions, search]);
  const threads = useMemo(() => [...new Set(tree.thread)].sort((a, b) => a - b), [tree]);
  const threadOptions = threads.map((id): Option => [String(id), `Thread ${id}`]);
  const kept = mined.root.total;
  const whole = mined.root.total + mined.omitted;
  const isRun = of === "run" || of === "waits";
  const shared = { params, functions };
  return (
    <div class="screen">
      <div class="toolbar">
        {tools}
        <Search label="Search functions" value={search} />
        <Choice
          label="Of"
          param="of"
          value={of}
          options={profile.trees.map((it) => [it, TREES[it] ?? it])}
        />
        <Choice label="Count" param="by" value={selection.by} options={countOptions(tree.counts)} />
        {profile.marks && isRun && (
          <Choice
            label="Mark"
            param="scope"
            value={selection.scope}
            options={[
              ["whole", "Either"],
              ["marked", "Marked"],
              ["unmarked", "Unmarked"],
            ]}
          />
        )}
        {threads.length > 1 && (
          <Choice
            label="Thread"
            param="thread"
            value={params.get("thread") ?? ""}
            options={[["", "All"], ...threadOptions]}
          />
        )}
        <Choice
          label="Privilege"
          param="privilege"
          value={selection.privilege ?? ""}
          options={[
            ["", "Either"],
            ["user", "User"],
            ["supervisor", "Supervisor"],
          ]}
        />
        <Chips {...shared} />
        <output class="end">
          {exact(kept)} {countName(selection.by)}
          {kept < whole && `, ${percent(kept, whole)} of all`}
        </output>
      </div>
      <div class="split">
        <div class="pane results">
          {kept > 0 ? (
            <Content {...shared} mined={mined} matches={matches} isRun={isRun} />
          ) : (
            <Empty title={`No ${countName(selection.by)} here`}>
              Choose another count, or undo some of the filters above.
            </Empty>
          )}
        </div>
        <FunctionPanel {...shared} />
      </div>
    </div>
  );
}

export function Mining(props: Props): VNode {
  const profile = useProfile();
  const of = choiceIn(
    props.params,
    "of",
    profile.trees,
    profile.mode === "malloc" ? "heap" : "run",
  );
  const tree = useBlock<Tree>(`tree-${of}`);
  return tree ? <Weighed {...props} tree={tree} of={of} /> : <Unpacking />;
}
