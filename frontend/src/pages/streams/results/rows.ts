/** The newest results of a live query. They stay outside React, and their number is bounded. */

import type { LiveFrame, LiveRow } from "../../../api/types";
import { RingBuffer } from "../../../lib/ringBuffer";

export const MAX_ROWS = 5000;

export interface ResultRow extends LiveRow {
  id: string;
}

export interface RowSource {
  length: number;
  at(index: number): ResultRow | undefined;
}

const alphabet = new Intl.Collator("en", { numeric: true });

export function keyOf({ cells }: LiveRow, keyIndexes: readonly number[]): string {
  return JSON.stringify(keyIndexes.map((index) => cells[index]));
}

export function byKey<T>(entries: Iterable<[string, T]>): [string, T][] {
  return [...entries].sort(([a], [b]) => alphabet.compare(a, b));
}

export class ResultRows {
  /** Newest first. */
  readonly recent = new RingBuffer<ResultRow>(MAX_ROWS);
  readonly counts = { results: 0, skipped: 0, missed: 0 };
  private keyIndexes: readonly number[] = [];
  /** The key that has been silent longest comes first, and is the one to give way. */
  private readonly latest = new Map<string, ResultRow>();
  private lastId = 0;

  add({ rows, results, skipped, missed }: LiveFrame): void {
    this.counts.results += results;
    this.counts.skipped += skipped;
    this.counts.missed += missed;
    for (const row of rows) {
      const numbered = { ...row, id: String(++this.lastId) };
      this.recent.unshift(numbered);
      this.remember(numbered);
    }
  }

  /** Other columns than the last time's start again from the recent rows. */
  latestBy(keyIndexes: readonly number[]): ResultRow[] {
    if (keyIndexes.join() !== this.keyIndexes.join()) {
      this.keyIndexes = keyIndexes;
      this.latest.clear();
      for (const row of this.recent.toArray().reverse()) this.remember(row);
    }
    return byKey(this.latest).map(([id, row]) => ({ ...row, id }));
  }

  /** What a paused view goes on showing. */
  copy(): ResultRows {
    const copy = new ResultRows();
    copy.recent.reset(this.recent.toArray());
    Object.assign(copy.counts, this.counts);
    copy.keyIndexes = this.keyIndexes;
    for (const [key, row] of this.latest) copy.latest.set(key, row);
    return copy;
  }

  private remember(row: ResultRow): void {
    const key = keyOf(row, this.keyIndexes);
    this.latest.delete(key);
    this.latest.set(key, row);
    if (this.latest.size > MAX_ROWS) this.latest.delete(this.latest.keys().next().value as string);
  }
}
