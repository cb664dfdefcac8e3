import {
  acceptCompletion,
  autocompletion,
  type CompletionSource,
  closeCompletion,
} from "@codemirror/autocomplete";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { type EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useRef, useState } from "react";
import type { Completion } from "../api/types";
import { LineEditor, type LineEditorProps } from "./LineEditor";

const STRING = /^('[^']*'?|"[^"]*"?)/;
const COMMENT = /^(--.*|\/\/.*|\/\*.*?(\*\/|$))/;
const KEYWORD =
  /^(and|or|not|in|between|like|is|null|true|false|case|when|then|else|end|cast|as|mod|timestamp)$/i;
const PATH = /(?:[\p{L}_$]|`[^`]*`?)(?:[\p{L}\p{N}_.[\]]|`[^`]*`?)*/u;
const LEADING_PATH = new RegExp(`^${PATH.source}`, "u");
const TRAILING_PATH = new RegExp(`(?<![\\p{N}.])${PATH.source}$`, "u");
const RANK = { field: 2, variable: 1, keyword: 0, function: -1 };

// This only colours the text. The server is the judge of what an expression means.
const language = StreamLanguage.define({
  token(stream) {
    if (stream.match(COMMENT)) return "comment";
    if (stream.match(STRING)) return "string";
    if (stream.match(/^\d[\d.]*(e[+-]?\d+)?/i)) return "number";
    if (stream.match(LEADING_PATH)) return KEYWORD.test(stream.current()) ? "keyword" : null;
    stream.next();
    return null;
  },
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: tags.number, color: "var(--number)" },
  { tag: tags.comment, color: "var(--dim)" },
]);

function completionSource(load: () => Promise<Completion[]>): CompletionSource {
  return async ({ state, pos, explicit }) => {
    const before = state.sliceDoc(0, pos);
    const inString = /['"]/.test(before.replace(/`[^`]*`?|'[^']*'|"[^"]*"/g, ""));
    const word = TRAILING_PATH.exec(before)?.[0] ?? "";
    if (inString || !(word || explicit)) return null;
    // Typing goes on without completions when the server is away; the shell says that it is.
    const completions = await load().catch(() => []);
    // Nothing is offered for a finished word, so that Enter applies the expression.
    const finished = ({ label, kind }: Completion) =>
      label === (kind === "keyword" ? word.toUpperCase() : word);
    if (!explicit && completions.some(finished)) return null;
    return {
      from: pos - word.length,
      options: completions.map(({ label, kind, detail }) => ({
        label,
        detail,
        apply: kind === "function" ? `${label}(` : label,
        boost: RANK[kind],
      })),
    };
  };
}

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
    language,
    syntaxHighlighting(colours),
    autocompletion({ override: [completionSource(() => latest.current())], icons: false }),
    keymap.of([
      { key: "Tab", run: acceptCompletion },
      { key: "Enter", run: dropPendingCompletion },
    ]),
  ]);
  return <LineEditor {...props} extensions={extensions} />;
}
