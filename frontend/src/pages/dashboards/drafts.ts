/** An edit outlives a reload and a look at another page, but not its tab. */

import { useState } from "react";
import type { Dashboard } from "../../api/types";
import { isSame } from "../../lib/json";
import { guardKept } from "../../lib/unsaved";
import { dashboardUrl } from "./view";

const PREFIX = "busboard-edit ";

interface Edit {
  draft: Dashboard;
  /** The dashboard as it was when the editing began. */
  read: Dashboard;
}

function stored(key: string): Edit | null {
  return JSON.parse(sessionStorage.getItem(key) ?? "null");
}

function isEdited(edit: Edit | null): boolean {
  return Boolean(edit && !isSame(edit.draft, edit.read));
}

guardKept(() => Object.keys(sessionStorage).some((key) => key.startsWith(PREFIX) && isEdited(stored(key))));

export function useDraft(name: string) {
  const key = PREFIX + dashboardUrl(name);
  const [edit, setEdit] = useState(() => stored(key));
  function setDraft(draft: Dashboard | null): void {
    const next = draft && { draft, read: edit?.read ?? draft };
    setEdit(next);
    if (next) sessionStorage.setItem(key, JSON.stringify(next));
    else sessionStorage.removeItem(key);
  }
  return { draft: edit?.draft, isEdited: isEdited(edit), setDraft };
}
