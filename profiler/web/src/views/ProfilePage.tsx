import type { VNode } from "preact";
import type { Profile } from "../data/profile";
import { ProfileContext } from "../lib/context";
import { Shell, type Tab } from "../parts/Shell";
import { Caches } from "./caches/Caches";
import { FlameView } from "./calls/Flame";
import { Functions } from "./calls/Functions";
import { CodeView } from "./code/CodeView";
import { Overview } from "./overview/Overview";
import { Pipelines } from "./pipeline/Pipelines";
import { OverTime } from "./time/OverTime";
import { TimelineView } from "./timeline/TimelineView";

const TABS: Tab[] = [
  { name: "overview", title: "Overview", View: Overview },
  { name: "functions", title: "Functions", View: Functions },
  { name: "flame", title: "Flame graph", View: FlameView },
  { name: "code", title: "Code", View: CodeView },
  { name: "pipeline", title: "Pipeline", View: Pipelines },
  { name: "caches", title: "Caches", View: Caches },
  { name: "time", title: "Over time", View: OverTime },
  { name: "timeline", title: "Timeline", View: TimelineView },
];

export function ProfilePage({ profile }: { profile: Profile }): VNode {
  const { program, machine, version } = profile;
  return (
    <ProfileContext.Provider value={profile}>
      <Shell title={program} subtitle={`on ${machine.description}`} version={version} tabs={TABS} />
    </ProfileContext.Provider>
  );
}
