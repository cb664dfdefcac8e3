import { expect, test } from "vitest";
import { RingBuffer } from "./ringBuffer";

test("a full buffer lets its last item go, however often it has wrapped round", () => {
  const ring = new RingBuffer(3);
  for (let item = 0; item < 8; item++) ring.unshift(item);
  expect([-1, 0, 2, 3].map((index) => ring.at(index))).toEqual([undefined, 7, 5, undefined]);
  expect([ring.pop(), ring.toArray()]).toEqual([5, [7, 6]]);
  ring.reset([1, 2, 3, 4]);
  expect(ring.toArray()).toEqual([1, 2, 3]);
});
