import { expect, test } from "vitest";
import { linesOf, pointsOf } from "./series";

const row = (seconds, ...cells) => ({ time: new Date(seconds * 1000).toISOString(), cells });

test("each key has a line, oldest row first, and numbers in keys sort as numbers", () => {
  const lines = linesOf([row(4, "n10"), row(3, "n2"), row(2, null), row(1, "n10")], [0]);
  const sketch = lines.map(({ name, rows }) => [name, ...rows.map(({ time }) => Date.parse(time) / 1000)]);
  expect(sketch).toEqual([
    ["n2", 3],
    ["n10", 1, 4],
    ["NULL", 2],
  ]);
});

test.each([
  [
    "out of order",
    [row(2, "5"), row(1, "0")],
    [
      [1, 2],
      [0, 5],
    ],
  ],
  ["of one instant", [row(1, "5"), row(1, "6")], [[1], [6]]],
  [
    "without a number",
    [row(1, null), row(2, "Infinity")],
    [
      [1, 2],
      [null, null],
    ],
  ],
])("rows %s can be drawn", (_name, rows, points) => expect(pointsOf({ rows }, 0)).toEqual(points));
