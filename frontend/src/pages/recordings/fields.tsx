import { NativeSelect, TextInput, type TextInputProps } from "@mantine/core";
import { ApiError } from "../../api/http";
import type { BusStatus } from "../../api/types";
import { type Edge, parseTime, TimeInputError, type Zone } from "../../lib/time";
import { MAX_NAME_LENGTH } from "./names";

interface TextProps extends Omit<TextInputProps, "onChange"> {
  onChange(text: string): void;
}

export function TextField({ onChange, ...props }: TextProps) {
  return (
    <TextInput
      size="xs"
      autoComplete="off"
      spellCheck={false}
      withAsterisk={false}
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

interface BusProps {
  label?: string;
  description?: string;
  buses: readonly BusStatus[];
  value: string;
  error?: string;
  onChange(bus: string): void;
}

export function BusField({ label = "Bus", buses, onChange, ...props }: BusProps) {
  const names = buses.map(({ name }) => name);
  return (
    <NativeSelect
      size="xs"
      label={label}
      data={props.value ? names : [{ value: "", label: "Choose a bus", disabled: true }, ...names]}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...props}
    />
  );
}

/** A typed time as the API takes it. A mistake is thrown as the server would refuse it, under its `part`. */
export function typedTime(part: string, text: string, zone: Zone, edge: Edge): string {
  try {
    return text.trim() && parseTime(text, zone, edge);
  } catch (error) {
    throw error instanceof TimeInputError ? new ApiError(400, { detail: error.message, part }) : error;
  }
}
