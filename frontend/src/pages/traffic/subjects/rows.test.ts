import { expect, test } from "vitest";
import { expandedOf, inPairs } from "./rows";

test.each([
  [[], [], { "": 200 }],
  [["a.>"], ["a.>", "", "a.>"], { "": 400, "a.>": 600 }],
  [[], ["closed.>"], { "": 200 }],
])("with %j open and more of %j, the tree asks for %j", (open, more, expected) => {
  expect(expandedOf({ open, more })).toEqual(expected);
});

test.each([
  [[], []],
  [
    [1, 2, 3, 4],
    [3, 7],
  ],
  [
    [1, 2, 3, 4, 5],
    [5, 9],
  ],
])("the counts %j are paired from the newest as %j", (counts, expected) => {
  expect(inPairs(counts)).toEqual(expected);
});
