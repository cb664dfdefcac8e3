import type { Shortcut } from "../../components/Shortcuts";
import { DashboardList } from "./DashboardList";
import { OpenDashboard } from "./OpenDashboard";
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
  if (!view.name) return <DashboardList />;
  return (
    <SourcesProvider>
      <OpenDashboard key={view.name} view={view} />
    </SourcesProvider>
  );
}
