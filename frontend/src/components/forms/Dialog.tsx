import { Modal, type ModalProps } from "@mantine/core";
import { createContext, useEffect, useLayoutEffect, useRef, useState } from "react";
import { askToDiscard, type Work } from "../../lib/unsaved";

/** The nearest dialog, and the work inside it. Its content outlasts `opened` while it fades out. */
export const DialogContext = createContext<{ works: Set<Work>; opened: boolean } | null>(null);

/** How to close each open dialog, the topmost last. */
const stack: { current(): void }[] = [];

// Mantine's own listeners would close all open dialogs at once.
addEventListener(
  "keydown",
  ({ key, isComposing, target }) => {
    const closesDropdown = target instanceof HTMLElement && target.dataset.mantineStopPropagation === "true";
    if (key === "Escape" && !isComposing && !closesDropdown) stack.at(-1)?.current();
  },
  { capture: true },
);

/** A modal that asks before Escape, its backdrop or its cross throws away unsaved work inside it. */
export function Dialog({ onClose, children, ...modal }: ModalProps) {
  const [works] = useState(() => new Set<Work>());
  function close(): void {
    if ([...works].some((work) => work.isUnsaved())) askToDiscard(onClose);
    else onClose();
  }
  const latest = useRef(close);
  useLayoutEffect(() => {
    latest.current = close;
  });
  useEffect(() => {
    if (!modal.opened) return;
    stack.push(latest);
    return () => void stack.splice(stack.indexOf(latest), 1);
  }, [modal.opened]);
  return (
    <Modal {...modal} onClose={close} closeOnEscape={false}>
      <DialogContext value={{ works, opened: modal.opened }}>{children}</DialogContext>
    </Modal>
  );
}
