import { expect, test, vi } from "vitest";
import { childrenOf, findNext } from "./drafts";

test.each([
  ["further on", 3, 7, 1],
  ["in a later request", 3, 1100, 3],
  ["past the list's end", 1190, 2, 1],
  ["earlier in the same message", 3, 3, 3],
  ["nowhere", 3, undefined, 3],
])("a search finds a match that is %s", async (_name, start, match, requests) => {
  const fetch = vi.fn(async (_url, { body }) => {
    const { messages, after } = JSON.parse(body);
    const index = messages.findIndex(({ payload }, at) => payload === "x" && !(after && at === 0));
    return Response.json({ index: index < 0 ? null : index, path: [0] });
  });
  vi.stubGlobal("fetch", fetch);
  const messages = Array.from({ length: 1200 }, (_, at) => ({ payload: at === match ? "x" : "" }));
  expect((await findNext(messages, start, [5], { text: "x" }))?.index).toBe(match);
  expect(fetch).toHaveBeenCalledTimes(requests);
});

test.each([
  [[], ["0", "1"]],
  [[0], ["0.0", "0.1"]],
  [[0, 1], []],
])("the children of %j are %j", (parent, expected) => {
  const fields = [[0], [0, 0], [0, 0, 0], [0, 1], [1], [1, 0]].map((path) => ({ path }));
  expect(childrenOf(fields, parent).map(({ path }) => path.join("."))).toEqual(expected);
});
