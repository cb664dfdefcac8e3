import type { ComponentType } from "react";
import type { Panel } from "../../../api/types";
import type { TimeRange } from "../../../metrics/range";

export interface ViewProps {
  panel: Panel;
  range: TimeRange;
  title: string;
}

export interface FormProps {
  panel: Panel;
  onChange(changes: Partial<Panel>): void;
}

export interface PanelKind {
  label: string;
  /** Of a new panel. */
  size: Pick<Panel, "width" | "height">;
  /** For a panel without a title. */
  describe(panel: Panel): string;
  form: ComponentType<FormProps>;
  /** Draws itself in a `Frame`. */
  view: ComponentType<ViewProps>;
}
