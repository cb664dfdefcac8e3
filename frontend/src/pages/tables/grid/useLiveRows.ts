import { useEffect, useState } from "react";
import { socket } from "../../../api/live";
import type { Order } from "../view";
import { type Latest, MARGIN_ROWS, type Range, withFrame, withMargins } from "./rowWindow";

const MOST_ROWS = 500;

export interface LiveRows extends Latest {
  waiting: boolean;
  onRange(range: Range): void;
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
