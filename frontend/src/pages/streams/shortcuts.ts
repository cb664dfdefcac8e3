import { useHotkeys } from "@mantine/hooks";
import type { Shortcut } from "../../components/Shortcuts";
import { navigate } from "../../lib/address";
import { viewUrl } from "./view";

export const FIND_BOX = "streams-find";

export const STREAMS_SHORTCUTS: Shortcut[] = [
  [["D"], "Show the diagram"],
  [["E"], "Open the query editor"],
  [["/"], "Find by name"],
  [["←", "→", "↑", "↓"], "Move in the diagram"],
  [["Ctrl", "Enter"], "Run the query"],
  [["Ctrl", "Space"], "Complete a word"],
  [["P"], "Pause or resume the rows"],
];

export function useStreamsKeys(editorUrl: string): void {
  useHotkeys([
    ["d", () => navigate(viewUrl())],
    ["e", () => navigate(editorUrl)],
    ["/", () => document.getElementById(FIND_BOX)?.focus()],
  ]);
}
