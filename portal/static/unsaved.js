// Asks before an admin's form is left with changes that are not saved.

function contentOf(form) {
  const entries = [...new FormData(form)];
  return JSON.stringify(entries.map(([name, value]) => [name, value instanceof File ? value.name : value]));
}

function guard(form) {
  // A form that came back refused, or with a question, holds what was sent, and nothing of that is stored.
  const isRefused = Boolean(document.querySelector(".errornote, .errorlist, .bb-question"));
  let [initial, isSending] = [undefined, false];
  // Other scripts fill the form in as it loads, so it is read when the user first reaches for it.
  for (const type of ["pointerdown", "keydown", "focusin", "dragenter"]) {
    addEventListener(type, () => (initial ??= contentOf(form)), { capture: true });
  }
  addEventListener("submit", (event) => (isSending = event.target === form && !event.defaultPrevented));
  addEventListener("beforeunload", (event) => {
    const isEdited = initial !== undefined && initial !== contentOf(form);
    if (!isSending && (isRefused || isEdited)) event.preventDefault();
    isSending = false;
  });
}

document.addEventListener("DOMContentLoaded", () => {
  const form = document.querySelector("[name=_save]")?.form;
  if (form) guard(form);
});
