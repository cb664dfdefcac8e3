import { TagsInput } from "@mantine/core";

interface Props {
  value: string[];
  error?: string;
  onChange(patterns: string[]): void;
}

export function ControlSubjects(props: Props) {
  return (
    <TagsInput
      size="xs"
      label="Control subjects to send"
      description="A broker's control subjects and inboxes are left out, unless a pattern here names them."
      placeholder={props.value.length ? undefined : "none, or such as $KV.settings.>"}
      classNames={{ input: "mono" }}
      spellCheck={false}
      {...props}
    />
  );
}
