import { expect, test } from "vitest";
import { between, lastSeconds } from "../../metrics/range";
import { rangeOf, rangeParams, readView } from "./view";

const rangeAt = (query) => rangeOf(readView(new URLSearchParams(query)), 600);

test.each(["", "last=soon", "last=-5", "until=2026-03-08"])(
  "%j shows the dashboard's saved range",
  (query) => {
    expect(rangeAt(query)).toEqual(lastSeconds(600));
  },
);

test.each([
  [lastSeconds(90), { last: 90, since: "" }],
  [between("a", "b"), { since: "a", until: "b" }],
])("%j survives its address", (range, expected) =>
  expect(rangeAt(rangeParams(range))).toMatchObject(expected),
);
