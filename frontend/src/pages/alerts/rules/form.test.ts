import { expect, test } from "vitest";
import { previewBody, ruleBody, ruleForm } from "./form";

test.each([
  [undefined, "", 0],
  [0.5, "0.5s", "0.5s"],
  [90, "90s", "90s"],
  [300, "5m", "5m"],
  [86_400, "24h", "24h"],
])("a duration of %s seconds is shown as %j and sent as %j", (seconds, shown, sent) => {
  const form = ruleForm({ name: "r", hold: seconds, no_data_after: seconds, actions: [{ every: seconds }] });
  expect([form.hold, form.no_data_after, form.actions[0].every]).toEqual([shown, shown, shown]);
  expect(ruleBody(form)).toMatchObject({ hold: sent, no_data_after: sent, actions: [{ every: sent }] });
});

test("a rule that is opened and saved keeps its settings, and gains no ids", () => {
  const action = {
    destination: "ops",
    action: "",
    params: null,
    when: ["set"],
    repeat: "once",
    max_count: 3,
    every: 0,
  };
  const rule = {
    name: "slow",
    stream: "Calls",
    key: ["service"],
    set: "ms > 1",
    severity: "info",
    enabled: false,
  };
  const form = ruleForm({ ...rule, actions: [action, action] });
  expect(form.actions[0].id).not.toBe(form.actions[1].id);
  expect(ruleBody(form)).toMatchObject(rule);
  expect(ruleBody(form).actions).toEqual([action, action]);
});

test.each([
  [{ name: "other", owner: "me", description: "why", severity: "info" }, false],
  [{ set: "ms > 2" }, true],
  [{ hold: "5m" }, true],
])("whether %j needs a new preview: %s", (changes, needed) => {
  const form = ruleForm({ name: "slow", set: "ms > 1" });
  expect(JSON.stringify(previewBody({ ...form, ...changes })) !== JSON.stringify(previewBody(form))).toBe(
    needed,
  );
});
