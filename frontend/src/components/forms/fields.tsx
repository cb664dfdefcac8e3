import { TextInput, type TextInputProps } from "@mantine/core";

export const MAX_NAME_LENGTH = 120;

interface TextProps extends Omit<TextInputProps, "onChange"> {
  onChange(text: string): void;
}

export function TextField({ onChange, ...props }: TextProps) {
  return (
    <TextInput
      autoComplete="off"
      spellCheck={false}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...props}
    />
  );
}

export function NameField(props: TextProps) {
  return (
    <TextField
      label="Name"
      required
      data-autofocus
      maxLength={MAX_NAME_LENGTH}
      onFocus={(event) => event.currentTarget.select()}
      {...props}
    />
  );
}
