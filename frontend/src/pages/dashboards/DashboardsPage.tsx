import type { Shortcut } from "../../components/Shortcuts";
import { Board } from "./Board";
import { BoardList } from "./BoardList";
import { SourcesProvider } from "./sources";
import { useView } from "./view";
import "./dashboards.css";

export const DASHBOARDS_SHORTCUTS: Shortcut[] = [
  [["W"], "Enter or leave wall mode"],
  [["E"], "Edit the dashboard"],
  [["←", "↑", "↓", "→"], "While editing, move the panel in focus; with Shift, resize it"],
];

export function DashboardsPage() {
  const view = useView();
  if (!view.name) return <BoardList />;
  return (
    <SourcesProvider>
      <Board key={view.name} view={view} />
    </SourcesProvider>
  );
}
