import type { Shortcut } from "../../components/Shortcuts";

export const ALERTS_SHORTCUTS: readonly Shortcut[] = [
  [["/"], "Search the incidents"],
  [["J", "K"], "Open the next or the previous incident"],
  [["Esc"], "Back to the list"],
];
