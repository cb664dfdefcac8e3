import { expect, test } from "vitest";
import { listenCommand } from "./shellCommands";

test.each([
  ["local", "a.b", "busboard listen a.b"],
  ["orders", ">", "busboard listen --bus orders '>'"],
  ["local", "$SYS/#", "busboard listen '$SYS/#'"],
  ["local", "it's", "busboard listen 'it'\\''s'"],
])("on %s, %s is offered as %s", (bus, pattern, expected) => {
  expect(listenCommand(bus, pattern)).toBe(expected);
});
