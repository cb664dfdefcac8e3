import { expect, test } from "vitest";
import {
  counted,
  formatAge,
  formatBytes,
  formatElapsed,
  formatLag,
  formatRate,
  formatShortCount,
  truncate,
} from "./format";

test.each([
  [1023, "1023 B"],
  [1024, "1.0 KiB"],
  [102_399, "100 KiB"],
  [1_048_575, "1.0 MiB"],
  [5 * 1024 ** 3, "5.0 GiB"],
  [3 * 1024 ** 4, "3.0 TiB"],
])("%d bytes are %s", (bytes, expected) => expect(formatBytes(bytes)).toBe(expected));

test.each([
  [0, "0"],
  [0.02, "<0.1"],
  [0.05, "0.1"],
  [9.94, "9.9"],
  [9.96, "10"],
  [1_250_000, "1.25M"],
])("a rate of %d is %s", (rate, expected) => expect(formatRate(rate)).toBe(expected));

test.each([
  [999, "999 µs"],
  [1000, "1.0 ms"],
  [-2500, "-2.5 ms"],
  [999_949, "999.9 ms"],
  [999_999, "1.00 s"],
])("%d microseconds are %s", (elapsed, expected) => expect(formatElapsed(elapsed)).toBe(expected));

test.each([
  [0.4, "0 ms"],
  [999.4, "999 ms"],
  [999.6, "1.00 s"],
  [61_500, "61.50 s"],
])("a lag of %d ms is %s", (lag, expected) => expect(formatLag(lag)).toBe(expected));

test.each([
  [-5000, "0 s"],
  [59_999, "59 s"],
  [60_000, "1 min"],
  [3_600_000, "1 h"],
  [86_400_000, "1 d"],
])("an age of %d ms is %s", (age, expected) => expect(formatAge(age)).toBe(expected));

test.each([
  [99_999, "99,999"],
  [100_000, "100K"],
  [999_999, "1M"],
])("in a narrow column %d is %s", (count, expected) => expect(formatShortCount(count)).toBe(expected));

test.each([
  [0, "0 queries"],
  [1, "1 query"],
  [1200, "1,200 queries"],
])("%d is counted as %s", (count, expected) => expect(counted(count, "query", "queries")).toBe(expected));

test.each([
  ["abcd", "abc"],
  ["a🙂b", "a🙂"],
  ["ab🙂", "ab"],
])("%s is cut to %s, never inside a character", (text, expected) => expect(truncate(text, 3)).toBe(expected));
