import { expect, test } from "vitest";
import { formatMeasure, formatTicks, tickStep } from "./units";

test.each([
  [250_000, "µs", "250 ms"],
  [999.4, "us", "999 µs"],
  [-1500, "ms", "-1.5 s"],
  [0.25, "s", "250 ms"],
  [0, "µs", "0 µs"],
  [1536, "B", "1.5 KiB"],
  [1_234_567, "", "1,234,567"],
  [101.256, "USD", "101.26 USD"],
  [0.001234, "%", "0.00123%"],
  [9007199254740993n, "", "9,007,199,254,740,993"],
])("%s %s reads as %s", (value, unit, expected) => {
  expect(formatMeasure(value, unit)).toBe(expected);
});

test("an axis of bytes has round ticks in one unit", () => {
  const step = tickStep(0, 1_900_000, 4, "B");
  expect(formatTicks([0, step, 3 * step], "B")).toEqual(["0", "0.5 MiB", "1.5 MiB"]);
});
