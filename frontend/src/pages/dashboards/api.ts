/** Reading, following and saving dashboards. */

import { queryOptions } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { getJson, remove, request } from "../../api/http";
import { socket } from "../../api/live";
import type { Dashboard, Problem } from "../../api/types";
import { csrfToken } from "../../lib/site";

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

export async function saveDashboard({
  name,
  title,
  range,
  home,
  panels,
  version,
}: Draft): Promise<Dashboard> {
  const headers = { "X-CSRFToken": csrfToken(), "Content-Type": "application/json" };
  const body = JSON.stringify({ title, range, home, panels, version });
  return (await request(dashboardPath(name), {}, { method: "PUT", headers, body })).json();
}

export function deleteDashboard(name: string): Promise<Response> {
  return remove(dashboardPath(name));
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
