/** Rows as a person types them. */

import type { ColumnInfo } from "../../api/types";
import { parseTime, TimeInputError, type Zone } from "../../lib/time";

/** A time is meant in the zone that the page shows. What cannot be read here is the server's to judge. */
export function cellOf({ type }: ColumnInfo, text: string | null, zone: Zone): string | null {
  if (!text) return text;
  try {
    return type === "timestamp" ? parseTime(text, zone, "start") : text;
  } catch (error) {
    if (error instanceof TimeInputError) return text;
    throw error;
  }
}

/** An empty box is NULL. */
export function typedCells(
  columns: readonly ColumnInfo[],
  typed: ReadonlyMap<string, string>,
  zone: Zone,
): Record<string, string | null> {
  return Object.fromEntries(
    columns.map((column) => [column.name, cellOf(column, typed.get(column.name) || null, zone)]),
  );
}
