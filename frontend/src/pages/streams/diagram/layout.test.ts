import { expect, test, vi } from "vitest";
import { flowOf } from "../graph";
import { layOut, NODE } from "./layout";

vi.mock("../view", () => ({ viewUrl: () => "" }));
vi.mock("../../tables/view", () => ({ tablesUrl: () => "" }));
vi.mock("../../../lib/site", () => ({ siteUrl: () => "" }));

test("sixty nodes on a bus that is both read and written flow rightwards and do not overlap", () => {
  const chains = Array.from({ length: 12 }, (_, n) => n);
  const status = { rate: 0, state: "running" };
  const { nodes, edges } = flowOf(
    {
      streams: chains.flatMap((n) => [{ name: `In${n}` }, { name: `Out${n}` }]),
      adapters: chains.flatMap((n) => [
        { name: `in${n}`, direction: "input", bus: "floor", stream: `In${n}`, status },
        { name: `out${n}`, direction: "output", bus: "floor", stream: `Out${n}`, status },
      ]),
      queries: chains.map((n) => ({
        name: `q${n}`,
        reads: [`In${n}`, `Out${n - (n % 3)}`],
        writes: [`Out${n}`],
        status,
      })),
    },
    [],
  );
  const { places } = layOut(
    nodes.map(({ id }) => id),
    edges,
  );
  const left = new Map(places.map(({ id, x }) => [id, x]));
  expect(places).toHaveLength(62);
  expect(edges.filter(([from, to]) => left.get(from) + NODE.width >= left.get(to))).toEqual([]);
  const overlap = (a, b) => a !== b && Math.abs(a.x - b.x) < NODE.width && Math.abs(a.y - b.y) < NODE.height;
  expect(places.filter((a) => places.some((b) => overlap(a, b)))).toEqual([]);
});
