import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Socket } from "./socket";

let wires = [];
let socket = null;
let loggedOut = null;
let accessChanged = null;
let feed = null;

function serverSends(frame) {
  wires.at(-1).onmessage({ data: JSON.stringify(frame) });
}

beforeEach(() => {
  vi.useFakeTimers();
  wires = [];
  loggedOut = vi.fn();
  accessChanged = vi.fn();
  socket = new Socket(
    () => {
      const wire = { sent: [], send: (text) => wire.sent.push(JSON.parse(text)), close: vi.fn() };
      wires.push(wire);
      return wire;
    },
    loggedOut,
    accessChanged,
  );
  feed = { topic: "messages", resume: "", params: () => ({ resume: feed.resume }), onRefusal: vi.fn() };
  feed.onFrame = (frame) => {
    feed.resume = frame.position;
  };
  socket.connect();
  socket.subscribe(feed);
  wires[0].onopen();
});

afterEach(() => vi.useRealTimers());

test("pings and bulk are acknowledged, even for a subscription that has ended", () => {
  serverSends({ type: "ping", seq: 1 });
  for (const seq of [2, 3, 4]) serverSends({ type: "data", seq, id: 99, data: "x".repeat(40_000) });
  expect(wires[0].sent.slice(1)).toEqual([
    { type: "ack", seq: 1 },
    { type: "ack", seq: 3 },
  ]);
});

test("after a silence it reconnects, and resumes from the last position", () => {
  serverSends({ type: "data", seq: 1, id: 1, data: { position: "here" } });
  vi.advanceTimersByTime(15_000);
  expect(socket.connection.get().state).toBe("lost");
  expect(wires[0].close).toHaveBeenCalled();

  vi.advanceTimersByTime(250);
  wires[1].onopen();
  expect(wires[1].sent).toEqual([
    { type: "subscribe", id: 1, topic: "messages", params: { resume: "here" } },
  ]);
});

test("a passing error is shown until the renewed subscription answers", () => {
  serverSends({ type: "error", seq: 1, id: 1, error: { detail: "Redis is away" }, retry: true });
  vi.advanceTimersByTime(1000);
  expect(socket.connection.get().retryReason).toBe("Redis is away");
  expect(wires[0].sent.at(-1).type).toBe("subscribe");

  serverSends({ type: "data", seq: 2, id: 1, data: {} });
  expect(socket.connection.get().retryReason).toBeNull();
});

test("a refused subscription is not made again", () => {
  serverSends({ type: "error", seq: 1, id: 1, error: { detail: "no" }, retry: false });
  wires[0].onclose({ code: 1006 });
  vi.advanceTimersByTime(250);
  wires[1].onopen();
  expect(feed.onRefusal).toHaveBeenCalledWith({ detail: "no" });
  expect(wires[1].sent).toEqual([]);
});

test("an ended login is reported instead of retried", () => {
  wires[0].onclose({ code: 4401 });
  vi.advanceTimersByTime(5000);
  expect(loggedOut).toHaveBeenCalledOnce();
  expect(wires).toHaveLength(1);
});

function waitForNextAttempt() {
  const [since, before] = [Date.now(), wires.length];
  wires.at(-1).onclose({ code: 1006 });
  while (wires.length === before) vi.advanceTimersToNextTimer();
  return Date.now() - since;
}

test("retries slow down to a limit, and are quick again once the server has been heard", () => {
  expect(Array.from({ length: 6 }, waitForNextAttempt)).toEqual([250, 500, 1000, 2000, 4000, 4000]);
  wires.at(-1).onopen();
  expect(waitForNextAttempt()).toBe(4000);
  wires.at(-1).onopen();
  serverSends({ type: "ping", seq: 1 });
  expect(waitForNextAttempt()).toBe(250);
});

test("pings keep a quiet connection open", () => {
  for (const seq of [1, 2, 3]) {
    vi.advanceTimersByTime(14_999);
    serverSends({ type: "ping", seq });
  }
  expect([socket.connection.get().state, wires.length]).toEqual(["open", 1]);
});

test("a frame is acknowledged even if its subscriber throws", () => {
  feed.onFrame = () => {
    throw new Error("a bug");
  };
  expect(() => serverSends({ type: "data", seq: 7, id: 1, data: "x".repeat(70_000) })).toThrow("a bug");
  expect(wires[0].sent.at(-1)).toEqual({ type: "ack", seq: 7 });
});

test("only the subscriptions that remain after an outage are made, once each", () => {
  serverSends({ type: "error", seq: 1, id: 1, error: { detail: "Redis is away" }, retry: true });
  wires[0].onclose({ code: 1006 });
  socket.subscribe({ ...feed, topic: "ended" })();
  socket.subscribe({ ...feed, topic: "begun" });
  vi.advanceTimersByTime(250);
  wires[1].onopen();
  vi.advanceTimersByTime(1000);
  expect(wires[1].sent.map(({ topic }) => topic)).toEqual(["messages", "begun"]);
});

test("ending a subscription ends its retries and its banner", () => {
  const end = socket.subscribe(feed);
  serverSends({ type: "error", seq: 1, id: 2, error: { detail: "Redis is away" }, retry: true });
  end();
  vi.advanceTimersByTime(1000);
  expect(wires[0].sent.at(-1)).toEqual({ type: "unsubscribe", id: 2 });
  expect(socket.connection.get().retryReason).toBeNull();
});

test("changed access is reported as such", () => {
  wires[0].onclose({ code: 4409 });
  expect(accessChanged).toHaveBeenCalledOnce();
  expect(loggedOut).not.toHaveBeenCalled();
});
