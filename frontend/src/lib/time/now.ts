import { useEffect, useState } from "react";

/** The time, renewed every second. Mantine's `useInterval` starts over at each redraw, so a busy page stops it. */
export function useNowMs(): number {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return nowMs;
}
