import { beforeEach, expect, test, vi } from "vitest";
import { EditorModel } from "./model";

let viewed = [];

// The server's stand-in appends an edit's text to the payload.
function answer(url, { payload, text }) {
  if (url.endsWith("/view")) {
    viewed.push(payload);
    return { text: payload };
  }
  return text === "!" ? { detail: "no such field" } : { payload: payload + text, view: {} };
}

beforeEach(() => {
  viewed = [];
  vi.stubGlobal("HTMLElement", class {});
  vi.stubGlobal("fetch", async (url, { body }) => {
    const answered = answer(url, JSON.parse(body));
    return { ok: !answered.detail, json: async () => answered };
  });
});

const draft = (subject, payload = "") => ({ subject, payload });
const open = (index = 0) => new EditorModel([draft("a"), draft("b"), draft("c")], index);
const type = (model, text) => model.edit({ action: "source", text });
const finish = () => new Promise((resolve) => setImmediate(resolve));

/** Such as "a [b1] c", with the selected message in brackets. */
function sketch(model) {
  const { messages, index } = model.get();
  return messages
    .map(({ subject, payload }, at) => (at === index ? `[${subject}${payload}]` : subject + payload))
    .join(" ");
}

test.each([
  ["adding", 0, (model) => model.splice(1, 0, [draft("x")]), "a [x] b c"],
  ["duplicating", 0, (model) => model.duplicate(), "a [a] b c"],
  ["removing the last", 2, (model) => model.splice(2, 1, []), "a [b]"],
  ["removing all", 1, (model) => model.splice(0, 3, []), ""],
  ["moving down", 0, (model) => model.move(1), "b [a] c"],
  ["moving up", 2, (model) => model.move(1), "a [c] b"],
  ["changing another's subject", 0, (model) => model.amend(2, { subject: "x" }), "[a] b x"],
  ["editing", 1, (model) => type(model, "1"), "a [b1] c"],
])("%s can be undone and redone", async (_name, index, act, expected) => {
  const model = open(index);
  const before = sketch(model);
  act(model);
  await finish();
  expect(sketch(model)).toBe(expected);
  await model.undo();
  expect(sketch(model)).toBe(before);
  model.redo();
  expect(sketch(model)).toBe(expected);
});

// A click on a button takes the focus from a field, which starts that field's edit.
test.each([
  ["selecting another", (model) => model.select(2), "a1 b [c]"],
  ["moving it", (model) => model.move(1), "b [a1] c"],
  ["removing it", (model) => model.splice(0, 1, []), "[b] c"],
  ["inserting before it", (model) => model.splice(0, 0, [draft("x")]), "[x] a1 b c"],
  ["duplicating it", (model) => model.duplicate(), "a1 [a1] b c"],
  ["a second edit", (model) => type(model, "2"), "[a12] b c"],
  ["undoing", (model) => model.undo(), "[a] b c"],
])("an edit on its way stays with its message after %s", async (_name, act, expected) => {
  const model = open();
  type(model, "1");
  act(model);
  await finish();
  expect([sketch(model), model.refusalTexts()]).toEqual([expected, []]);
});

const setField = (model, place, text) => model.edit({ action: "set", path: [place], text });

test.each([
  ["nothing", () => {}, "[a] b c"],
  ["moving it", (model) => model.move(1), "b [a] c"],
  ["selecting another", (model) => model.select(1), "a [b] c"],
  ["changing its subject", (model) => model.amend(0, { subject: "x" }), "[x] b c"],
  ["an edit of another field", (model) => setField(model, 1, "1"), "[a1] b c"],
  ["taking back another field", (model) => model.withdraw([1]), "[a] b c"],
])("a refused edit still stops a send or a save after %s", async (_name, act, expected) => {
  for (const isAnswered of [false, true]) {
    const model = open();
    setField(model, 0, "!");
    if (isAnswered) await finish();
    act(model);
    await expect(model.settled()).rejects.toThrow("no such field");
    expect(sketch(model)).toBe(expected);
  }
});

test.each([
  ["correcting it", (model) => setField(model, 0, "1"), "[a1] b c"],
  ["taking it back", (model) => model.withdraw([0]), "[a] b c"],
  ["discarding it", (model) => model.discardRefused(), "[a] b c"],
  ["undoing", (model) => model.undo(), "[a] b c"],
  ["a new source", (model) => type(model, "2"), "[a2] b c"],
  ["removing its message", (model) => model.splice(0, 1, []), "[b] c"],
])("a refusal ends with %s", async (_name, act, expected) => {
  const model = open();
  setField(model, 0, "!");
  act(model);
  await model.settled();
  expect(sketch(model)).toBe(expected);
});

test("an edit that changes nothing is no step to undo", async () => {
  const model = open();
  type(model, "");
  await finish();
  expect(model.get().past).toEqual([]);
});

test("the history keeps 200 steps, and a change ends what could be redone", async () => {
  const model = open();
  for (let step = 0; step < 250; step++) model.amend(0, { subject: String(step) });
  expect(model.get().past).toHaveLength(200);
  await model.undo();
  model.move(1);
  model.redo();
  expect(sketch(model)).toBe("b [248] c");
});

test("its own list coming back keeps the history; another list starts afresh", () => {
  const model = open(2);
  model.onChange = vi.fn((messages) => model.adopt(messages));
  model.move(1);
  expect(model.get().past).toHaveLength(1);
  model.adopt([draft("x")]);
  expect([sketch(model), model.get().past]).toEqual(["[x]", []]);
  expect(model.onChange).toHaveBeenCalledOnce();
});

test("a fast-moving selection asks for the first and the last message's fields only", async () => {
  const model = new EditorModel(
    ["1", "2", "3"].map((payload) => draft("a", payload)),
    0,
  );
  for (const index of [0, 1, 2]) model.select(index);
  await finish();
  expect(viewed).toEqual(["1", "3"]);
  expect(model.get().shown.view.text).toBe("3");
});
