// The state of a page is in its address, as in `#/functions?shape=tree`, so every view has a link.

import { useLayoutEffect, useState } from "preact/hooks";

export type Changes = Record<string, string | number | null | string[]>;

export interface Route {
  view: string;
  params: URLSearchParams;
}

/** These stay as they are when the view changes. */
const SHARED = [
  "fn",
  "of",
  "by",
  "scope",
  "thread",
  "privilege",
  "focus",
  "callers",
  "charge",
  "remove",
  "charge-library",
  "flatten-library",
];

export function current(): Route {
  const [, view = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

export function link(changes: Changes, view?: string): string {
  const from = current();
  const stays = view === undefined || view === from.view;
  const params = new URLSearchParams(
    [...from.params].filter(([key]) => stays || SHARED.includes(key)),
  );
  for (const [key, value] of Object.entries(changes)) {
    params.delete(key);
    for (const one of [value ?? []].flat()) params.append(key, String(one));
  }
  return `#/${view ?? from.view}${params.size > 0 ? "?" : ""}${params.toString()}`;
}

/** A step that the Back button undoes. */
export function go(changes: Changes, view?: string): void {
  location.hash = link(changes, view);
}

/** A change too small for the browser's history, such as a selection. */
export function adjust(changes: Changes): void {
  location.replace(link(changes));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    // `popstate` comes with each change of address, but `hashchange` in a later task. By then
    // Back may have undone the change, and the page would never have seen it.
    const follow = (): void => setRoute(current());
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);
  return route;
}

export function numberIn(params: URLSearchParams, key: string): number | null {
  const value = Number(params.get(key) || NaN);
  return Number.isFinite(value) ? value : null;
}

/** The parameter if it is one of `all`, and otherwise `usual` or the first. */
export function choiceIn<T extends string>(
  params: URLSearchParams,
  key: string,
  all: readonly T[],
  usual?: string,
): T {
  const find = (wanted: unknown): T | undefined => all.find((it) => it === wanted);
  return find(params.get(key)) ?? find(usual) ?? all[0]!;
}
