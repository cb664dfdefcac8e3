import { expect, test } from "vitest";
import { nameAndUnit, propose } from "./proposal";

test.each([
  ["System.AVG", "duration_us", "long", "AvgDuration", "µs"],
  ["System.TP95", "bodyBytes", "long", "TP95Body", "B"],
  ["System.SUM", "bytes", "long", "SumBytes", "B"],
  ["System.MAX", "wait", "interval", "MaxWait", "µs"],
  ["System.HISTOGRAM", "wait_ms", "long", "HistogramWait", ""],
  ["Site.RATIO", "größe_ms", "float", "RatioGröße", ""],
])("%s of %s (%s) is named %s, in %j", (fn, column, type, name, unit) => {
  expect(nameAndUnit(fn, { name: column, type })).toEqual({ name, unit });
});

test("a proposal skips identifiers, prefers columns with units, and takes a free name", () => {
  const types = {
    traceId: "string",
    service: "string",
    seq: "long",
    price: "float",
    size: "long",
    took_ms: "long",
  };
  const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
  const { name, dimensions, measurements } = propose({ name: "Calls", columns }, [
    "CallsMetrics",
    "CallsMetrics2",
  ]);
  expect([name, dimensions]).toEqual(["CallsMetrics3", ["service"]]);
  expect(measurements.map((each) => each.name)).toEqual([
    "Count",
    "AvgTook",
    "TP95Took",
    "AvgPrice",
    "MaxPrice",
  ]);
});

test("a column that only rises, but for a restart, gets its increase and its rate", () => {
  const types = { site: "string", sensor: "string", total: "long", volts: "float" };
  const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
  const rows = [100, 104, 2, 5].flatMap((total, at) => [
    { site: "north", sensor: "a", total, volts: 230 + (at % 2) },
    { site: "north", sensor: "b", total: 150 + at, volts: 229 },
  ]);
  const { measurements } = propose({ name: "Readings", columns }, [], rows);
  expect(measurements.map(({ name, parameters }) => [name, parameters.METER])).toEqual([
    ["Count", undefined],
    ["IncreaseTotal", "sensor"],
    ["RateTotal", "sensor"],
    ["AvgVolts", undefined],
    ["MaxVolts", undefined],
  ]);
});
