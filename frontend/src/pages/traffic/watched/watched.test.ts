import { expect, test } from "vitest";
import { watchSummary } from "./watched";

test.each([
  [true, [], "what clients use"],
  [true, ["a.>"], "what clients use, and a.>"],
  [true, ["a.>", "b"], "what clients use, and 2 patterns"],
  [false, [">", "b"], "everything"],
  [false, ["a.>"], "a.>"],
  [false, [], "only what adapters need"],
])("following %s with %j is summed up as %s", (follow_clients, subjects, summary) => {
  expect(watchSummary({ follow_clients, subjects, everything: ">" })).toBe(summary);
});
