import { expect, test } from "vitest";
import { MAX_ROWS, ResultRows } from "./rows";

function add(results: ResultRows, ...cells: (string | null)[][]): void {
  const rows = cells.map((each) => ({ time: "", cells: each }));
  results.add({ rows, results: rows.length, skipped: 0, missed: 0 });
}

function latest(results: ResultRows, ...keyIndexes: number[]) {
  return results.latestBy(keyIndexes).map(({ cells }) => cells);
}

test("a quiet key outlives the recent rows", () => {
  const results = new ResultRows();
  latest(results, 0);
  add(results, ["quiet", "1"], ...Array.from({ length: 2 * MAX_ROWS }, (_, n) => ["busy", `${n}`]));
  expect(results.recent.length).toBe(MAX_ROWS);
  expect(latest(results, 0)).toEqual([
    ["busy", `${2 * MAX_ROWS - 1}`],
    ["quiet", "1"],
  ]);
});

test("past the limit, the key that has been silent longest gives way", () => {
  const results = new ResultRows();
  latest(results, 0);
  add(results, ...Array.from({ length: MAX_ROWS }, (_, n) => [`${n}`]), ["0"], ["new"]);
  expect(latest(results, 0)).toHaveLength(MAX_ROWS);
  expect(latest(results, 0).slice(0, 2)).toEqual([["0"], ["2"]]);
});

test("NULL is a key of its own, and another key column regroups what is there", () => {
  const results = new ResultRows();
  add(results, [null, "a"], ["null", "a"]);
  expect(latest(results, 0)).toHaveLength(2);
  expect(latest(results, 1)).toEqual([["null", "a"]]);
});
