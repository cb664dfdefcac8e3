import { useEffect, useState } from "react";
import { goToLogin, siteUrl } from "../lib/site";
import { Socket } from "./socket";
import type { Problem, Topics } from "./types";

export const socket = new Socket(
  () => new WebSocket(location.origin.replace(/^http/, "ws") + siteUrl("ws")),
  goToLogin,
  // What the page holds may no longer be its user's to see.
  () => location.reload(),
);

interface Latest<Frame> {
  frame?: Frame;
  problem?: Problem;
}

/** The latest frame of a topic that sends whole snapshots. It stays until one for new `params` comes. */
export function useTopic<T extends keyof Topics>(
  topic: T,
  params: Topics[T]["params"],
): Latest<Topics[T]["frame"]> {
  const [latest, setLatest] = useState<Latest<Topics[T]["frame"]>>({});
  const encoded = JSON.stringify(params);
  useEffect(
    () =>
      socket.subscribe({
        topic,
        params: () => JSON.parse(encoded),
        onFrame: (frame) => setLatest({ frame }),
        onRefusal: (problem) => setLatest({ problem }),
      }),
    [topic, encoded],
  );
  return latest;
}
