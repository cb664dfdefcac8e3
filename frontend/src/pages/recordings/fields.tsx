import { NativeSelect } from "@mantine/core";
import { ApiError } from "../../api/http";
import type { BusStatus } from "../../api/types";
import { type Edge, parseTime, TimeInputError, type Zone } from "../../lib/time";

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
