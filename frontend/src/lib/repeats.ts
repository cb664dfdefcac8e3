/**
 * A double click, or a key that is held or bounces, acts once. The server often answers before the second
 * half arrives, so a button that is only disabled while it waits would act again.
 */

const DOUBLE_PRESS_MS = 500;

let hasActed = false;
let lastPress: KeyboardEvent | undefined;

/** The rest of the click or key press that is being handled will be ignored. */
export function ignoreRepeats(): void {
  hasActed = true;
}

function screen(event: Event, isRepeat: boolean): void {
  hasActed &&= isRepeat;
  if (!hasActed) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function isDoubleEnter({ key, target, timeStamp }: KeyboardEvent): boolean {
  return (
    key === "Enter" &&
    lastPress?.key === key &&
    lastPress.target === target &&
    timeStamp - lastPress.timeStamp < DOUBLE_PRESS_MS
  );
}

export function screenRepeats(): void {
  const first = { capture: true };
  addEventListener("click", (event) => screen(event, event.detail > 1), first);
  addEventListener("input", (event) => screen(event, false), first);
  addEventListener(
    "keydown",
    (event) => {
      screen(event, event.repeat || isDoubleEnter(event));
      lastPress = event;
    },
    first,
  );
}
