import { expect, test, vi } from "vitest";
import { readView } from "../view";
import { initialDraft } from "./initialDraft";

const level = (name, slot = null) => ({ name, slot, computed: true, measurements: ["Avg"] });
const schemas = [
  {
    name: "S",
    measurements: [{ name: "Avg", numeric: true }],
    hierarchies: [{ path: "S/C/H", levels: [level("service"), level("minutes", "minute")] }],
  },
];
const draftAt = (query) => initialDraft(readView(new URLSearchParams(query)), { schemas });

test.each([
  ["", [100, null, 100, 90], "Avg > 120"],
  ["", [...Array(99).fill(10), 5000], "Avg > 12"],
  ["", [-100], "Avg > -80"],
  ["", [], "Avg > 0"],
  [`path="it's"`, [10], "service = 'it''s' AND Avg > 12"],
  ["path=9007199254740993", [10], "service = 9007199254740993 AND Avg > 12"],
  ["path=null", [10], "service IS NULL AND Avg > 12"],
])("a rule on chart %# (%s) starts a little above the usual", async (query, values, set) => {
  vi.stubGlobal("fetch", async () => Response.json({ last_data: null, chart: { lines: [{ values }] } }));
  expect(await draftAt(`hierarchy=S/C/H&${query}`)).toEqual({
    name: "",
    hierarchy: "S/C/H",
    level: "minutes",
    set,
  });
});

test("a chart that cannot be read still gives a rule", async () => {
  vi.stubGlobal("fetch", async () => new Response("", { status: 400 }));
  expect((await draftAt("hierarchy=S/C/H")).set).toBe("Avg > 0");
});

test.each([
  ["price", "price > 0"],
  ["last", "`last` > 0"],
  ["a`b c", "`a``b c` > 0"],
])("a rule on the column %s starts as %s", async (measurement, set) => {
  expect((await draftAt({ stream: "Quotes", measurement })).set).toBe(set);
});
