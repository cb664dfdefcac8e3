/** Saving through the plan: a dry run first, and a question if it would lose something or is stale. */

import type { Params } from "../lib/site";
import { Store } from "../lib/store";
import { requestExact } from "./exact";
import { ApiError } from "./http";
import type { Plan, Refusal } from "./types";

export interface Change {
  method: "PUT" | "POST" | "PATCH";
  path: string;
  body: object;
  /** The one that was read, or empty for a new thing. Without it, the save is never stale. */
  version?: string;
  /** Drops the user's work and shows what is stored. Without it, that choice is not offered. */
  onTakeStored?(): void;
}

export type Choice = "save" | "take" | "cancel";
type Subject = { plan: Plan } | { stale: Refusal; mayTake: boolean };

/** The question that the shell is showing. */
export const saveQuestion = new Store<(Subject & { answer(choice: Choice): void }) | null>(null);

function ask(subject: Subject): Promise<Choice> {
  saveQuestion.get()?.answer("cancel");
  return new Promise((resolve) => {
    function answer(choice: Choice): void {
      saveQuestion.set(null);
      resolve(choice);
    }
    saveQuestion.set({ ...subject, answer });
  });
}

function needsConsent({ losses, steps }: Plan): boolean {
  return losses.length > 0 || steps.some((step) => step.is_carried || step.result === "deleted");
}

/** An empty version means something, so it cannot go the way of other empty parameters. */
function termsOf(version: string | undefined, terms: Params): Params {
  return { ...terms, version: version === undefined ? undefined : [version] };
}

/** The route's answer with the plan, or null if the user chose not to save. Other refusals are thrown. */
export async function saveChange<T = unknown>(change: Change): Promise<{ answer: T; plan: Plan } | null> {
  const { method, path, body, version, onTakeStored } = change;
  const send = <R>(terms: Params) => requestExact<R>(method, path, body, undefined, termsOf(version, terms));
  try {
    const plan = await send<Plan>({ dry_run: true });
    if (needsConsent(plan) && (await ask({ plan })) !== "save") return null;
    return { answer: await send<T>({ drop_data: plan.losses.length > 0 }), plan };
  } catch (error) {
    const refusal: Partial<Refusal> = error instanceof ApiError ? error.problem : {};
    // Something to lose has appeared since the dry run.
    if (refusal.plan) return saveChange(change);
    // A new thing whose name is taken needs another name, not a choice.
    if (!version || typeof refusal.version !== "string") throw error;
    const choice = await ask({ stale: refusal as Refusal, mayTake: Boolean(onTakeStored) });
    if (choice === "save") return saveChange({ ...change, version: refusal.version });
    if (choice === "take") onTakeStored?.();
    return null;
  }
}
