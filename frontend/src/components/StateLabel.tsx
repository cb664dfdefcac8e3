import type { BusStatus, ComponentStatus } from "../api/types";

export type State = BusStatus["state"] | ComponentStatus["state"] | "silent" | "stopped";

export const TONES: Record<State, "good" | "warn" | "bad" | "idle"> = {
  connected: "good",
  running: "good",
  connecting: "warn",
  starting: "warn",
  waiting: "warn",
  degraded: "warn",
  disconnected: "bad",
  retrying: "bad",
  failed: "bad",
  silent: "warn",
  stopped: "bad",
  disabled: "idle",
};

export function StateLabel({ state }: { state: State }) {
  return (
    <span className="state" data-tone={TONES[state]}>
      {state}
    </span>
  );
}
