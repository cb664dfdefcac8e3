/** Queries to begin with, written for one of the user's own streams. */

import type { StreamInfo } from "../../../api/types";
import { isNumeric, quoteIfNeeded } from "../ccl";

export interface Example {
  title: string;
  ccl: string;
  show?: "latest" | "chart";
}

// There is nothing to learn from grouping by an id, or from averaging one.
const IDENTIFIER = /(^|_)(id|ID|Id|seq|key)$|[a-z]I[dD]$/;

export function everyRow({ name }: StreamInfo): string {
  return `SELECT *\nFROM ${quoteIfNeeded(name)}`;
}

export function examplesFor(stream: StreamInfo): Example[] {
  const columns = stream.columns.filter(({ name }) => !IDENTIFIER.test(name));
  const [key] = columns.filter(({ type }) => type === "string").map(({ name }) => quoteIfNeeded(name));
  const measured = columns.find(({ type }) => type === "float") ?? columns.find(isNumeric);
  const value = measured && quoteIfNeeded(measured.name);
  const forEach = key ? ` for each ${key}` : "";
  // A named window has its KEEP clause already.
  const summary = (items: string, keep: string) =>
    [
      `SELECT ${key ? `${key}, ` : ""}${items}`,
      `FROM ${quoteIfNeeded(stream.name)}${stream.keep ? "" : ` KEEP ${keep}`}`,
      ...(key ? [`GROUP BY ${key}`] : []),
      "OUTPUT EVERY 1 SECOND",
    ].join("\n");

  const examples: Example[] = [
    { title: "Every row", ccl: everyRow(stream) },
    { title: `A running count${forEach}`, ccl: summary("COUNT(*) AS n", "1 MINUTE"), show: "latest" },
  ];
  if (value) {
    examples.push(
      { title: `Rows with ${value} above 100`, ccl: `${everyRow(stream)}\nWHERE ${value} > 100` },
      {
        title: `A chart of the average ${value}${forEach}`,
        ccl: summary(`AVG(${value}) AS mean`, "10 SECONDS"),
        show: "chart",
      },
    );
  }
  return examples;
}
