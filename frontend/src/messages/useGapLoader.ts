import { useEffect, useRef } from "react";
import type { View } from "../components/lists/RowList";
import type { MessageFeed } from "./feed";
import { gapToFill, LOOK_AHEAD_ROWS } from "./gaps";

// Unless the reader has paused or scrolled, a gap is filled only once it has stayed in view for this long.
const SETTLE_MS = 400;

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
