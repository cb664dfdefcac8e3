import { useEffect, useState } from "react";
import { request } from "../api/http";
import { socket } from "../api/live";
import { siteUrl } from "../lib/site";
import { useStore } from "../lib/store";

// One failed attempt and an answer over HTTP may only mean that the server has just come back.
const FAILURES_TO_BLAME_PROXY = 3;

/** Whether plain requests have been getting through while the socket fails. It also finds an ended login. */
function useBlockedSocket(failures: number): boolean {
  const [answers, setAnswers] = useState(0);
  useEffect(() => {
    if (failures === 0) return setAnswers(0);
    request("/me").then(
      () => setAnswers((count) => count + 1),
      () => setAnswers(0),
    );
  }, [failures]);
  return answers >= FAILURES_TO_BLAME_PROXY;
}

export function ConnectionBanner() {
  const { state, failures, retryReason } = useStore(socket.connection);
  const blocked = useBlockedSocket(failures);
  if (state !== "lost" && !retryReason) return null;
  return (
    <div
      className="banner"
      role="alert"
      data-tone={state === "lost" ? "bad" : "warn"}
      data-testid="connection-banner"
    >
      {state !== "lost" ? (
        <>
          <strong>Live updates are interrupted, and will resume by themselves:</strong> {retryReason}
        </>
      ) : blocked ? (
        <>
          <strong>The server answers, but its WebSocket does not open.</strong> A proxy may be blocking
          WebSocket upgrades: have it pass the Upgrade, Connection and Host headers for{" "}
          <code>{siteUrl("ws")}</code>. If it does, check that Busboard's public URL is{" "}
          {location.origin + siteUrl("")}. Trying again…
        </>
      ) : (
        <>
          <strong>The connection to the server is lost.</strong> What you see is no longer live. Reconnecting…
        </>
      )}
    </div>
  );
}
