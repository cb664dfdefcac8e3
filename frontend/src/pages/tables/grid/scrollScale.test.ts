import { expect, test } from "vitest";
import { scale } from "./scrollScale";

test.each([0, 5, 1000, 1_000_000, 50_000_000])("both ends of %i rows can be reached", (rows) => {
  const { length, placeAt, scrollTopOf } = scale(rows, 480);
  const last = Math.max(0, rows - 20);
  expect(length).toBeLessThanOrEqual(8_000_000);
  expect([placeAt(0), placeAt(Math.max(0, length - 480.5))]).toEqual([0, last]);
  expect(placeAt(scrollTopOf(last / 2))).toBeCloseTo(last / 2);
});
