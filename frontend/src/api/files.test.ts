import { expect, test } from "vitest";
import { telltale } from "./files";

test.each([
  ["id,city\n1,Bern\n", ""],
  ["id,city\n1,Bern\n2,Москва\n3,Тверь", "2,Москва"],
  [`${"a".repeat(30)}é`, `${"a".repeat(20)}é`],
])("the telltale of %j", (text, expected) => expect(telltale(text)).toBe(expected));
