import type { TreeFrame, TreeMore, TreeRow } from "../../../api/types";
import type { TrafficView } from "../view";

const CHILDREN_A_PAGE = 200;
export const ROOT = "";

export type Row = TreeRow | TreeMore;

export function keyOf(row: Row): string {
  return "more" in row ? `more of ${row.parent}` : row.pattern;
}

export function expandedOf({ open, more }: TrafficView): Record<string, number> {
  const pages = (pattern: string) => 1 + more.filter((each) => each === pattern).length;
  return Object.fromEntries([ROOT, ...open].map((pattern) => [pattern, pages(pattern) * CHILDREN_A_PAGE]));
}

/** One point for two seconds, since the sparkline is too narrow for more. */
export function inPairs(counts: readonly number[]): number[] {
  return counts.flatMap((count, index) =>
    (counts.length - index) % 2 && index ? count + (counts[index - 1] ?? 0) : [],
  );
}

export function rowsOf(frame: TreeFrame | undefined, subjects = "subjects"): Row[] {
  if (!frame?.total) return [];
  return [
    { ...frame.total, pattern: ROOT, label: `All ${subjects}`, depth: 0, branch: false },
    ...frame.rows,
  ];
}
