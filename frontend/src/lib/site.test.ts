import { expect, test } from "vitest";
import { applyParams, siteUrl } from "./site";

test.each([
  [{ a: "" }, "keep=1"],
  [{ a: false }, "keep=1"],
  [{ a: undefined }, "keep=1"],
  [{ a: [] }, "keep=1"],
  [{ a: 0 }, "keep=1&a=0"],
  [{ a: ["", "x"] }, "keep=1&a=&a=x"],
  [{ a: "b/+/# &" }, "keep=1&a=b%2F%2B%2F%23+%26"],
])("%j changes a query to %s", (params, expected) => {
  expect(String(applyParams(new URLSearchParams("a=1&keep=1&a=2"), params))).toBe(expected);
});

test("an address begins with the site's prefix, and has no empty query", () => {
  expect(siteUrl("traffic", { bus: "" })).toBe("/board/traffic");
});
