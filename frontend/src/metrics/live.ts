import { useEffect, useState } from "react";
import { socket } from "../api/live";
import type { Problem, View, ViewParams } from "../api/types";

export interface LiveView {
  view?: View;
  problem?: Problem;
  /** The view or problem is that of earlier parameters, and stays until the next comes. */
  stale: boolean;
}

export function useMetricView(params: ViewParams): LiveView {
  const [latest, setLatest] = useState<Omit<LiveView, "stale"> & { encoded?: string }>({});
  const encoded = JSON.stringify(params);
  useEffect(
    () =>
      socket.subscribe({
        topic: "metrics",
        exact: true,
        params: () => JSON.parse(encoded),
        onFrame: (view) => setLatest({ view, encoded }),
        onRefusal: (problem) => setLatest({ problem, encoded }),
      }),
    [encoded],
  );
  return { view: latest.view, problem: latest.problem, stale: latest.encoded !== encoded };
}
