import type { View } from "../components/lists/RowList";
import { type Gap, PAGE_ROWS, type Timeline } from "./timeline";

// Rows this close to the view are loaded before they are reached.
export const LOOK_AHEAD_ROWS = 20;

/** Gaps fill from their top. One that is above the reader is left alone unless a page closes it. */
export function gapToFill(timeline: Timeline, { first, last, anchor }: View): Gap | null {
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
