import { TagsInput } from "@mantine/core";
import type { Words } from "../../api/kinds";

interface Props {
  words: Words;
  value: string[];
  error?: string;
  onChange(patterns: string[]): void;
}

export function ControlSubjects({ words, ...props }: Props) {
  return (
    <TagsInput
      size="xs"
      label={`Control ${words.subjects} to send`}
      description={`A broker's control ${words.subjects} and inboxes are left out, unless a pattern here names them.`}
      placeholder={props.value.length ? undefined : "none, or such as $KV.settings.>"}
      classNames={{ input: "mono" }}
      spellCheck={false}
      {...props}
    />
  );
}
