import { expect, test } from "vitest";
import { wordsOf } from "./kinds";

test.each([
  [undefined, "a subject", "Subjects"],
  [{ words: { subject: "routing key", subjects: "routing keys" } }, "a routing key", "Routing keys"],
  [{ words: { subject: "address", subjects: "addresses" } }, "an address", "Addresses"],
])("a kind's words fit into sentences and headings: %j", (kind, aSubject, Subjects) => {
  expect(wordsOf(kind)).toMatchObject({ aSubject, Subjects });
});
