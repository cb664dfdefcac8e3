import { useEffect, useRef } from "react";
import type { View } from "../components/lists/RowList";
import type { MessageFeed } from "./feed";
import { type Gap, PAGE_ROWS, type Timeline } from "./timeline";

// Rows this close to the view are loaded before they are reached.
const LOOK_AHEAD_ROWS = 20;
// Unless the reader has paused or scrolled, a gap is filled only once it has stayed in view for this long.
const SETTLE_MS = 400;

/** Gaps fill from their top. One that is above the reader is left alone unless a page closes it. */
function gapToFill(timeline: Timeline, { first, last, anchor }: View): Gap | null {
  const inView = Array.from(
    { length: Math.max(0, last - first + 1) + LOOK_AHEAD_ROWS },
    (_, step) => first + step,
  );
  const above = Array.from({ length: LOOK_AHEAD_ROWS }, (_, step) => first - 1 - step);
  for (const index of [...inView, ...above]) {
    const entry = timeline.at(index);
    if (entry?.kind !== "gap") continue;
    const isOnlyWayUp = index === 0 && first === 0 && !timeline.hasEvicted;
    if (index > anchor || (entry.count ?? 0) <= PAGE_ROWS || isOnlyWayUp) return entry;
  }
  return null;
}

/** Gives the function to tell what is in view, which then loads the gaps there. */
export function useGapLoader(feed: MessageFeed, atOnce: boolean): (view: View) => void {
  const settling = useRef<{ key: string; since: number; timer: number }>(null);
  useEffect(() => () => clearTimeout(settling.current?.timer), []);
  return (view) => {
    if (!feed.timeline) return;
    const gap = gapToFill(feed.timeline, view);
    if (gap?.key !== settling.current?.key) {
      clearTimeout(settling.current?.timer);
      settling.current = gap && {
        key: gap.key,
        since: performance.now(),
        timer: window.setTimeout(() => feed.fill(gap), SETTLE_MS),
      };
    }
    const settled = performance.now() - (settling.current?.since ?? 0) >= SETTLE_MS;
    if (gap && (atOnce || settled || !gap.stop)) feed.fill(gap);
    if (!gap && view.first < LOOK_AHEAD_ROWS && feed.timeline.hasEvicted) feed.restoreEvicted();
  };
}
