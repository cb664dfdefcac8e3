/** The address is the only home of a view's state, so that any view can be bookmarked or sent on. */

import { useMemo, useSyncExternalStore } from "react";
import { applyParams, type Params, withQuery } from "./site";
import { Store } from "./store";

// Browsers ignore a page that rewrites its address as fast as a held arrow key repeats.
const REWRITE_MS = 150;

const current = new Store(location.href);
addEventListener("popstate", () => current.set(location.href));

let rewriting: ReturnType<typeof setTimeout> | undefined;

function rewrite(): void {
  clearTimeout(rewriting);
  rewriting = undefined;
  if (current.get() !== location.href) history.replaceState(null, "", current.get());
}

/** What `read` takes from the address, as plain data. The caller is drawn again only when that changes. */
export function useAddress<T>(read: (address: URL) => T): T {
  const encoded = useSyncExternalStore(current.watch, () => JSON.stringify(read(new URL(current.get()))));
  return useMemo(() => JSON.parse(encoded), [encoded]);
}

/** `push` makes a step that Back undoes; `replace` is for small moves, such as a selection. */
export type Step = "push" | "replace";

export function navigate(url: string, step: Step = "push"): void {
  const { href } = new URL(url, location.href);
  if (href === current.get()) return;
  if (step === "push") {
    rewrite();
    history.pushState(null, "", href);
  }
  current.set(href);
  rewriting ??= setTimeout(rewrite, REWRITE_MS);
}

let drawnPath = location.pathname;

/** The shell tells which page is on the screen, which lags a moment behind the address. */
export function markDrawn(pathname: string): void {
  drawnPath = pathname;
}

export function changeAddress(params: Params, step: Step): void {
  const { pathname, searchParams } = new URL(current.get());
  // A page that is being left still runs its last effects; they must not write into the next page's address.
  if (pathname !== drawnPath) return;
  navigate(withQuery(pathname, applyParams(searchParams, params)), step);
}
