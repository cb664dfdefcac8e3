import { expect, test } from "vitest";
import { between, DAY, HOUR, lastSeconds } from "../../metrics/range";
import { rangeOf, readView, zoomedInto } from "./view";

const at = (query) => readView(new URLSearchParams(query));

test.each([
  ["", [null, "day", "minute"], lastSeconds(HOUR)],
  ["", ["day"], lastSeconds(30 * DAY)],
  ["", [null], lastSeconds(365 * DAY)],
  ["last=90", ["minute"], lastSeconds(90)],
  ["last=0", ["minute"], lastSeconds(HOUR)],
  ["last=1e3", ["minute"], lastSeconds(HOUR)],
  ["last=90&zoom=a/b&zoom=c/d", ["minute"], between("c", "d")],
])("%j, with slots of %j, shows %j", (query, slots, range) => {
  expect(rangeOf(at(query), { levels: slots.map((slot) => ({ slot })) })).toEqual(range);
});

test("zooming twice into one range is one step back", () => {
  const range = between("2026-03-08T10:00:00.000000+00:00", "2026-03-08T11:00:00.000000+00:00");
  const once = zoomedInto(at("zoom=a/b"), range);
  expect(once.zoom).toEqual(["a/b", "2026-03-08T10:00:00Z/2026-03-08T11:00:00Z"]);
  expect(zoomedInto(once, range)).toEqual(once);
});
