import { expect, test } from "vitest";
import { frameEntries, MAX_ENTRIES, PAGE_ROWS, Timeline } from "./timeline";

// A log whose messages are numbered from 1. A cursor is the number of the message above what it lists.
function rows(cursor, stop, limit) {
  const length = Math.min(limit, cursor - stop);
  return Array.from({ length }, (_, step) => ({ id: String(cursor - 1 - step) }));
}

function fill(timeline, gap) {
  const stop = Number(gap.stop || 1);
  const items = rows(Number(gap.cursor), stop, PAGE_ROWS);
  const last = items.at(-1)?.id;
  timeline.fill(gap, { items, marks: [], next: Number(last) > stop ? last : null });
}

function arrive(timeline, from, matched, shown) {
  const position = from + matched;
  const items = rows(position, from, shown);
  const skipped = matched - items.length;
  const gap = skipped ? { cursor: items.at(-1).id, stop: String(from) } : null;
  timeline.prepend(frameEntries({ items, marks: [], skipped, gap }), String(position));
  return position;
}

/** Reads row by row as a person scrolling would, filling each gap on reaching it. */
function scroll(timeline, startKey, step) {
  const seen = [Number(startKey)];
  for (;;) {
    expect(timeline.length).toBeLessThanOrEqual(MAX_ENTRIES);
    let index = timeline.entries().findIndex(({ key }) => key === String(seen.at(-1))) + step;
    for (; timeline.at(index)?.kind === "message"; index += step) seen.push(Number(timeline.at(index).key));
    if (timeline.at(index)) fill(timeline, timeline.at(index));
    else if (step < 0 && timeline.hasEvicted) timeline.restoreEvicted();
    else return seen;
  }
}

function countdown(from) {
  return Array.from({ length: from }, (_, step) => from - step);
}

test.each([
  ["nothing skipped", 20, 20],
  ["most skipped", 45, 20],
  ["gaps of several pages", 450, 1],
])("scrolling down and up again meets every message once: %s", (_name, matched, shown) => {
  let position = 3001;
  const timeline = new Timeline(String(position), "");
  for (let frame = 0; frame < 120; frame++) position = arrive(timeline, position, matched, shown);

  expect(scroll(timeline, String(position - 1), 1)).toEqual(countdown(position - 1));
  expect(scroll(timeline, "1", -1)).toEqual(countdown(position - 1).reverse());
});

test("what overflows during a long pause becomes a gap with an exact count", () => {
  const waiting = new Timeline("101", "101");
  let position = 101;
  for (let frame = 0; frame < 500; frame++) position = arrive(waiting, position, 30, 20);
  const total = waiting.entries().reduce((sum, entry) => sum + (entry.kind === "gap" ? entry.count : 1), 0);
  expect(total).toBe(15_000);

  const timeline = new Timeline("101", "");
  timeline.prepend(waiting.entries(), String(position));
  expect(scroll(timeline, String(position - 1), 1)).toEqual(countdown(position - 1));
});

test("a mark that comes both live and in a page is listed once, in the page's place", () => {
  const timeline = new Timeline("3", "");
  const gap = timeline.at(0);
  timeline.prepend(frameEntries({ items: [], marks: [{ id: "outage", index: 0 }], gap: null }), "3");
  timeline.fill(gap, { items: rows(3, 1, 2), marks: [{ id: "outage", index: 1 }], next: null });
  expect(timeline.entries().map(({ key }) => key)).toEqual(["2", "mark outage", "1"]);
});
