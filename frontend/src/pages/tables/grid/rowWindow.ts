/** Which of a table's rows to ask for, and what is known of them. */

import type { GridFrame, Problem } from "../../../api/types";

export const MARGIN_ROWS = 40;

export interface Range {
  offset: number;
  count: number;
}

export interface Latest {
  frame?: GridFrame;
  /** The rows that the frame before, of the same window, did not have; and when they came. */
  arrivals?: { ids: Set<string>; atMs: number };
  /** The parameters that were last answered. */
  answered?: string;
  /** Whether rows are so long that a frame could not hold its window. */
  cramped?: boolean;
  refusal?: Problem;
  /** Why the rows are not live at the moment. */
  trouble?: string;
}

/** It moves in steps, so that most scrolling needs no new window. */
export function withMargins({ offset, count }: Range): Range {
  return {
    offset: Math.max(0, Math.floor(offset / MARGIN_ROWS) - 1) * MARGIN_ROWS,
    count: (Math.ceil(count / MARGIN_ROWS) + 3) * MARGIN_ROWS,
  };
}

export function withFrame(before: Latest, frame: GridFrame, answered: string, count: number): Latest {
  if (frame.problem) return { ...before, answered, refusal: undefined, trouble: frame.problem };
  const known = new Set(before.frame?.rows.map(({ id }) => id));
  const ids = new Set(frame.rows.map(({ id }) => id).filter((id) => !known.has(id)));
  return {
    frame,
    answered,
    arrivals: before.answered === answered && !before.trouble ? { ids, atMs: Date.now() } : undefined,
    cramped: before.cramped || frame.rows.length < Math.min(count, frame.matched - frame.offset),
  };
}
