/** Work that the user has not saved, and the question that comes before it is lost. */

import { Store } from "./store";

export interface Work {
  isUnsaved(): boolean;
  /** Whether a move between these addresses ends it. `isStep` is false for a small move, such as a selection. */
  endsBetween(from: URL, to: URL, isStep: boolean): boolean;
}

const works = new Set<Work>();

/** Until the returned function is called, whatever would end the work asks first. */
export function guard(work: Work): () => void {
  works.add(work);
  return () => works.delete(work);
}

/** For work that outlives a visit to another page, so that only leaving the application asks. */
export function guardKept(isUnsaved: () => boolean): void {
  guard({ isUnsaved, endsBetween: () => false });
}

export function losesWork(from: URL, to: URL, isStep: boolean): boolean {
  return [...works].some((work) => work.isUnsaved() && work.endsBetween(from, to, isStep));
}

export function hasUnsavedWork(): boolean {
  return [...works].some((work) => work.isUnsaved());
}

/** The question that the shell is showing. */
export const discardQuestion = new Store<{ discard(): void; keep?(): void } | null>(null);

export function askToDiscard(discard: () => void, keep?: () => void): void {
  discardQuestion.set({ discard, keep });
}
