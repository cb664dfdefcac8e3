import { beforeEach, expect, test, vi } from "vitest";
import { withExtras } from "./entries";
import { formOf, isSameForm, programOf } from "./form";

beforeEach(() => {
  vi.stubGlobal("fetch", async () => Response.json({ text: "decoded" }));
});

const reopened = async (program, changes = {}) =>
  programOf({ ...(await formOf({ name: "p", ...program })), ...changes });

test.each([
  { kind: "publisher", bus: "orders", rate: 50, iterations: 0, wait_for_replies: false, comparison: "loose" },
  {
    kind: "publisher",
    transport: { kind: "nats" },
    interval: "1s",
    message_list: "orders",
    rows: [{ name: "r" }],
  },
  { kind: "publisher", database: "shop", select: "SELECT 1", variables: { a: "1" }, seed: 7 },
  { kind: "subscriber", subject: "a.>", where: "n > 1", invert: true, stop_count: 3, record: true },
  {
    kind: "simulator",
    in_turn: true,
    responses: [{ text: "ok", reply: false, forward: true, when: "n", fields: { a: "b" } }],
  },
])("%j survives being opened and saved", async (program) => {
  expect(await reopened(program)).toMatchObject(program);
});

test.each([
  { text: '{"städte": "東京 🙂"}', format: "json", values: { n: "1" } },
  { text: "", reply: "inbox.1" },
  { text: "a", headers: ["Url: http://x: y", "Empty: ", "Url: again"] },
  { base64: btoa("\xff\xfe") },
  { base64: btoa("a\0b") },
  { base64: btoa("ends in a space ") },
  { base64: btoa("\xef\xbb\xbfafter a byte order mark") },
])("the message %j survives byte for byte", async (message) => {
  const { messages } = await reopened({ kind: "publisher", messages: [{ subject: "a", ...message }] });
  expect(messages).toMatchObject([{ subject: "a", ...message }]);
});

test.each([
  [{ pace: "rate" }, "rate", "interval"],
  [{ pace: "interval" }, "interval", "rate"],
  [{ rowSource: "table" }, "rows", "select"],
  [{ rowSource: "select" }, "select", "rows"],
  [{ message_list: "saved" }, "message_list", "messages"],
  [{ bus: "" }, "transport", "bus"],
  [{ kind: "subscriber" }, "subject", "iterations"],
])("with %j, %s is saved and %s is not", async (changes, saved, omitted) => {
  const program = await reopened({ kind: "publisher", rate: 5, interval: "1s" }, changes);
  expect([saved in program, omitted in program]).toEqual([true, false]);
});

test("a preview is not cut inside a character", async () => {
  const { messages } = await formOf({
    name: "p",
    kind: "publisher",
    messages: [{ text: `a${"🙂".repeat(100)}` }],
  });
  expect(messages[0].preview.isWellFormed()).toBe(true);
});

test("a form is edited for as long as it differs, also in what JSON does not show", async () => {
  const form = await formOf({ name: "s", kind: "simulator", responses: [{ subject: "a" }] });
  const delayed = form.responses.map((entry) => withExtras(entry, { delay: "1s" }));
  expect(isSameForm({ ...form, variables: {}, responses: [...form.responses] }, form)).toBe(true);
  expect(isSameForm({ ...form, responses: delayed }, form)).toBe(false);
  expect(isSameForm({ ...form, responses: [] }, form)).toBe(false);
  expect(isSameForm({ ...form, seed: 1 }, form)).toBe(false);
});
