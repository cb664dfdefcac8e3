import type { MessageRow } from "../../../../api/types";
import { Store } from "../../../../lib/store";
import { epochSeconds } from "../../../../lib/time";
import { type FeedServer, SEARCH_BUDGET_MS } from "../../../../messages/feed";
import type { Source } from "../../view";

const HISTORY_POINTS = 1000;
const MAX_POINTS = 5000;
const REDRAW_MS = 200;

export interface SeriesState {
  points: [number[], number[]];
  /** The newest value, as the server wrote it. */
  latest: string | null;
  skipped: number;
  loading: boolean;
  problem: string | null;
}

/** One numeric field of one subject over time: the log's newest values, and then the live ones. */
export class Series {
  readonly state = new Store<SeriesState>({
    points: [[], []],
    latest: null,
    skipped: 0,
    loading: true,
    problem: null,
  });
  private samples: { seconds: number; value: number; text: string }[] = [];
  private skipped = 0;
  private redraw: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly source: { bus: string; subject: string; columns: [string] },
    private readonly server: FeedServer,
    /** Takes the values from stored messages instead, up to a time. */
    private readonly stored?: Source & { until: string },
  ) {}

  /** Gives the function that stops it. */
  start(): () => void {
    const stopped = new AbortController();
    if (this.stored) this.loadHistory("", stopped.signal);
    const unsubscribe = this.stored ? undefined : this.follow(stopped.signal);
    return () => {
      unsubscribe?.();
      stopped.abort();
      clearTimeout(this.redraw);
    };
  }

  private follow(signal: AbortSignal): () => void {
    let position = "";
    return this.server.socket.subscribe({
      topic: "messages",
      params: () => ({ ...this.source, resume: position }),
      onFrame: (frame) => {
        if (!position) this.loadHistory(frame.position, signal);
        position = frame.position;
        this.skipped += frame.skipped;
        this.add(frame.items);
      },
      onRefusal: ({ detail }) => this.update({ problem: detail, loading: false }),
    });
  }

  private async loadHistory(position: string, signal: AbortSignal): Promise<void> {
    const { bus, ...filter } = this.source;
    let cursor: string | null = position;
    try {
      for (let limit = HISTORY_POINTS; cursor !== null && limit > 0; ) {
        const page = await this.server.list(
          bus,
          { ...filter, ...this.stored, cursor, limit, budget_ms: SEARCH_BUDGET_MS },
          signal,
        );
        this.add(page.items);
        limit -= page.items.length;
        cursor = page.next;
      }
      this.draw();
      this.update({ loading: false });
    } catch (error) {
      this.update({ loading: false, problem: (error as Error).message });
    }
  }

  private add(newestFirst: readonly MessageRow[]): void {
    for (const { time, cells } of newestFirst.toReversed()) {
      const text = cells[0]?.trim();
      const value = Number(text);
      if (text && Number.isFinite(value)) this.samples.push({ seconds: epochSeconds(time), value, text });
    }
    this.redraw ??= setTimeout(() => this.draw(), REDRAW_MS);
  }

  private draw(): void {
    clearTimeout(this.redraw);
    this.redraw = undefined;
    this.samples = this.samples.sort((a, b) => a.seconds - b.seconds).slice(-MAX_POINTS);
    this.update({
      points: [this.samples.map(({ seconds }) => seconds), this.samples.map(({ value }) => value)],
      latest: this.samples.at(-1)?.text ?? null,
      skipped: this.skipped,
    });
  }

  private update(change: Partial<SeriesState>): void {
    this.state.set({ ...this.state.get(), ...change });
  }
}
