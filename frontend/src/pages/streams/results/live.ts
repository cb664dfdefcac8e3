import { useEffect, useMemo } from "react";
import { socket } from "../../../api/live";
import type { LiveFrame, LiveParams, Problem } from "../../../api/types";
import { Store } from "../../../lib/store";
import { ResultRows } from "./rows";

const REDRAW_MS = 200;

interface LiveState {
  rows: ResultRows;
  /** The last one, for its columns and its progress. */
  frame?: LiveFrame;
  problem?: Problem;
}

export class LiveQuery {
  readonly state = new Store<LiveState>({ rows: new ResultRows() });

  constructor(readonly params: LiveParams) {}

  /** Gives the function that stops it. */
  start(): () => void {
    let state = this.state.get();
    let redraw: ReturnType<typeof setTimeout> | undefined;
    const draw = () => {
      redraw = undefined;
      this.state.set(state);
    };
    const unsubscribe = socket.subscribe({
      topic: "query",
      params: () => {
        // After a reconnect the server begins again, and would repeat the rows that are here.
        state = { rows: new ResultRows() };
        return this.params;
      },
      onFrame: (frame) => {
        if (!state.frame) state.rows.latestBy(indexesOf(frame, frame.key_columns));
        state.rows.add(frame);
        state = { rows: state.rows, frame };
        redraw ??= setTimeout(draw, REDRAW_MS);
      },
      onRefusal: (problem) => {
        state = { ...state, problem };
        this.state.set(state);
      },
    });
    return () => {
      unsubscribe();
      clearTimeout(redraw);
    };
  }
}

export function indexesOf({ columns }: LiveFrame, names: readonly string[]): number[] {
  return names.map((wanted) => columns.findIndex(({ name }) => name === wanted));
}

/** It starts again whenever `identity` changes. It does not redraw the caller: what shows it watches its state. */
export function useLiveQuery(params: LiveParams, identity: unknown): LiveQuery {
  const encoded = JSON.stringify([params, identity]);
  const live = useMemo(() => new LiveQuery(JSON.parse(encoded)[0]), [encoded]);
  useEffect(() => (live.params.ccl ? live.start() : undefined), [live]);
  return live;
}
