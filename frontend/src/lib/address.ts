/** The address is the only home of a view's state, so that any view can be bookmarked or sent on. */

import { useMemo } from "react";
import { applyParams, type Params, withQuery } from "./site";
import { Store, useStore } from "./store";

// Browsers ignore a page that rewrites its address as fast as a held arrow key repeats.
const REWRITE_MS = 150;

const current = new Store(location.href);
addEventListener("popstate", () => current.set(location.href));

let resting = false;

function rewrite(): void {
  resting = current.get() !== location.href;
  if (!resting) return;
  history.replaceState(null, "", current.get());
  setTimeout(rewrite, REWRITE_MS);
}

export function useAddress(): URL {
  const href = useStore(current);
  return useMemo(() => new URL(href), [href]);
}

/** `push` makes a step that Back undoes; `replace` is for small moves, such as a selection. */
export type Step = "push" | "replace";

export function navigate(url: string, step: Step = "push"): void {
  const { href } = new URL(url, location.href);
  if (href === current.get()) return;
  if (step === "push") history.pushState(null, "", href);
  current.set(href);
  if (!resting) rewrite();
}

export function changeAddress(params: Params, step: Step): void {
  const { pathname, searchParams } = new URL(current.get());
  navigate(withQuery(pathname, applyParams(searchParams, params)), step);
}
