import { expect, test } from "vitest";
import { flowOf, lineage } from "./graph";

const flow = flowOf(
  {
    streams: ["Raw", "Clean", "Audit"].map((name) => ({ name })),
    adapters: [
      { name: "in", direction: "input", bus: "b", stream: "Raw", status: {} },
      { name: "out", direction: "output", bus: "b", stream: "Clean", status: {} },
    ],
    queries: [
      { name: "tidy", reads: ["Raw", "Clean"], writes: ["Clean"], status: {} },
      { name: "audit", reads: ["Raw", "Hidden"], writes: ["Audit"], status: {} },
    ],
  },
  [],
);

test("everything flows one way, and only between nodes that are listed", () => {
  expect(flow.edges.map((edge) => edge.join(" > "))).toEqual([
    "bus b > adapter in",
    "adapter in > stream Raw",
    "stream Clean > adapter out",
    "adapter out > output-bus b",
    "stream Raw > query tidy",
    "query tidy > stream Clean",
    "stream Raw > query audit",
    "query audit > stream Audit",
  ]);
});

test("a node's lineage leaves out the branches beside it", () => {
  expect(lineage(flow, ["query audit"])).toEqual(
    new Set(["bus b", "adapter in", "stream Raw", "query audit", "stream Audit"]),
  );
});
