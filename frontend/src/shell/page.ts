import type { Icon } from "@tabler/icons-react";
import type { ComponentType } from "react";
import type { Shortcut } from "../components/Shortcuts";

export interface Page {
  path: string;
  title: string;
  icon: Icon;
  view: ComponentType;
  shortcuts: readonly Shortcut[];
}
