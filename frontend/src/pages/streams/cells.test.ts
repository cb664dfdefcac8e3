import { afterEach, expect, test, vi } from "vitest";
import { typedCells } from "./cells";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["string", undefined, null],
  ["string", "", null],
  ["string", "2026-03-08 09:00", "2026-03-08 09:00"],
  ["timestamp", "2026-03-08 09:00", "2026-03-08T00:00:00.000000Z"],
  ["timestamp", "1772928000", "1772928000"],
])("in Tokyo, a %s typed as %j is sent as %j", (type, typed, expected) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(typedCells([{ name: "x", type }], new Map([["x", typed]]), "local")).toEqual({ x: expected });
});
