// What the selected instruction does, and what it or the selected line cost.

import type { VNode } from "preact";
import type { Code, Instruction } from "../../data/code";
import type { Cost } from "../../data/profile";
import { countOf, useProfile } from "../../lib/context";
import { baseName, capitalised, countName, exact, figure } from "../../lib/format";
import { CauseGauges } from "../../parts/Bars";
import { type Fact, Facts, Prose } from "../../parts/Text";
import { cycles } from "./Pane";

interface Props {
  code: Code;
  instruction: Instruction | undefined;
  /** The selected line, if the selection was made in the source. */
  line: (Cost & { number: number }) | undefined;
}

function Meaning({ code, instruction }: { code: Code; instruction: Instruction }): VNode {
  const [mnemonic, title, text] = code.meanings[instruction.meaning ?? -1] ?? [];
  const timing = code.timings[instruction.timing ?? -1];
  const figures = timing && [
    timing.units.join(" + "),
    timing.latency && `latency ${cycles(timing.latency)}`,
    timing.repeat && `repeats every ${cycles(timing.repeat)}`,
    ...timing.quirks,
    timing.beginsGroup && "begins a dispatch group",
    timing.isEstimated && "(estimates)",
  ];
  const lines = instruction.lines.map(([file, line]) => `${baseName(code.files[file]!)}:${line}`);
  return (
    <div>
      <h2>
        <code>{instruction.text}</code> {title}
      </h2>
      {text && (
        <p>
          <Prose>{text}</Prose>
        </p>
      )}
      {figures && <p>{figures.filter(Boolean).join(" · ")}</p>}
      <p class="faint">
        {lines.join(", inlined at ")}
        {mnemonic && <code class="aside">porbeagle isa {mnemonic}</code>}
      </p>
    </div>
  );
}

export function Inspector({ code, instruction, line }: Props): VNode {
  const profile = useProfile();
  const cost = line ?? instruction;
  const count = (key: string): number => countOf(profile, cost?.counts ?? [], key);
  const counts = profile.counts
    .filter((key) => count(key) > 0)
    .map((key): Fact => [capitalised(countName(key)), exact(count(key))]);
  const hasRate = !line && count("cycles") > 0 && count("instructions") > 0;
  const rate: Fact = [
    "Cycles each time",
    hasRate && figure(count("cycles") / count("instructions")),
  ];
  return (
    <section class="inspector" aria-label="Selection">
      {instruction ? (
        <Meaning code={code} instruction={instruction} />
      ) : (
        <p class="faint">This line has no code of its own.</p>
      )}
      <div>
        <h3>{line ? `Line ${line.number}` : "This instruction"}</h3>
        {counts.length > 0 ? (
          <CauseGauges causes={cost?.causes ?? []} isBrief />
        ) : (
          <p class="faint">Never ran.</p>
        )}
      </div>
      <div class="ledger">
        <Facts of={[...counts, rate]} />
      </div>
    </section>
  );
}
