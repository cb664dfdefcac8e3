import { parseExactly } from "../lib/json";
import { Store } from "../lib/store";
import type { Problem, Topics } from "./types";

const SILENCE_MS = 15_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
const RESUBSCRIBE_MS = 1000;
const LOGGED_OUT = 4401;
const ACCESS_CHANGED = 4409;
// The server waits at 512 KiB, and a character takes up to three bytes. Each acknowledgement costs it time.
const ACKNOWLEDGE_CHARACTERS = 64_000;

export interface Connection {
  state: "connecting" | "open" | "lost";
  /** Attempts in a row on which nothing was heard. */
  failures: number;
  /** Why a subscription is waiting to be made again, as while Redis restarts. */
  retryReason: string | null;
}

export interface Subscription<T extends keyof Topics> {
  topic: T;
  /** Integers that a number cannot hold arrive as bigints. */
  exact?: boolean;
  /** Asked again on every reconnect, so that a feed can resume from its position. */
  params(): Topics[T]["params"];
  onFrame(frame: Topics[T]["frame"]): void;
  /** The server has refused, and asking again would not help. */
  onRefusal(problem: Problem): void;
}

type Incoming =
  | { type: "data"; seq: number; id: number; data: never }
  | { type: "error"; seq: number; id: number; error: Problem; retry: boolean }
  | { type: "ping"; seq: number };

/** Owns the page's one WebSocket: it acknowledges frames, reconnects, and subscribes again. */
export class Socket {
  readonly connection = new Store<Connection>({ state: "connecting", failures: 0, retryReason: null });
  private readonly subscriptions = new Map<number, Subscription<keyof Topics>>();
  private readonly retryReasons = new Map<number, string>();
  private webSocket: WebSocket | null = null;
  private lastId = 0;
  private unacknowledged = 0;
  private watchdog: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly open: () => WebSocket,
    private readonly onLoggedOut: () => void,
    private readonly onAccessChanged: () => void,
  ) {}

  connect(): void {
    const wire = this.open();
    this.webSocket = wire;
    wire.onopen = () => {
      this.update({ state: "open" });
      for (const id of this.subscriptions.keys()) this.request(id);
    };
    wire.onmessage = (event) => this.receive(event.data);
    wire.onclose = ({ code }) => {
      if (code === LOGGED_OUT) this.onLoggedOut();
      else if (code === ACCESS_CHANGED) this.onAccessChanged();
      else this.reconnect();
    };
    this.expectTraffic();
  }

  subscribe<T extends keyof Topics>(subscription: Subscription<T>): () => void {
    const id = ++this.lastId;
    this.subscriptions.set(id, subscription);
    this.request(id);
    return () => {
      if (this.subscriptions.delete(id)) this.send({ type: "unsubscribe", id });
      this.setRetryReason(id, null);
    };
  }

  private request(id: number): void {
    const subscription = this.subscriptions.get(id);
    if (subscription)
      this.send({ type: "subscribe", id, topic: subscription.topic, params: subscription.params() });
  }

  private receive(text: string): void {
    const frame: Incoming = JSON.parse(text);
    this.expectTraffic();
    if (this.connection.get().failures) this.update({ failures: 0 });
    try {
      if (frame.type !== "ping")
        this.deliver(this.subscriptions.get(frame.id)?.exact ? parseExactly(text) : frame);
    } finally {
      this.unacknowledged += text.length;
      if (frame.type === "ping" || this.unacknowledged > ACKNOWLEDGE_CHARACTERS) {
        this.unacknowledged = 0;
        this.send({ type: "ack", seq: frame.seq });
      }
    }
  }

  private deliver(frame: Exclude<Incoming, { type: "ping" }>): void {
    const subscription = this.subscriptions.get(frame.id);
    if (!subscription) return;
    this.setRetryReason(frame.id, frame.type === "error" && frame.retry ? frame.error.detail : null);
    if (frame.type === "data") {
      subscription.onFrame(frame.data);
    } else if (frame.retry) {
      const wire = this.webSocket;
      setTimeout(() => this.webSocket === wire && this.request(frame.id), RESUBSCRIBE_MS);
    } else {
      this.subscriptions.delete(frame.id);
      subscription.onRefusal(frame.error);
    }
  }

  /** The server pings, so a long silence means a dead link that the browser has not noticed. */
  private expectTraffic(): void {
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => this.reconnect(), SILENCE_MS);
  }

  private reconnect(): void {
    clearTimeout(this.watchdog);
    if (this.webSocket) {
      this.webSocket.onopen = this.webSocket.onmessage = this.webSocket.onclose = null;
      this.webSocket.close();
      this.webSocket = null;
    }
    const { failures } = this.connection.get();
    this.update({ state: "lost", failures: failures + 1 });
    setTimeout(() => this.connect(), Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures));
  }

  private send(frame: object): void {
    if (this.connection.get().state === "open") this.webSocket?.send(JSON.stringify(frame));
  }

  private setRetryReason(id: number, detail: string | null): void {
    if (detail !== null) this.retryReasons.set(id, detail);
    else if (!this.retryReasons.delete(id)) return;
    this.update({ retryReason: this.retryReasons.values().next().value ?? null });
  }

  private update(change: Partial<Connection>): void {
    this.connection.set({ ...this.connection.get(), ...change });
  }
}
