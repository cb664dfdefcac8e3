import { useHotkeys } from "@mantine/hooks";
import type { Shortcut } from "../../components/Shortcuts";

export const RANGE_PICKER = "metrics-range";

export const METRICS_SHORTCUTS: Shortcut[] = [
  [["T"], "Choose the time range"],
  [["U"], "Go up one step"],
  [["↑", "↓"], "Move in the table"],
  [["Enter"], "Drill into the row"],
];

export function useMetricsKeys(goUp: () => void): void {
  useHotkeys([
    ["t", () => document.getElementById(`${RANGE_PICKER}-target`)?.click()],
    ["u", goUp],
  ]);
}
