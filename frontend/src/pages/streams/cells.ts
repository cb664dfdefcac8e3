/** Rows as a person types them. */

import type { ColumnInfo } from "../../api/types";
import { parseTime, TimeInputError, type Zone } from "../../lib/time";

/** A time is meant in the zone that the page shows. What cannot be read here is the server's to judge. */
function cellOf({ type }: ColumnInfo, text: string, zone: Zone): string | null {
  if (text === "") return null;
  try {
    return type === "timestamp" ? parseTime(text, zone, "start") : text;
  } catch (error) {
    if (error instanceof TimeInputError) return text;
    throw error;
  }
}

/** A cell that was not typed in stays as it is `stored`, and is NULL in a new row. */
export function typedCells(
  columns: readonly ColumnInfo[],
  typed: ReadonlyMap<string, string>,
  zone: Zone,
  stored?: ReadonlyMap<string, string>,
): Record<string, string | null> {
  return Object.fromEntries(
    columns.map((column) => {
      const text = typed.get(column.name);
      return [
        column.name,
        text === undefined ? stored?.get(column.name) || null : cellOf(column, text, zone),
      ];
    }),
  );
}
