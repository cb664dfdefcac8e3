import { expect, test } from "vitest";
import { additionOf, editOf } from "./rowEdit";

const table = {
  key: ["id"],
  columns: ["id", "note", "card", "desk"].map((name) => ({ name, type: "string" })),
};
const stored = new Map(Object.entries({ id: "1", note: "", card: "(masked)", desk: null }));
const changed = new Map([["desk", ""]]);

test("an edit sends the key and the changed cells, with what those held", () => {
  expect(editOf(table, stored, changed, "utc")).toEqual({
    cells: { id: "1", desk: "" },
    expected: { desk: null },
  });
});

test("a deleted row comes back without what was masked", () => {
  expect(additionOf(table, changed, "utc", stored).cells).toEqual({ id: "1", note: "", desk: "" });
});
