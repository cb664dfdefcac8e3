import { expect, test } from "vitest";
import { gapToFill } from "./gaps";

test.each([
  ["in view", 55, 5000, 50, true],
  ["just below the view", 80, 5000, 50, true],
  ["far below the view", 81, 5000, 50, false],
  ["just above the view, and a page closes it", 30, 200, 50, true],
  ["just above the view, and longer than a page", 30, 201, 50, false],
  ["far above the view", 29, 1, 50, false],
  ["long, but the only way up", 0, 5000, 0, true],
])("whether to load a gap that is %s", (_name, place, count, first, loads) => {
  const gap = { kind: "gap", count };
  const timeline = { hasEvicted: false, at: (index) => (index === place ? gap : { kind: "message" }) };
  expect(gapToFill(timeline, { first, last: first + 10, anchor: first + 1 })).toBe(loads ? gap : null);
});
