/** What the row dialog reads and sends. Cells are text, and null is NULL. */

import { request } from "../../api/http";
import type { TableInfo } from "../../api/types";
import { parseExactly } from "../../lib/json";
import type { Zone } from "../../lib/time";
import { cellOf } from "../streams/cells";
import { tablePath } from "./view";

export type Cells = ReadonlyMap<string, string | null>;

export const MASK = "(masked)";

function textOf(value: unknown): string | null {
  if (Object.is(value, -0)) return "-0.0";
  return value === null ? null : String(value);
}

/** The grid's cells may be cut, so the row is read whole. */
export async function readRow(table: string, key: string): Promise<Cells> {
  const response = await request(tablePath(table, "/rows"), { key });
  const [row] = parseExactly<{ items: object[] }>(await response.text()).items;
  if (!row) throw new Error("This row has been deleted.");
  return new Map(Object.entries(row).map(([name, value]) => [name, textOf(value)]));
}

function sent({ columns }: Pick<TableInfo, "columns">, changed: Cells, zone: Zone) {
  return columns
    .filter(({ name }) => changed.has(name))
    .map((column) => [column.name, cellOf(column, changed.get(column.name) ?? null, zone)] as const);
}

/** Only the changed cells are written, and only they must still be as they were read. */
export function editOf(table: Pick<TableInfo, "columns" | "key">, stored: Cells, changed: Cells, zone: Zone) {
  const asStored = (names: Iterable<string>) => [...names].map((name) => [name, stored.get(name) ?? null]);
  return {
    cells: Object.fromEntries([...asStored(table.key), ...sent(table, changed, zone)]),
    expected: Object.fromEntries(asStored(changed.keys())),
  };
}

/** With `stored`, it is a deleted row that comes back. What masks hid of it is gone. */
export function additionOf(table: Pick<TableInfo, "columns">, changed: Cells, zone: Zone, stored?: Cells) {
  const kept = [...(stored ?? [])].filter(([, text]) => text !== MASK);
  return { cells: Object.fromEntries([...kept, ...sent(table, changed, zone)]), is_new: true };
}
