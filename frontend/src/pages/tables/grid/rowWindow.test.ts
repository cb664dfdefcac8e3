import { expect, test } from "vitest";
import { withFrame, withMargins } from "./rowWindow";

test.each([
  [0, 30, { offset: 0, count: 160 }],
  [79, 30, { offset: 0, count: 160 }],
  [80, 30, { offset: 40, count: 160 }],
  [1039, 41, { offset: 960, count: 200 }],
])("from row %d, %d rows in view ask for %j", (offset, count, expected) => {
  expect(withMargins({ offset, count })).toEqual(expected);
});

const frame = (ids, matched = ids.length) => ({ rows: [...ids].map((id) => ({ id })), matched, offset: 0 });
const shown = withFrame({}, frame("ab"), "top", 3);
const interrupted = withFrame(shown, { problem: "no leader" }, "top", 3);

test.each([
  ["in the same window", shown, "top", new Set("c")],
  ["after scrolling", shown, "further", undefined],
  ["after an interruption", interrupted, "top", undefined],
])("which rows count as new %s", (_name, before, window, ids) => {
  expect(withFrame(before, frame("abc"), window, 3).arrivals?.ids).toEqual(ids);
});

test("an interruption keeps the last rows, and says why they stand still", () => {
  expect(interrupted).toMatchObject({ frame: shown.frame, trouble: "no leader" });
});

test("a frame that is short of its window, though the table is not, drops the margins", () => {
  expect([shown.cramped, withFrame(shown, frame("ab", 50), "top", 3).cramped]).toEqual([false, true]);
});
