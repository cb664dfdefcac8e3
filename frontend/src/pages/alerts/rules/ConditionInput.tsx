import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { EditorView, keymap } from "@codemirror/view";
import { Input } from "@mantine/core";
import { useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { apiQuery, queryClient } from "../../../api/queries";
import type { Completion, CompletionList, Problem } from "../../../api/types";
import { EXPRESSION_KEYWORDS } from "../../../components/expressions/keywords";
import { LineEditor } from "../../../components/expressions/LineEditor";
import { completionSource, highlighting } from "../../../components/expressions/language";

interface Props {
  label: string;
  placeholder: string;
  value: string;
  names: Completion[];
  problem: Problem | null;
  onChange(value: string): void;
}

async function languageWords(): Promise<Completion[]> {
  const query = apiQuery<CompletionList>("/query/completions");
  const { items } = await queryClient.fetchQuery({
    ...query,
    staleTime: Infinity,
    gcTime: Infinity,
    retry: false,
  });
  return items.filter(
    ({ kind, label }) => kind !== "keyword" || EXPRESSION_KEYWORDS.includes(label.toLowerCase()),
  );
}

/** An expression that is reported at each keystroke, for the preview to follow. */
export function ConditionInput(props: Props) {
  const latest = useRef(props);
  useEffect(() => {
    latest.current = props;
  });
  const [extensions] = useState(() => [
    highlighting(EXPRESSION_KEYWORDS),
    autocompletion({
      override: [completionSource(async () => [...latest.current.names, ...(await languageWords())])],
      icons: false,
    }),
    keymap.of([{ key: "Tab", run: acceptCompletion }]),
    EditorView.updateListener.of(({ docChanged, state }) => {
      // At once, or a `value` that lags behind would undo the next keystroke.
      if (docChanged) flushSync(() => latest.current.onChange(state.doc.toString()));
    }),
  ]);
  const { label, placeholder, value, problem } = props;
  return (
    <Input.Wrapper
      size="xs"
      label={label}
      labelElement="div"
      error={problem?.detail}
      errorProps={{ role: "alert", mt: 4 }}
    >
      <LineEditor
        explicit
        label={label}
        placeholder={placeholder}
        value={value}
        problem={problem}
        extensions={extensions}
        onCommit={props.onChange}
      />
    </Input.Wrapper>
  );
}
