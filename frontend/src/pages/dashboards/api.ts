/** Reading, following and saving dashboards. */

import { queryOptions } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { saveChange } from "../../api/changes";
import { getJson } from "../../api/http";
import { socket } from "../../api/live";
import type { Dashboard, Problem } from "../../api/types";

/** How soon something that was refused is asked for again, since nobody stands by a wall to reload it. */
export const RETRY_MS = 10_000;

export function dashboardPath(name: string): string {
  return `/dashboards/${encodeURIComponent(name)}`;
}

/** Every page of a list. */
export function listQuery<Item>(path: string) {
  return queryOptions({
    queryKey: [path, "every page"],
    async queryFn({ signal }) {
      const items: Item[] = [];
      for (let cursor: string | null = ""; cursor !== null; ) {
        const page: { items: Item[]; next: string | null } = await getJson(
          path,
          { cursor, limit: 1000 },
          signal,
        );
        items.push(...page.items);
        cursor = page.next;
      }
      return items;
    },
  });
}

export type Draft = Pick<Dashboard, "name" | "title" | "range" | "home" | "panels" | "version">;

/** Undefined if the user chose not to save. */
export async function saveDashboard(
  { name, title, range, home, panels, version }: Draft,
  onTakeStored?: () => void,
) {
  const saved = await saveChange<Dashboard>({
    method: "PUT",
    path: dashboardPath(name),
    body: { title, range, home, panels },
    version: String(version || ""),
    onTakeStored,
  });
  return saved?.answer;
}

/** The dashboard as it is saved. `onSaved` shows a change at once, ahead of the socket. */
export function useSavedDashboard(name: string) {
  const [latest, setLatest] = useState<{ saved?: Dashboard; problem?: Problem }>({});
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let unsubscribe = follow();
    function follow(): () => void {
      return socket.subscribe({
        topic: "dashboard",
        params: () => ({ name }),
        onFrame: (saved) => setLatest({ saved }),
        onRefusal(problem) {
          setLatest({ problem });
          timer = setTimeout(() => {
            unsubscribe = follow();
          }, RETRY_MS);
        },
      });
    }
    return () => {
      clearTimeout(timer);
      unsubscribe();
    };
  }, [name]);
  return { ...latest, onSaved: (saved: Dashboard) => setLatest({ saved }) };
}
