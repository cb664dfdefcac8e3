import { TextInput } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { IconButton } from "../components/IconButton";
import { IconLetterCase, IconSearch } from "../components/icons";
import { notifyFailure } from "../lib/notifications";
import { findNext } from "./drafts";
import type { EditorModel } from "./model";

export function Find({ model }: { model: EditorModel }) {
  const box = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [matchCase, setMatchCase] = useState(false);
  const find = useMutation({
    async mutationFn(again: boolean) {
      const { messages, index, path } = model.get();
      const after = again || path.length ? path : null;
      const match = await findNext(messages, index, after, { text, match_case: matchCase });
      if (match) model.select(match.index, match.path);
      return Boolean(match);
    },
    onError: (error) => notifyFailure("The search failed", error),
  });
  const next = () => text && !find.isPending && find.mutate(find.isSuccess);
  useHotkeys([["/", () => box.current?.select()]]);
  useHotkeys([["F3", next]], []);
  return (
    <>
      <output className="push warn">{find.data === false && "No match"}</output>
      <TextInput
        ref={box}
        aria-label="Find"
        placeholder="Find a name or value"
        value={text}
        onChange={(event) => {
          setText(event.currentTarget.value);
          find.reset();
        }}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          next();
        }}
      />
      <IconButton
        icon={IconLetterCase}
        label="Match case"
        pressed={matchCase}
        onClick={() => setMatchCase(!matchCase)}
      />
      <IconButton
        icon={IconSearch}
        label="Find again"
        loading={find.isPending}
        disabled={!text}
        onClick={next}
      />
    </>
  );
}
