/** Colours and completion, for expressions and for the queries that are built on them. */

import type { CompletionSource } from "@codemirror/autocomplete";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";
import type { Completion } from "../../api/types";

const STRING = /^('[^']*'?|"[^"]*"?)/;
const LINE_COMMENT = /^(--|\/\/).*/;
const CLOSED = /`[^`]*`?|'[^']*'|"[^"]*"|(--|\/\/).*\n|\/\*[\s\S]*?\*\//g;
const UNCLOSED = /['"]|--|\/[/*]/;
const PATH = /(?:[\p{L}_$]|`[^`]*`?)(?:[\p{L}\p{N}_.[\]]|`[^`]*`?)*/u;
const LEADING_PATH = new RegExp(`^${PATH.source}`, "u");
const TRAILING_PATH = new RegExp(`(?<![\\p{N}.])${PATH.source}$`, "u");
const RANK = { field: 2, variable: 1, keyword: 0, function: -1 };

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: tags.number, color: "var(--number)" },
  { tag: tags.comment, color: "var(--dim)" },
]);

/** This only colours the text. The server is the judge of what it means. */
export function highlighting(keywords: readonly string[]): Extension {
  const language = StreamLanguage.define({
    startState: () => ({ inComment: false }),
    token(stream, state) {
      if (state.inComment || stream.match("/*")) {
        state.inComment = !stream.match(/^.*?\*\//);
        if (state.inComment) stream.skipToEnd();
        return "comment";
      }
      if (stream.match(LINE_COMMENT)) return "comment";
      if (stream.match(STRING)) return "string";
      if (stream.match(/^\d[\d.]*(e[+-]?\d+)?/i)) return "number";
      if (stream.match(LEADING_PATH))
        return keywords.includes(stream.current().toLowerCase()) ? "keyword" : null;
      stream.next();
      return null;
    },
  });
  return [language, syntaxHighlighting(colours)];
}

export function completionSource(load: () => Promise<Completion[]>): CompletionSource {
  return async ({ state, pos, explicit }) => {
    const before = state.sliceDoc(0, pos);
    const inText = UNCLOSED.test(before.replace(CLOSED, " "));
    const word = TRAILING_PATH.exec(before)?.[0] ?? "";
    if (inText || !(word || explicit)) return null;
    // Typing goes on without completions when the server is away; the shell says that it is.
    const completions = await load().catch(() => []);
    // Nothing is offered for a finished word, so that Enter does its usual job.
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
