import type { ProgramInfo } from "./api";

export type State = ProgramInfo["state"];

const TONES: Record<State, string> = {
  stopped: "idle",
  starting: "warn",
  running: "good",
  failing: "bad",
  delivering: "good",
  finished: "accent",
  failed: "bad",
};

export function isActive(state: State | undefined): boolean {
  return state === "starting" || state === "running" || state === "failing" || state === "delivering";
}

export function ProgramState({ state }: { state: State }) {
  return (
    <span className="state" data-tone={TONES[state]}>
      {state}
    </span>
  );
}
