import { render, type VNode } from "preact";
import { block } from "./data/blocks";
import type { Diff, Sweep } from "./data/comparisons";
import type { Profile } from "./data/profile";
import { CausesContext } from "./lib/context";
import { Damaged } from "./parts/Shell";
import "./styles/index.css";
import { DiffPage } from "./views/diff/DiffPage";
import { ProfilePage } from "./views/ProfilePage";
import { SweepPage } from "./views/sweep/SweepPage";

function show(content: VNode): void {
  const page = document.getElementById("page")!;
  page.replaceChildren();
  render(content, page);
}

block<Profile | Diff | Sweep>("main").then(
  (data) =>
    show(
      <CausesContext.Provider value={data.causes}>
        {data.kind === "profile" && <ProfilePage profile={data} />}
        {data.kind === "diff" && <DiffPage diff={data} />}
        {data.kind === "sweep" && <SweepPage sweep={data} />}
      </CausesContext.Provider>,
    ),
  (error: unknown) => show(<Damaged error={error} />),
);
