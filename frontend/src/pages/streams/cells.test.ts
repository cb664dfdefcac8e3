import { afterEach, expect, test, vi } from "vitest";
import { typedCells } from "./cells";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["string", undefined, undefined, null],
  ["long", undefined, "9007199254740993", "9007199254740993"],
  ["string", "", "before", null],
  ["string", "2026-03-08 09:00", undefined, "2026-03-08 09:00"],
  ["timestamp", "2026-03-08 09:00", undefined, "2026-03-08T00:00:00.000000Z"],
  ["timestamp", "1772928000", undefined, "1772928000"],
])("in Tokyo, a %s typed as %j over %j is sent as %j", (type, typed, stored, expected) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  const cells = typedCells([{ name: "x", type }], new Map([["x", typed]]), "local", new Map([["x", stored]]));
  expect(cells).toEqual({ x: expected });
});
