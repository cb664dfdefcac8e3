import { expect, test } from "vitest";
import { equalityOf, narrowed, unfolded } from "./fields";

test.each([
  [{ type: "I64", value: "9007199254740993", numeric: true }, "x = 9007199254740993"],
  [{ type: "STRING", value: "it's" }, "x = 'it''s'"],
  [{ type: "BOOL", value: "false" }, "x = false"],
  [{ type: "NULL", value: "null" }, "x IS NULL"],
  [{ type: "STRING", value: "the start of", cut: true }, null],
  [{ type: "F64", value: "NaN", numeric: true }, null],
  [{ type: "MSG", value: "2 fields" }, null],
])("the filter for %j is %j", (field, expected) => {
  expect(equalityOf({ path: "x", ...field })).toBe(expected);
});

test("a further condition applies to both sides of an OR", () => {
  expect(narrowed("a = 1 or b = 2", "c = 3")).toBe("(a = 1 or b = 2) AND c = 3");
});

test("folding hides a field's descendants and nothing else", () => {
  const fields = ["a", "a.b", "a.b.c", "a.d", "e"].map((path) => ({
    path,
    depth: path.split(".").length - 1,
  }));
  expect(unfolded(fields, ["a.b"]).map(({ path }) => path)).toEqual(["a", "a.b", "a.d", "e"]);
  expect(unfolded(fields, ["a", "a.b"]).map(({ path }) => path)).toEqual(["a", "e"]);
});

test.each([
  [" ", "c = 3"],
  ["color = 1", "color = 1 AND c = 3"],
  ["a = 1 -- or so", "a = 1 AND c = 3 -- or so"],
  ["a = 1 OR b = 2 // why", "(a = 1 OR b = 2) AND c = 3 // why"],
  ["-- nothing yet", "c = 3 -- nothing yet"],
  ["url = 'http://x' /* -- */", "url = 'http://x' /* -- */ AND c = 3"],
  ['`a--b` = "it\'s --"', '`a--b` = "it\'s --" AND c = 3'],
])("%j narrowed is %j", (where, expected) => {
  expect(narrowed(where, "c = 3")).toBe(expected);
});
