import { afterEach, expect, test, vi } from "vitest";
import { Series } from "./series";

afterEach(() => vi.useRealTimers());

const row = (seconds, cell) => ({ time: new Date(seconds * 1000).toISOString(), cells: [cell] });

function follow(list) {
  vi.useFakeTimers();
  const subscribe = vi.fn();
  const series = new Series({ bus: "b", subject: "s", columns: ["n"] }, { socket: { subscribe }, list });
  series.start();
  async function arrive(items, skipped = 0) {
    subscribe.mock.lastCall[0].onFrame({ position: "here", items, skipped });
    await vi.runAllTimersAsync();
    return series.state.get();
  }
  return arrive;
}

test("history and live values join in the order of time, without what is no number", async () => {
  const list = vi
    .fn()
    .mockResolvedValueOnce({ items: [row(5, "NaN"), row(4, ""), row(3, null), row(2, " 2 ")], next: "older" })
    .mockResolvedValueOnce({ items: [row(1, "-1e3")], next: null });
  const arrive = follow(list);
  await arrive([row(6, "0")], 2);
  expect(await arrive([row(7, "7.50")], 3)).toEqual({
    points: [
      [1, 2, 6, 7],
      [-1000, 2, 0, 7.5],
    ],
    latest: "7.50",
    skipped: 5,
    loading: false,
    problem: null,
  });
  expect(list.mock.calls.map(([, { cursor }]) => cursor)).toEqual(["here", "older"]);
});

test("only the newest 5,000 values are kept", async () => {
  const arrive = follow(async () => ({ items: [], next: null }));
  const { points } = await arrive(Array.from({ length: 5001 }, (_, n) => row(5000 - n, "1")));
  expect([points[0].length, points[0][0]]).toEqual([5000, 1]);
});

test("a history that fails is reported, and live values still come", async () => {
  const arrive = follow(() => Promise.reject(new Error("away")));
  expect(await arrive([row(1, "1")])).toMatchObject({ problem: "away", loading: false, latest: "1" });
});
