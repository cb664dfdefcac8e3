import { acceptCompletion, autocompletion, closeCompletion } from "@codemirror/autocomplete";
import { type EditorView, keymap } from "@codemirror/view";
import { useEffect, useRef, useState } from "react";
import type { Completion } from "../../api/types";
import { EXPRESSION_KEYWORDS } from "./keywords";
import { LineEditor, type LineEditorProps } from "./LineEditor";
import { completionSource, highlighting } from "./language";

/** Otherwise it would open over an applied expression, or swallow the next Escape. Enter then goes on. */
function dropPendingCompletion(view: EditorView): boolean {
  closeCompletion(view);
  return false;
}

interface Props extends Omit<LineEditorProps, "extensions"> {
  completions(): Promise<Completion[]>;
}

/** A box for the expression language, with colours and completion. */
export function ExpressionEditor({ completions, ...props }: Props) {
  const latest = useRef(completions);
  useEffect(() => {
    latest.current = completions;
  });
  const [extensions] = useState(() => [
    highlighting(EXPRESSION_KEYWORDS),
    autocompletion({ override: [completionSource(() => latest.current())], icons: false }),
    keymap.of([
      { key: "Tab", run: acceptCompletion },
      { key: "Enter", run: dropPendingCompletion },
    ]),
  ]);
  return <LineEditor {...props} extensions={extensions} />;
}
