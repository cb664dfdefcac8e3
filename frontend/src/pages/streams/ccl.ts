/** The little that the page must know of the query language to colour it and to write names in it. */

import type { ColumnInfo } from "../../api/types";
import { EXPRESSION_KEYWORDS } from "../../components/expressions/keywords";

const STATEMENT_WORDS =
  `create input output stream window schema insert into select from where group by having
  keep every rows row last per matching once on all offset first within interval escape regexp_like
  boolean integer long float string blob xml`.split(/\s+/);
const UNITS = ["microsecond", "millisecond", "second", "minute", "hour", "day"];

export const KEYWORDS = [
  ...EXPRESSION_KEYWORDS,
  ...STATEMENT_WORDS,
  ...UNITS.flatMap((unit) => [unit, `${unit}s`]),
];

export function quoteName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

/** As a person would write it: in backticks only where it needs them. */
export function quoteIfNeeded(name: string): string {
  return /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) && !KEYWORDS.includes(name.toLowerCase())
    ? name
    : quoteName(name);
}

export function isNumeric({ type }: ColumnInfo): boolean {
  return type === "integer" || type === "long" || type === "float";
}
