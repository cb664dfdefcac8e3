import { expect, test } from "vitest";
import { watchSummary, whyUnwatched } from "./watched";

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

test.each([
  ["all", [], true, /^$/],
  ["part", ["a.b"], true, /^$/],
  ["excluded", [], true, /settings exclude it/],
  ["none", ["a.>"], true, /broker does not let/],
  ["none", [], true, /no client/],
  ["none", [], false, /none of the bus's patterns/],
])(
  "coverage %s, with %j withheld and following %s, is explained by %s",
  (coverage, withheld, follow_clients, reason) => {
    expect(whyUnwatched({ follow_clients, state: "connected" }, { coverage, withheld })).toMatch(reason);
  },
);

test("a bus that cannot ask its server does not claim that nobody subscribes", () => {
  const reason = whyUnwatched(
    { follow_clients: true, state: "degraded" },
    { coverage: "none", withheld: [] },
  );
  expect(reason).toMatch(/cannot follow/);
});
