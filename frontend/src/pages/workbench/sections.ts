import type { ComponentType } from "react";
import type { Shortcut } from "../../components/Shortcuts";
import { Correspondents } from "../certified/Correspondents";
import { Programs } from "../programs/Programs";
import { Variables } from "../programs/Variables";
import { Recordings } from "../recordings/Recordings";
import { Replays } from "../recordings/replays/Replays";
import { LISTS_SHORTCUTS, Lists } from "./lists/Lists";

interface Section {
  /** The `view` in the address. */
  key: string;
  title: string;
  view: ComponentType;
  shortcuts: readonly Shortcut[];
}

export const sections: Section[] = [
  { key: "lists", title: "Lists", view: Lists, shortcuts: LISTS_SHORTCUTS },
  { key: "recordings", title: "Recordings", view: Recordings, shortcuts: [] },
  { key: "replays", title: "Replays", view: Replays, shortcuts: [] },
  { key: "programs", title: "Programs", view: Programs, shortcuts: [] },
  { key: "variables", title: "Variables", view: Variables, shortcuts: [] },
  { key: "certified", title: "Certified", view: Correspondents, shortcuts: [] },
];
