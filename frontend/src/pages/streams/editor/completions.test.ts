import { expect, test, vi } from "vitest";
import { completionsFor } from "./completions";

const streams = [
  { name: "Quotes", columns: [{ name: "last" }] },
  { name: "My trades", columns: [{ name: "size" }] },
];

test.each([
  ["SELECT * FROM Q|", ["Quotes", "`My trades`"]],
  ["SELECT | FROM Quotes", ["`last`", "Quotes", "`My trades`", "AVG"]],
  ["SELECT q.| FROM Quotes q, `My trades` AS t", ["q.`last`", "t.size"]],
  ["SELECT 1 FROM Quotes WHERE x.|", ["Quotes.`last`"]],
])("%s offers %j", async (marked, labels) => {
  vi.stubGlobal("fetch", async () => Response.json({ items: [{ label: "AVG" }] }));
  const offered = await completionsFor(streams, marked.replace("|", ""), marked.split("|")[0]);
  expect(offered.map(({ label }) => label)).toEqual(labels);
});
