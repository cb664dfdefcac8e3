import type { Shortcut } from "../../components/Shortcuts";

export const WHERE_BOX = "table-where";

export const TABLES_SHORTCUTS: Shortcut[] = [
  [["/"], "Filter the rows"],
  [["↑", "↓", "Home", "End"], "Pick a row"],
  [["Enter"], "Edit the row"],
  [["Delete"], "Delete the row"],
  [["A"], "Add a row"],
];
