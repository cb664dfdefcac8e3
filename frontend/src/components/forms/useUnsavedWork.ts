import { use, useLayoutEffect, useRef, useState } from "react";
import { guard, type Work } from "../../lib/unsaved";
import { DialogContext } from "./Dialog";

/**
 * While `isUnsaved`, leaving the page, reloading it or closing the dialog around the caller asks first.
 *
 * `params` are the parameters of the address that say what is being edited; other ones change freely.
 * Without them, every link and Back asks. Call the result just before leaving on purpose, as after a save.
 */
export function useUnsavedWork(isUnsaved: boolean, params?: readonly string[]): () => void {
  const { works, opened = true } = use(DialogContext) ?? {};
  const latest = useRef({ isUnsaved, params });
  useLayoutEffect(() => {
    latest.current = { isUnsaved: isUnsaved && opened, params };
  });
  useLayoutEffect(() => {
    const work: Work = {
      isUnsaved: () => latest.current.isUnsaved,
      endsBetween(from, to, isStep) {
        const differs = (name: string) => from.searchParams.get(name) !== to.searchParams.get(name);
        return from.pathname !== to.pathname || (latest.current.params?.some(differs) ?? isStep);
      },
    };
    const release = guard(work);
    works?.add(work);
    return () => {
      release();
      works?.delete(work);
    };
  }, [works]);
  return () => {
    latest.current.isUnsaved = false;
  };
}

/** Whether a form's values differ from those that it was first drawn with. */
export function useIsEdited(values: unknown): boolean {
  const text = JSON.stringify(values);
  const [initial] = useState(text);
  return text !== initial;
}
