import { useEffect, useState } from "react";
import { socket } from "../../../api/live";
import type { GridFrame, Problem } from "../../../api/types";
import type { Order } from "../view";

const MARGIN_ROWS = 40;
const MOST_ROWS = 500;

interface Range {
  offset: number;
  count: number;
}

interface Latest {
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

export interface LiveRows extends Latest {
  waiting: boolean;
  onRange(range: Range): void;
}

/** It moves in steps, so that most scrolling needs no new window. */
function withMargins({ offset, count }: Range): Range {
  return {
    offset: Math.max(0, Math.floor(offset / MARGIN_ROWS) - 1) * MARGIN_ROWS,
    count: (Math.ceil(count / MARGIN_ROWS) + 3) * MARGIN_ROWS,
  };
}

function withFrame(before: Latest, frame: GridFrame, answered: string, count: number): Latest {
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

/** The window of a table around the rows in view. The last one stays until the next has come. */
export function useLiveRows({ table, where, sort, descending }: Order): LiveRows {
  const [latest, setLatest] = useState<Latest>({});
  const [inView, onRange] = useState<Range>({ offset: 0, count: MARGIN_ROWS });
  const { offset, count } = latest.cramped ? inView : withMargins(inView);
  const order = JSON.stringify({ table, where, sort, descending });
  const wanted = JSON.stringify({ ...JSON.parse(order), offset, count: Math.min(count, MOST_ROWS) });
  const [asked, setAsked] = useState({ order, params: wanted });
  // A dragged scroll bar asks for one window at a time, and so never outruns the server.
  if (asked.params !== wanted && (asked.order !== order || latest.answered === asked.params)) {
    setAsked({ order, params: wanted });
  }

  useEffect(() => {
    const params = JSON.parse(asked.params);
    return socket.subscribe({
      topic: "grid",
      params: () => params,
      onFrame: (frame) => setLatest((before) => withFrame(before, frame, asked.params, params.count)),
      onRefusal: (refusal) => setLatest({ refusal, answered: asked.params }),
    });
  }, [asked.params]);

  return { ...latest, waiting: latest.answered !== wanted, onRange };
}
