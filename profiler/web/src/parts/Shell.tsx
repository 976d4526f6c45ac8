// The frame around every page: its title, its tabs, the theme and the keys that work everywhere.

import type { ComponentChildren, FunctionComponent, VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ThemeContext } from "../lib/context";
import { go, link, useRoute } from "../lib/route";
import { Empty } from "./Text";

export interface ViewProps {
  params: URLSearchParams;
}

export interface Tab {
  name: string;
  title: string;
  View: FunctionComponent<ViewProps>;
}

const KEYS = [
  ["1 … 8", "Go to a view"],
  ["/", "Search"],
  ["t", "Light or dark"],
  ["Tab", "The next control, table or chart"],
  ["↑ ↓ Home End", "Move in a table, or in the flame graph"],
  ["← →", "Close or open a row, move along a chart, or pan the timeline"],
  ["Enter", "Follow the selected row"],
  ["n p", "In code, the next cooler or hotter row"],
  ["+ − 0", "Zoom the timeline in, out or to fit"],
  [", .", "The previous or next record of the timeline"],
];

export function Damaged({ error }: { error: unknown }): VNode {
  return (
    <Empty title="This page cannot be shown">
      {`The file may be damaged: write it again with \`porbeagle report\`. (${String(error)})`}
    </Empty>
  );
}

function Guarded({ children }: { children: ComponentChildren }): VNode {
  const [error] = useErrorBoundary(console.error) as [unknown, unknown];
  return error ? <Damaged error={error} /> : <>{children}</>;
}

function useTheme(): [string, () => void] {
  const [system] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [isDark, setDark] = useState(system.matches);
  useEffect(() => {
    system.onchange = () => setDark(system.matches);
  }, [system]);
  const theme = isDark ? "dark" : "light";
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme;
  }, [theme]);
  return [theme, () => setDark(!isDark)];
}

interface Props {
  title: string;
  subtitle: string;
  version: string;
  tabs: Tab[];
}

export function Shell({ title, subtitle, version, tabs }: Props): VNode {
  const { view, params } = useRoute();
  const tab = tabs.find((it) => it.name === view) ?? tabs[0]!;
  const [theme, switchTheme] = useTheme();
  const help = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    document.title = `${title}: ${tab.title} – Porbeagle`;
  }, [title, tab]);
  useLayoutEffect(() => {
    document.onkeydown = (event) => {
      const isTyping = (event.target as Element).matches("input[type=search], select");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const wanted = tabs[Number(event.key) - 1];
      if (wanted) go({}, wanted.name);
      else if (event.key === "t") switchTheme();
      else if (event.key === "?") help.current?.showModal();
      else if (event.key === "/") document.querySelector<HTMLElement>("[type=search]")?.focus();
      else return;
      event.preventDefault();
    };
  });
  return (
    <ThemeContext.Provider value={theme}>
      <header class="top">
        <svg viewBox="0 0 24 24" class="fin" role="img" aria-label="Porbeagle">
          <path d="M2 20C6 10 11 5 20 3c-3 6-3 11 2 17z" />
        </svg>
        <h1 title={`${title}, ${subtitle}`}>
          {title} <span>{subtitle}</span>
        </h1>
        <nav aria-label="Views">
          {tabs.map((it) => (
            <a href={link({}, it.name)} aria-current={it === tab ? "page" : undefined}>
              {it.title}
            </a>
          ))}
        </nav>
        <button onClick={switchTheme}>{theme === "dark" ? "Light" : "Dark"}</button>
        <button onClick={() => help.current?.showModal()}>Keys</button>
      </header>
      <main>
        <Guarded key={tab.name}>
          <tab.View params={params} />
        </Guarded>
      </main>
      <dialog ref={help} aria-label="Keys">
        <h2>Keys</h2>
        <dl class="facts">
          {KEYS.map(([keys, action]) => [
            <dt>
              <kbd>{keys}</kbd>
            </dt>,
            <dd>{action}</dd>,
          ])}
        </dl>
        <form method="dialog">
          <span class="faint">Porbeagle {version}</span>
          <button>Close</button>
        </form>
      </dialog>
    </ThemeContext.Provider>
  );
}
