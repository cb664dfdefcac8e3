import type uPlot from "uplot";
import { byKey, keyOf, type ResultRow } from "./rows";

interface Line {
  name: string;
  rows: ResultRow[];
}

export function linesOf(newestFirst: readonly ResultRow[], keyIndexes: readonly number[]): Line[] {
  const lines = new Map<string, Line>();
  for (const row of newestFirst.toReversed()) {
    const key = keyOf(row, keyIndexes);
    const line = lines.get(key) ?? {
      name: keyIndexes.map((index) => row.cells[index] ?? "NULL").join(", "),
      rows: [],
    };
    line.rows.push(row);
    lines.set(key, line);
  }
  return byKey(lines).map(([, line]) => line);
}

/** Of several values in one millisecond, the last is drawn. A NULL leaves a gap. */
export function pointsOf({ rows }: Line, valueIndex: number): uPlot.AlignedData {
  const values = new Map<number, number | null>();
  for (const { time, cells } of rows) {
    const value = Number(cells[valueIndex] ?? Number.NaN);
    values.set(Date.parse(time) / 1000, Number.isFinite(value) ? value : null);
  }
  const points = [...values].sort(([a], [b]) => a - b);
  return [points.map(([seconds]) => seconds), points.map(([, value]) => value)];
}
