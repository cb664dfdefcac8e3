import { expect, test } from "vitest";
import { applyParams } from "../../lib/site";
import { isStored, readView, streamOf } from "./view";

const at = (query) => readView(new URLSearchParams(query));

test.each([
  ["", "", false],
  ["view=daemons", "daemons", false],
  ["view=deliveries", "deliveries", true],
  ["recording=3", "recording", true],
  ["jetstream=JOBS&view=daemons", "jetstream", true],
])("%j shows the view %j; stored: %s", (query, view, stored) => {
  expect([at(query).view, isStored(at(query))]).toEqual([view, stored]);
});

test.each([
  ["invert=true&paused=1", { invert: true, paused: true }],
  ["invert=false&paused=0", { invert: false, paused: false }],
  ["column=b&column=a&column=b", { column: ["b", "a"] }],
])("%s is read as %j", (query, expected) => expect(at(query)).toMatchObject(expected));

test("a view survives its address", () => {
  const view = {
    ...at(""),
    subject: "a/+/#",
    where: "x = '&= %'",
    invert: true,
    column: ["a,b"],
    more: ["", ""],
  };
  expect(at(String(applyParams(new URLSearchParams(), view)))).toEqual(view);
});

test("a sequence number counts only in a stream", () => {
  expect(
    ["jetstream=JOBS", "recording=3"].map((source) => streamOf(at(`${source}&sequence=5`)).sequence),
  ).toEqual(["5", ""]);
});
