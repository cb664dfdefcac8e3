import { TagsInput } from "@mantine/core";
import { wordsOf } from "../../api/kinds";
import type { BusKind } from "../../api/types";

interface Props {
  kind: BusKind | undefined;
  value: string[];
  error?: string;
  onChange(patterns: string[]): void;
}

export function ControlSubjects({ kind, ...props }: Props) {
  const words = wordsOf(kind);
  const hint = kind ? `none, or such as ${kind.control_example}` : "none";
  return (
    <TagsInput
      size="xs"
      label={`Control ${words.subjects} to send`}
      description={`A broker's control ${words.subjects} and inboxes are left out, unless a pattern here names them.`}
      placeholder={props.value.length ? undefined : hint}
      classNames={{ input: "mono" }}
      spellCheck={false}
      {...props}
    />
  );
}
